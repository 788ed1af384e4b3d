"A double of CUDAnative 0.8 to 3.0. Like the early releases, it compiles a kernel whatever its arguments are."
module CUDAnative

include("../../GPUCompiler/src/backend.jl")

struct KernelWrapper{F} <: Function
    f::F
end

struct CompilerContext
    f::Function
    tt::DataType
    cap::VersionNumber
    kernel::Bool
end

const cache = Dict{Any,String}()

function compile(context::CompilerContext)
    compile_hook[] === nothing || compile_hook[](context)
    return to_ptx(emit(context.f.f, context.tt))
end

cufunction(f, types) = get!(() -> compile(CompilerContext(KernelWrapper(f), types, CAPABILITY, true)), cache, (f, types))

end
