# Gives a module to this Julia's own LLVM. Nothing in the module is linked or run.
#
# Usage: julia driver.jl MODULE.ll PIPELINE CPU FEATURES [PTXAS]
#
# PIPELINE is `host` for Julia's optimiser and then the back end, or `device` for the back end alone.
import Libdl

const Handle = Ptr{Cvoid}
const LLVM = isdefined(Base, :libllvm_path) ? String(Base.libllvm_path()) : "libLLVM"
const ENTRY = "crashkit_entry"
const BACK_ENDS = ("X86", "AArch64", "PowerPC", "NVPTX", "AMDGPU", "BPF")

function refuse(reason)
    println(stderr, "cannot replay: ", first(split(strip(reason), '\n')))
    exit(3)
end

function parse_module(text::String)
    context = ccall((:LLVMContextCreate, LLVM), Handle, ())
    buffer = ccall(
        (:LLVMCreateMemoryBufferWithMemoryRangeCopy, LLVM),
        Handle, (Ptr{UInt8}, Csize_t, Cstring), text, sizeof(text), "module",
    )
    parsed, message = Ref{Handle}(), Ref{Cstring}()
    failed = ccall(
        (:LLVMParseIRInContext, LLVM),
        Cint, (Handle, Handle, Ref{Handle}, Ref{Cstring}), context, buffer, parsed, message,
    )
    failed == 0 || refuse("LLVM does not parse the module: " * replace(unsafe_string(message[]), "error: " => ""))
    return parsed[]
end

function start_back_ends()
    library = Libdl.dlopen(LLVM)
    for name in BACK_ENDS, part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser")
        start = Libdl.dlsym_e(library, "LLVMInitialize" * name * part)
        start == C_NULL || call(start)
    end
end
call(start::Handle) = ccall(start, Cvoid, ())

function assembly_of(parsed::Handle, cpu::String, features::String)
    start_back_ends()
    triple = unsafe_string(ccall((:LLVMGetTarget, LLVM), Cstring, (Handle,), parsed))
    triple = isempty(triple) ? Sys.MACHINE : triple
    target, message, output = Ref{Handle}(), Ref{Cstring}(), Ref{Handle}()
    failed = ccall(
        (:LLVMGetTargetFromTriple, LLVM), Cint, (Cstring, Ref{Handle}, Ref{Cstring}), triple, target, message
    )
    failed == 0 || refuse("this Julia's LLVM has no back end for " * triple)
    machine = ccall(
        (:LLVMCreateTargetMachine, LLVM),
        Handle, (Handle, Cstring, Cstring, Cstring, Cint, Cint, Cint), target[], triple, cpu, features, 2, 0, 0,
    )
    failed = ccall(
        (:LLVMTargetMachineEmitToMemoryBuffer, LLVM),
        Cint, (Handle, Handle, Cint, Ref{Cstring}, Ref{Handle}), machine, parsed, 0, message, output,
    )
    failed == 0 || refuse(unsafe_string(message[]))
    start = ccall((:LLVMGetBufferStart, LLVM), Ptr{UInt8}, (Handle,), output[])
    return unsafe_string(start, ccall((:LLVMGetBufferSize, LLVM), Csize_t, (Handle,), output[]))
end

function compile_for_device(text::String, cpu::String, features::String, ptxas::String)
    assembly = assembly_of(parse_module(text), cpu, features)
    isempty(ptxas) && return
    write("kernel.ptx", assembly)
    assembler = Cmd(String[ptxas, "--gpu-name", cpu, "--output-file", "kernel.cubin", "kernel.ptx"])
    success(run(ignorestatus(assembler))) || exit(1)
end

"Before 1.10, Julia offers its pipeline to anyone with a pass manager."
function compile_with_pass_manager(text::String)
    # A module with debug information is verified as it is parsed, by rules that the pipeline does not apply.
    text = replace(text, r"(!\"Debug Info Version\", i32) \d+" => s"\1 0")
    parsed, passes = parse_module(text), ccall((:LLVMCreatePassManager, LLVM), Handle, ())
    ccall(:jl_add_optimization_passes, Cvoid, (Handle, Cint, Cint), passes, Base.JLOptions().opt_level, 1)
    ccall((:LLVMRunPassManager, LLVM), Cint, (Handle, Handle), passes, parsed)
    assembly_of(parsed, Sys.CPU_NAME, "")
end

"A function that takes the address of each of the module's own, so that none is dropped as unused."
function entry_that_keeps(parsed::Handle)
    body = String[]
    each = ccall((:LLVMGetFirstFunction, LLVM), Handle, (Handle,), parsed)
    while each != C_NULL
        name = unsafe_string(ccall((:LLVMGetValueName, LLVM), Cstring, (Handle,), each))
        if ccall((:LLVMIsDeclaration, LLVM), Cint, (Handle,), each) == 0 && !isempty(name)
            of_function = ccall((:LLVMTypeOf, LLVM), Handle, (Handle,), each)
            held = unsafe_string(ccall((:LLVMPrintTypeToString, LLVM), Cstring, (Handle,), of_function))
            slot, of_slot = "%slot$(length(body))", startswith(held, "ptr") ? "ptr" : held * "*"
            push!(body, "  $slot = alloca $held\n  store volatile $held @\"$name\", $of_slot $slot\n")
        end
        each = ccall((:LLVMGetNextFunction, LLVM), Handle, (Handle,), each)
    end
    return "\ndefine void @$ENTRY() {\n$(join(body))  ret void\n}\n"
end

"From 1.10 the pipeline has no C interface, but it takes in whatever module an `llvmcall` brings."
function compile_as_llvmcall(text::String)
    carried = (text * entry_that_keeps(parse_module(text)), ENTRY)
    carrier = Core.eval(Main, :(replayed_module() = Base.llvmcall($carried, Cvoid, Tuple{})))
    tools = Base.require(Base.PkgId(Base.UUID("b77e0a4c-d291-57a0-90e8-8db25a27a240"), "InteractiveUtils"))
    try
        Base.invokelatest(tools.code_native, devnull, carrier, ())
    catch error
        refuse(sprint(showerror, error))
    end
end

function main(path::String, pipeline::String, cpu::String, features::String, ptxas::String = "")
    text = read(path, String)
    if pipeline == "device"
        compile_for_device(text, cpu, features, ptxas)
    elseif VERSION < v"1.10"
        compile_with_pass_manager(text)
    else
        compile_as_llvmcall(text)
    end
end

main(ARGS...)
