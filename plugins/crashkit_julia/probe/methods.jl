# Writes down each method before it is compiled. Julia's C runtime does the printing, so that
# following the compiler gives the compiler next to nothing to do. `journal.py` describes the files.

const LINE_BUFFERED = 1001
const STREAMS = IOStream[]

"A file that the runtime can print to. It stays open, and no child inherits it."
function stream(name::String)
    file = open(joinpath(FOLDER, name), "w")
    ccall(:ios_bufmode, Cint, (Ptr{Cvoid}, Cint), file.ios, LINE_BUFFERED)
    push!(STREAMS, file)
    return file.handle
end

if VERSION >= v"1.8"
    ccall(:jl_dump_emitted_mi_name, Cvoid, (Ptr{Cvoid},), stream("emitted"))
    ccall(:jl_dump_llvm_opt, Cvoid, (Ptr{Cvoid},), stream("optimised"))
end
if VERSION >= v"1.10"
    load("inference.jl")
else
    record("note", "Before Julia 1.10, the probe cannot see which method is in inference.")
end
