"""
A double of GPUCompiler.jl. `DOUBLE_INTERFACE` chooses what a job's source looks like: `f` for 0.2 to 0.17, `ft` for
0.18, and `specTypes` from 0.19. Those offer the hook alone; `stages` is `specTypes` with the real package's stages.
"""
module GPUCompiler

__precompile__(false)

include("backend.jl")

const INTERFACE = get(ENV, "DOUBLE_INTERFACE", "stages")

abstract type AbstractCompilerTarget end

struct PTXCompilerTarget <: AbstractCompilerTarget
    cap::VersionNumber
    ptx::VersionNumber
end

struct CompilerJob{T}
    source::Any
    config::Any
end

function source_of(f, types)
    INTERFACE == "f" && return (f = f, tt = types, kernel = true)
    INTERFACE == "ft" && return (ft = typeof(f), tt = types)
    return Core.Compiler.specialize_method(which(f, types), Tuple{typeof(f),types.parameters...}, Core.svec())
end

struct KernelError <: Exception
    kernel::String
    position::Int
    type::Type
end

function Base.showerror(io::IO, error::KernelError)
    println(io, "GPU compilation of MethodInstance for $(error.kernel) failed")
    println(io, "KernelError: passing non-bitstype argument\n")
    println(io, "Argument $(error.position) to your kernel function is of type $(error.type), which is not a bitstype")
end

struct InvalidIRError <: Exception
    kernel::String
    calls::Vector{Pair{Any,Base.StackTraces.StackFrame}}
end

function Base.showerror(io::IO, error::InvalidIRError)
    print(io, "InvalidIRError: compiling MethodInstance for $(error.kernel) resulted in invalid LLVM IR")
    for (callee, frame) in error.calls
        print(io, "\nReason: unsupported dynamic function invocation (call to $callee)")
        Base.show_backtrace(io, [frame])
    end
    print(io, "\nHint: catch this exception as `err`")
end

"A call that inference has left unresolved needs the run time, which a GPU does not have."
function dynamic_calls(f, types)
    code = first(only(code_typed(f, types; debuginfo = :source)))
    calls = Pair{Any,Base.StackTraces.StackFrame}[]
    for (statement, place) in zip(code.code, code.codelocs)
        (Meta.isexpr(statement, :call) && statement.args[1] isa GlobalRef) || continue
        getfield(statement.args[1].mod, statement.args[1].name) isa Core.Builtin && continue
        line = code.linetable[place]
        push!(calls, statement.args[1].name => Base.StackTraces.StackFrame(nameof(f), line.file, line.line))
    end
    return calls
end

if INTERFACE == "stages"
    check_method(job::CompilerJob) = nothing
    prepare_execution!(job::CompilerJob, ir::IRModule) = nothing
end

function compile(job::CompilerJob, f, types)
    compile_hook[] === nothing || compile_hook[](job)
    INTERFACE == "stages" && check_method(job)
    kernel = "$f($(join(["::$each" for each in types.parameters], ", ")))"
    for (position, type) in enumerate((typeof(f), types.parameters...))
        isbitstype(type) || throw(KernelError(kernel, position, type))
    end
    calls = VERSION < v"1.12" ? dynamic_calls(f, types) : ()
    isempty(calls) || throw(InvalidIRError(kernel, calls))
    ir = emit(f, types)
    INTERFACE == "stages" && prepare_execution!(job, ir)
    return to_ptx(ir)
end

const cache = Dict{Any,String}()

"As in the real package, a hook makes every launch compile again."
function cufunction(f, types)
    if !haskey(cache, (f, types)) || compile_hook[] !== nothing
        config = (target = PTXCompilerTarget(CAPABILITY, ISA), kernel = true)
        cache[(f, types)] = compile(CompilerJob{PTXCompilerTarget}(source_of(f, types), config), f, types)
    end
    return cache[(f, types)]
end

end
