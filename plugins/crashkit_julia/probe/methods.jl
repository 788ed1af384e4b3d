# Writes down each method before it is compiled. Julia's C runtime does the printing, so that
# following the compiler gives the compiler next to nothing to do. `journal.py` describes the files.

const LINE_BUFFERED = Cint(1001)
const STREAMS = Core.Box(nothing)  # A list that keeps them from being collected.

# A file that the runtime can print to. It stays open, and no child inherits it.
function stream(name::String)
    file = open(joinpath(FOLDER, name), "w")
    setfield!(STREAMS, :contents, (file, getfield(STREAMS, :contents)))
    handle = getfield(file, :handle)::Ptr{Cvoid}
    ccall(:ios_bufmode, Cint, (Ptr{Cvoid}, Cint), handle, LINE_BUFFERED)
    return handle
end

if VERSION >= v"1.8"
    ccall(:jl_dump_emitted_mi_name, Cvoid, (Ptr{Cvoid},), stream("emitted"))
    ccall(:jl_dump_llvm_opt, Cvoid, (Ptr{Cvoid},), stream("optimised"))
end
if VERSION >= v"1.10" && VERSION < v"1.13-"  # It leans on the runtime's insides, so only where they are known.
    load("inference.jl")
else
    record("note", "In this release of Julia, the probe cannot see which method is in inference.")
end
