"""How Julia and its GPU compilers report failures."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit import Clue, Kind, Location, Phase, Role, rule
from crashkit.logs.formats.python import SIGNAL_WORDS
from crashkit.logs.formats.versions import versions_of
from crashkit.logs.formats.wording import kind_by_wording
from crashkit_julia import stacks
from crashkit_julia.stacks import Stack

INTERNAL_ERROR = "Internal error"
"""Begins the message of each failure after which Julia carries on."""

_SIGNAL = (
    r"(?:^|\] |\s)signal (?:\((?P<old>\d+)(?:\.-?\d+)?\)|(?P<new>\d+) \(-?\d+\)): "
    r"(?P<words>Segmentation fault|Abort(?:ed| trap)|Bus error|Illegal instruction|Floating.point exception"
    r"|Trace/(?:breakpoint|BPT) trap|Terminated|Quit)"
)
_SIGNALS = {
    **{words: name for name, words in SIGNAL_WORDS.items()},
    "Abort trap": "SIGABRT",
    "Trace/BPT trap": "SIGTRAP",
    "Floating-point exception": "SIGFPE",
}
_SELF_INFLICTED = ("SIGABRT", "SIGILL", "SIGTRAP")
_WINDOWS_SIGNALS = {
    "ACCESS_VIOLATION": "SIGSEGV",
    "STACK_OVERFLOW": "SIGSEGV",
    "ILLEGAL_INSTRUCTION": "SIGILL",
}
_WRAPPERS = r"(?:(?:LoadError|InitError): |On worker \d+: ?)*"
_JULIA_EXCEPTION = re.compile(r"(?:UndefVar|Method|Bounds|Inexact|Domain|OutOfMemory|StackOverflow)Error\b")
_GC_VERIFIER = "llvm-gc-invariant-verifier.cpp"
_REASON = re.compile(r"[\s│]*Reason: (.+)")
_MAX_REASONS = 20


def _signal_name(match: re.Match[str]) -> str:
    return _SIGNALS[match["words"]]


def _of_native_stack(role: Role, signal: str, stack: Stack, *, consumes: bool = True) -> Clue:
    return Clue(
        role=role,
        frontend="julia",
        kind=None if role == Role.DETAIL else Kind.SIGNAL,
        message=None if role == Role.DETAIL else SIGNAL_WORDS[signal],
        signal=signal,
        phase=stacks.phase_of(stack.frames),
        compiler_location=stacks.compiler_location(stack.frames),
        user_location=stack.user_location,
        pass_=stacks.pass_in(stack.frames),
        frames=stack.frames,
        closes=consumes,
        consumed=stack.lines if consumes else 0,
    )


@rule(_SIGNAL, "signal ")
def stack_of_last_words(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """A process raises these signals itself, so their dump belongs to what it has just said."""
    if _signal_name(match) not in _SELF_INFLICTED:
        return None
    return _of_native_stack(Role.DETAIL, _signal_name(match), stacks.native(following), consumes=False)


@rule(
    _SIGNAL,
    "signal ",
    starts=(
        r"\[\d+\] signal \(?\d",
        r"signal(?<!\] signal) \(\d+\): ",
        "in expression starting at ",
        r"unknown function \(ip: ",
        r"Allocations: \d",
        r"(?<=[\d)\]] )(?:top-level scope|macro expansion|[^\s\[(]{1,2000}) at \S{1,400}?(?::\d| \(unknown line)",
    ),
)
def signal_dump(match: re.Match[str], following: Sequence[str]) -> Clue:
    """`signal (11)` until 1.8, `[pid] signal (11.1)` until 1.10, and `[pid] signal 11 (1)` since."""
    role = Role.FALLBACK if _signal_name(match) in _SELF_INFLICTED else Role.FATAL
    return _of_native_stack(role, _signal_name(match), stacks.native(following))


@rule(r"Exception: EXCEPTION_(\w+) at 0x\w+ -- ", "Exception: EXCEPTION_")
def windows_exception(match: re.Match[str], following: Sequence[str]) -> Clue:
    return _of_native_stack(Role.FATAL, _WINDOWS_SIGNALS.get(match[1], "SIGABRT"), stacks.native(following))


@rule(
    r"^\s*(Illegal (?:inttoptr|ptrtoint|address space cast from decayed ptr|(?:store|load) of [\w ]+ value)"
    r"|Only gc tracked values may be [\w /]+|GC tracked values may not appear in GEP expressions.*"
    r"|Invalid derived pointer in jlcall|Callee rooted values may not [\w ]+)(?:\s+(%.*))?\s*$",
    *("Illegal ", " tracked values may", "Invalid derived pointer", "Callee rooted"),
    starts=(r"Illegal (?:inttoptr|ptrtoint|address space)",),
)
def gc_invariant_violation(match: re.Match[str], following: Sequence[str]) -> Clue:
    """Julia's own verifier, which keeps references that the collector tracks from being hidden from it."""
    below = next(iter(following[:1]), "").strip()
    instruction = match[2] or (below if below.startswith(("%", "store ", "ret ")) else "")
    cited = stacks.places(stacks.native([line for line in following[:40] if _GC_VERIFIER in line]).frames)
    return Clue(
        role=Role.FATAL,
        frontend="julia",
        kind=Kind.VERIFIER,
        phase=Phase.COMPILE,
        message=f"{match[1]}\n{instruction}",
        compiler_location=cited[0] if cited else Location(_GC_VERIFIER),
        pass_="GCInvariantVerifier",
        signal="SIGABRT",
    )


@rule(r"^\s*In function: (julia_\S+|j(?:api[13]|fptr)_\S+|ptxcall_\S+)", "In function: ")
def function_in_llvm_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.DETAIL, frontend="julia", phase=Phase.COMPILE, unit=match[1])


@rule(r"Unreachable reached at 0x", "Unreachable reached")
def unreachable_reached(match: re.Match[str], following: Sequence[str]) -> Clue:
    """Generated code got to a place that inference had proved it could not."""
    message = "Unreachable reached"
    return Clue(role=Role.FATAL, frontend="julia", kind=Kind.INTERNAL_ERROR, phase=Phase.RUN, message=message)


@rule(r"GC error \(probable corruption\)", "GC error (")
def damaged_gc_heap(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.FATAL, frontend="julia", kind=Kind.INTERNAL_ERROR, message=match[0])


def _survived(headline: str, unit: str | None, following: Sequence[str]) -> Clue:
    """`following` may start with the exception and its stack. Its arguments differ from program to program."""
    thrown = re.match(r"(?:[\w.]+\.)?(\w+(?:Error|Exception))\b(.*)", next(iter(following[:1]), ""))
    stack = stacks.native(following[1:]) if thrown else Stack()
    detail = ""
    if thrown and thrown[1] == "StackOverflowError":
        headline = "stack overflow in type inference"
    elif thrown:
        words = re.match(r'\((?:msg=)?"(.+)"\)$', thrown[2])
        headline, detail = (
            f"{headline}: {thrown[1]}{f': {words[1]}' if words else ''}",
            "" if words else thrown[0],
        )
    origin = (each for each in stacks.places(stack.frames) if re.search(r"[Cc]ompiler/|\.cpp$", each.file))
    return Clue(
        role=Role.FATAL,
        frontend="julia",
        kind=Kind.INTERNAL_ERROR,
        phase=Phase.COMPILE,
        message="\n".join(filter(None, (f"{INTERNAL_ERROR}: {headline}", unit and f"of {unit}", detail))),
        compiler_location=None if headline.startswith("stack overflow") else next(origin, None),
        user_location=stack.user_location,
        unit=unit,
        frames=stack.frames,
        closes=True,
        consumed=stack.lines + 1 if thrown else 0,
    )


@rule(r"Internal error: stack overflow in type inference of (.+?)\.?\s*$", "Internal error: ")
def inference_overflow(match: re.Match[str], following: Sequence[str]) -> Clue:
    return _survived("stack overflow in type inference", match[1], ())


@rule(r"Internal error: during type inference of\s*$", "Internal error: ")
def inference_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    """From 1.11, the method has a line of its own, and the next says what happened."""
    unit, what = [*following[:2], "", ""][:2]
    if "stack overflow" in what:
        return _survived("stack overflow in type inference", unit.strip() or None, ())
    return _survived("encountered unexpected error in runtime", unit.strip() or None, following[2:])


@rule(
    r"Internal error: (encountered unexpected error (?:in runtime|during compilation))(?: of (.+))?:\s*$",
    "Internal error: ",
)
def unexpected_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    return _survived(match[1], match[2], following)


def _raised(
    kind: Kind,
    message: str,
    following: Sequence[str],
    *,
    role: Role = Role.ERROR,
    phase: Phase | None = Phase.COMPILE,
    unit: str | None = None,
    compiler_location: Location | None = None,
) -> Clue:
    stack = stacks.of_exception(following) or Stack()
    return Clue(
        role=role,
        frontend="julia",
        kind=kind,
        phase=phase,
        message=message,
        compiler_location=compiler_location,
        user_location=stack.user_location,
        unit=unit,
        frames=stack.frames,
    )


def _kernel(described: str) -> str:
    """`MethodInstance for f(::Int)`, `kernel f(Int)` and `f(Int)` are how three generations say it."""
    return re.sub(r"^(?:MethodInstance for |kernel |function )", "", described.strip())


@rule(r"GPU compilation (?:of (?P<unit>.+) )?failed\b", "GPU compilation ")
def kernel_error(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """The kernel breaks a rule of GPU programming. The paragraph below the error says which."""
    said = re.match(r"[\s│]*(KernelError: .+)", next(iter(following[:1]), ""))
    if said is None:
        return None
    explanation = []
    for line in following[2:30]:
        if not line.strip() or "Stacktrace:" in line:
            break
        explanation.append(line.rstrip())
    # The type that a kernel returns is incidental, like any other in the explanation.
    headline, _, returned = said[1].partition(" of type ")
    message = "\n".join(filter(None, (headline, returned and f"of type {returned}", *explanation)))
    return _raised(Kind.USER_ERROR, message, following, unit=match["unit"] and _kernel(match["unit"]))


@rule(r"InvalidIRError: compiling (?P<unit>.+) resulted in invalid LLVM IR", "InvalidIRError: ")
def invalid_ir(match: re.Match[str], following: Sequence[str]) -> Clue:
    """The kernel uses what the GPU does not have. Each reason comes with a stack of its own."""
    reasons: dict[tuple[str, Location | None], None] = {}
    for index, line in enumerate(following):
        if reason := _REASON.match(line):
            has_stack = "Stacktrace:" in next(iter(following[index + 1 : index + 2]), "")
            stack = stacks.numbered(following[index + 2 :]) if has_stack else Stack()
            reasons[reason[1].strip(), stack.user_location] = None
        elif line.lstrip().startswith(("Hint: ", "ERROR: ")) or len(reasons) >= _MAX_REASONS:
            break
    lines = [f"{words} at {place.file}:{place.line}" if place else words for words, place in reasons]
    headline = f"InvalidIRError: {next(iter(reasons))[0]}" if reasons else "InvalidIRError: invalid LLVM IR"
    message = "\n".join([headline, *(f"Reason: {line}" for line in lines)])
    return _raised(Kind.UNSUPPORTED, message, following, unit=_kernel(match["unit"]))


@rule(
    r"(?:GPUCompiler|CUDAnative)\.jl encountered an unexpected internal (?:compiler )?error",
    "encountered an unexpected internal",
)
def gpu_compiler_bug(match: re.Match[str], following: Sequence[str]) -> Clue:
    pattern = r"[\s│]*(InternalCompilerError: .+?)(?:, at (\S+):(\d+))?\s*$"
    said = next(filter(None, (re.match(pattern, line) for line in following[:8])), None)
    return _raised(
        Kind.INTERNAL_ERROR,
        said[1] if said else match[0],
        following,
        compiler_location=Location(said[2], int(said[3])) if said and said[2] else None,
    )


@rule(r"(?:^|: )LLVM error: (.+)", "LLVM error: ")
def llvm_exception(match: re.Match[str], following: Sequence[str]) -> Clue:
    """LLVM.jl turns a fatal error into an exception. It is the same bug as the abort, so it reads the same."""
    return _raised(kind_by_wording(match[1], Kind.INTERNAL_ERROR), f"LLVM ERROR: {match[1]}", following)


@rule(
    r"Failed to (?:compile|link) (?:to )?PTX(?: code| with external llc).*"
    r"|Compilation to native code failed.*|Failed to (?:translate LLVM code to|compile to) (?:SPIR-V|AIR).*",
    *("Failed to ", "Compilation to native"),
)
def tool_failure(match: re.Match[str], following: Sequence[str]) -> Clue:
    """CUDA.jl, GPUCompiler and Metal.jl wrap what ptxas, llc or Apple's compiler has to say."""
    return _raised(Kind.INTERNAL_ERROR, match[0], following, role=Role.FALLBACK)


@rule(r"NSError: (.{1,1000}?) \((\w+), code \d+\)", "NSError: ")
def metal_error(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    if not re.match(r"AGX|MTL|CompilerError", match[2]):
        return None
    return _raised(kind_by_wording(match[1], Kind.INTERNAL_ERROR), match[1], following)


@rule(r"ptxas.*: (Unresolved extern function '(?:j|i?jl|julia|japi[13])_.*?)(?:_\d+)?'", "Unresolved extern")
def call_into_host(match: re.Match[str], following: Sequence[str]) -> Clue:
    """Julia numbers its functions afresh in each process, so the number is left to the second line."""
    message = f"{match[1]}'\n{match[0]}"
    return Clue(
        role=Role.ERROR, frontend="julia", kind=Kind.INTERNAL_ERROR, phase=Phase.COMPILE, message=message
    )


@rule(r"Debug: \(Re\)compiling function", "(Re)compiling")
def unfinished_kernel(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """`JULIA_DEBUG=CUDAnative` logs each kernel as it starts and as it finishes."""
    context = re.search(
        r"Compiler(?:Context|Job)\((?:[\w.]*KernelWrapper\{.*?\}\()?([^,()]+)", "".join(following[:1])
    )
    unit = context[1] if context else None
    for line in following:
        if "Debug: Compiled " in line or "(Re)compiling" in line:
            return None
        if entry := re.search(r'LLVM\.name\(\w+\) = "(.+)"', line):
            unit = entry[1]
    return Clue(role=Role.DETAIL, frontend="julia", phase=Phase.COMPILE, unit=unit)


@rule(r"\bOutOfMemoryError\(\)|Out of GPU memory.*", "OutOfMemoryError()", "Out of GPU memory")
def out_of_memory(match: re.Match[str], following: Sequence[str]) -> Clue:
    return _raised(Kind.OUT_OF_MEMORY, match[0], following, phase=None)


@rule(
    r"ArgumentError: (Package \S+ (?:\[\S+\] )?(?:not found in current path|is required but does not seem).*)"
    r"|ERROR: .*?(could not load library \".*|CUDA driver (?:not found|is not functional).*"
    r"|CUDA\.jl (?:could not find|requires|was precompiled without).*|CUDA runtime not found.*"
    r"|This version of CUDA\.jl (?:requires|only supports).*|Metal\.jl (?:requires|is only supported).*)",
    *("ArgumentError: Package", "could not load library", "CUDA", "Metal.jl"),
)
def missing_dependency(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    if match[2] and stacks.of_exception(following) is None:
        return None
    return _raised(Kind.ENVIRONMENT, match[1] or match[2], following, phase=None)


@rule(r"(KernelException): (exception thrown during kernel execution)|CUDA error: .*\(code \d+, ERROR_\w+\)",
      *("KernelException: ", "CUDA error: "))  # fmt: skip
def device_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    """The driver's verdict on a kernel: it does not fit the driver, was not accepted, or failed as it ran."""
    if re.search(
        r"UNSUPPORTED_PTX|NO_DEVICE|NO_BINARY|DRIVER_MISMATCH|NOT_INITIALIZED|STUB_LIBRARY", match[0]
    ):
        return _raised(Kind.ENVIRONMENT, match[0], following, phase=None)
    if re.search(r"INVALID_PTX|INVALID_IMAGE", match[0]):
        return _raised(Kind.INTERNAL_ERROR, match[0], following, role=Role.FALLBACK)
    return _raised(kind_by_wording(match[0], Kind.PROGRAM_ERROR), match[0], following, phase=Phase.RUN)


@rule(
    rf"^\s*(?P<head>(?:Unhandled Task )?ERROR: |nested task error: |(?:juliacall\.)?JuliaError: )"
    rf"{_WRAPPERS}(?P<text>.+)",
    *("ERROR: ", "nested task error: ", "JuliaError: "),
    starts=(
        *("Stacktrace:", "Reason: ", "Hint: ", r"Argument \d+ to your", "This might be caused", "[┌└] "),
        *(r"\[\d+\] (?!signal)(?<=\s\[\d\] )", r"@ (?<!└ @ )(?:\w+ )?[~/.]\S+\.jl:\d"),
    ),
)
def uncaught_exception(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """Many programs print `ERROR: `, so something else must show that this one is Julia."""
    text = match["text"].strip()
    if text.startswith("InterruptException") or (
        text.startswith("TaskFailedException") and any("nested task error: " in line for line in following)
    ):
        return None
    is_julias = match["head"] != "ERROR: " or "LoadError: " in match[0] or _JULIA_EXCEPTION.match(text)
    if not is_julias and stacks.of_exception(following[:12]) is None:
        return None
    return _raised(Kind.PROGRAM_ERROR, text, following, role=Role.FALLBACK, phase=None)


@rule(
    r"\[[0-9a-f]{8}\] (?:[+~] )?(\w+) v(\d[\w.+]*)|/julia-(\d+\.\d+\.\d+)/",
    " v0.0",
    " v00.0",
    "/julia-0",
    sees_all=True,
)
def installed_version(match: re.Match[str], following: Sequence[str]) -> Clue:
    """From `Pkg.status()`, or from the paths in a stack."""
    return Clue(role=Role.CONTEXT, frontend="julia", versions=((match[1] or "julia", match[2] or match[3]),))


@rule(r"^\s*Julia Version (\d+\.\d+\.\d+\S*)", "Julia Version ", sees_all=True)
def versioninfo(match: re.Match[str], following: Sequence[str]) -> Clue:
    said = (re.search(r"^\s*LLVM: libLLVM-([\d.]+)", line) for line in following[:16])
    llvm = [("libLLVM", found[1]) for found in said if found]
    return Clue(role=Role.CONTEXT, frontend="julia", versions=(("julia", match[1]), *llvm))


@rule(r"\.jl:\d|^julia> ", ".jl:0", "julia> ", sees_all=True)
def trace_of_julia(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.CONTEXT, frontend="julia")


_PACKAGES = {
    "Julia": "julia",
    "GPUCompiler": "GPUCompiler",
    **{f"{name}.jl": name for name in ("CUDA", "GPUCompiler", "LLVM", "Metal")},
}

RULES = (
    *(versioninfo, installed_version, trace_of_julia, versions_of("julia_versions", _PACKAGES)),
    *(stack_of_last_words, signal_dump, windows_exception, gc_invariant_violation, function_in_llvm_error),
    *(unreachable_reached, damaged_gc_heap, inference_overflow, inference_error, unexpected_error),
    *(kernel_error, invalid_ir, gpu_compiler_bug, llvm_exception, tool_failure, metal_error, call_into_host),
    *(unfinished_kernel, out_of_memory, missing_dependency, device_error, uncaught_exception),
)
