# What the doubles share: a real route from a Julia function to PTX, through Julia's code generator, its
# optimiser and its own LLVM's NVPTX back end. It runs on Julia 1.0 and later.
import InteractiveUtils

const Handle = Ptr{Cvoid}
const LIBRARY = isdefined(Base, :libllvm_path) ? String(Base.libllvm_path()) : "libLLVM"
const TRIPLE = "nvptx64-nvidia-cuda"
const CAPABILITY, ISA = VERSION < v"1.6" ? (v"6.0", v"6.0") : (v"8.0", v"7.5")
"How many kernels have been compiled, which a launch from the cache leaves alone."
const compilations = Ref(0)

struct IRModule
    text::String
end
Base.string(ir::IRModule) = ir.text

function emit(f, types)
    compilations[] += 1
    common = (f, types, false, false, true, true, :att, true)
    text = if VERSION < v"1.1"
        InteractiveUtils._dump_function(common...)
    else
        settings = Base.CodegenParams(; prefer_specsig = true, safepoint_on_entry = false, gcstack_arg = false)
        InteractiveUtils._dump_function(common..., :none, false, settings)
    end
    text = replace(text, r"target datalayout = .*\n" => "")
    text = replace(text, r"target triple = .*" => "target triple = \"$TRIPLE\"")
    text = replace(text, r"\"(probe-stack|frame-pointer)\"=\"[^\"]*\"" => "nounwind")
    text = replace(text, r"define [^\n]*@jfptr_.*?\n}\n"s => "")  # Only the host calls with boxed arguments.
    return IRModule(replace(text, "define void @julia_" => "define ptx_kernel void @julia_"))
end

function to_ptx(ir::IRModule; optimise = identity)
    ccall((:LLVMInitializeNVPTXTargetInfo, LIBRARY), Cvoid, ())
    ccall((:LLVMInitializeNVPTXTarget, LIBRARY), Cvoid, ())
    ccall((:LLVMInitializeNVPTXTargetMC, LIBRARY), Cvoid, ())
    ccall((:LLVMInitializeNVPTXAsmPrinter, LIBRARY), Cvoid, ())
    message, parsed, target, output = Ref{Cstring}(), Ref{Handle}(), Ref{Handle}(), Ref{Handle}()
    check(failed) = failed == 0 || error(unsafe_string(message[]))
    context = ccall((:LLVMContextCreate, LIBRARY), Handle, ())
    buffer = ccall((:LLVMCreateMemoryBufferWithMemoryRangeCopy, LIBRARY), Handle,
        (Ptr{UInt8}, Csize_t, Cstring), ir.text, sizeof(ir.text), "kernel")
    check(ccall((:LLVMParseIRInContext, LIBRARY), Cint,
        (Handle, Handle, Ref{Handle}, Ref{Cstring}), context, buffer, parsed, message))
    ccall((:LLVMStripModuleDebugInfo, LIBRARY), Cint, (Handle,), parsed[])
    optimise(parsed[])
    check(ccall((:LLVMGetTargetFromTriple, LIBRARY), Cint,
        (Cstring, Ref{Handle}, Ref{Cstring}), TRIPLE, target, message))
    machine = ccall((:LLVMCreateTargetMachine, LIBRARY), Handle, (Handle, Cstring, Cstring, Cstring, Cint, Cint, Cint),
        target[], TRIPLE, "sm_$(CAPABILITY.major)$(CAPABILITY.minor)", "+ptx$(ISA.major)$(ISA.minor)", 2, 0, 0)
    check(ccall((:LLVMTargetMachineEmitToMemoryBuffer, LIBRARY), Cint,
        (Handle, Handle, Cint, Ref{Cstring}, Ref{Handle}), machine, parsed[], 0, message, output))
    return unsafe_string(ccall((:LLVMGetBufferStart, LIBRARY), Ptr{UInt8}, (Handle,), output[]),
        ccall((:LLVMGetBufferSize, LIBRARY), Csize_t, (Handle,), output[]))
end

const compile_hook = Ref{Union{Nothing,Function}}(nothing)

"As in the real packages, the reflection macros take the hook for themselves and leave it empty."
function emit_hooked_compilation(inner, code...)
    return quote
        compile_hook[] === nothing || error("Chaining multiple @device_code calls is unsupported")
        try
            compile_hook[] = $inner
            $(esc(code[end]))
        finally
            compile_hook[] = nothing
        end
    end
end

macro device_code(code)
    return emit_hooked_compilation(job -> println("reflected"), code)
end
