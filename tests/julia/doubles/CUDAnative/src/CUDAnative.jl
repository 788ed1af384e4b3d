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

"The kernel is called from an entry point, into which LLVM inlines it."
function with_entry_point(ir::IRModule)
    kernel = match(r"define ptx_kernel void @julia_(\w+)\((.*)\)", ir.text)
    types = [match(r"^\S+(?: addrspace\(\d+\)\*)?", each).match for each in split(kernel[2], ", ")]
    passed = join(["$type %$(index - 1)" for (index, type) in enumerate(types)], ", ")
    text = replace(ir.text, kernel.match => "define internal void @julia_$(kernel[1])($(kernel[2])) alwaysinline")
    entry = "define ptx_kernel void @ptxcall_$(kernel[1])($(join(types, ", ")))"
    return IRModule("$text\n$entry {\n  call void @julia_$(kernel[1])($passed)\n  ret void\n}\n")
end

function inline_and_optimise(parsed::Handle)
    passes = ccall((:LLVMCreatePassManager, LIBRARY), Handle, ())
    ccall((:LLVMAddAlwaysInlinerPass, LIBRARY), Cvoid, (Handle,), passes)
    ccall(:jl_add_optimization_passes, Cvoid, (Handle, Cint), passes, 2)
    ccall((:LLVMRunPassManager, LIBRARY), Cint, (Handle, Handle), passes, parsed)
end

function compile(context::CompilerContext)
    compile_hook[] === nothing || compile_hook[](context)
    ir = emit(context.f.f, context.tt)
    return VERSION < v"1.1" ? to_ptx(with_entry_point(ir); optimise = inline_and_optimise) : to_ptx(ir)
end

cufunction(f, types) = get!(() -> compile(CompilerContext(KernelWrapper(f), types, CAPABILITY, true)), cache, (f, types))

end
