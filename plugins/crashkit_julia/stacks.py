"""The two ways in which Julia prints a stack, and what a stack says: whose code, which pass, which phase."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crashkit import Location, Phase
from crashkit.logs import frames

_NATIVE = re.compile(
    r"\s*(?:unknown function \(ip: (?P<address>(?:0x)?[0-9a-fA-F]+|\(nil\))\).*"
    r"|(?P<function>\S.*?) at (?P<file>\S.*?)(?::(?P<line>-?\d+)| \(unknown line\))(?: \[inlined\])?\s*$)"
)
_NUMBERED = re.compile(
    r"[\s│]*\[\d+\] (?P<call>.+?)(?: at (?P<file>\S.*?):(?P<line>\d+)(?: \[inlined\])?)?\s*$"
)
_PLACE = re.compile(r"[\s│]*@ (?:[\w.]+ )?(?P<file>\S.*?):(?P<line>\d+)")
_REMARK = re.compile(r"[\s│]*(?:\(?repeats|\.\.\. \(the last|--- the|⋮|@ )")
_TOP_LEVEL = re.compile(
    r"\s*(?:in expression starting at (.+):(\d+)|while loading (.+), in expression starting on line (\d+))"
)
_SOURCE = re.compile(r"(?P<function>.*) at (?P<file>.+):(?P<line>\d+)")
_NOT_THE_USERS = re.compile(
    r"[/\\]packages[/\\]\w+[/\\]\w{4,5}[/\\]|[/\\]share[/\\]julia[/\\]|[/\\]stdlib[/\\]v\d|[/\\]site-packages[/\\]"
    r"|[/\\]crashkit\w*[/\\]probe[/\\]"
    r"|[/\\](?:PythonCall|GPUCompiler|CUDAnative|CUDA|AMDGPU|Metal|LLVM)(?:\.jl)?[/\\]src[/\\]"
)
_COMPILING = re.compile(
    r"\bllvm::|\bLLVM[A-Z]|[/\\](?:codegen|jitlayers|pipeline|aotcompile|intrinsics|cgutils|llvm-[\w-]+)\.cpp"
    r"|\btypeinf|jl_type_infer|jl_compile_method|jl_generate_fptr|[/\\](?:GPUCompiler|CUDAnative)[/\\]"
)
_JULIA_PASS = re.compile(r"[/\\]llvm-([\w-]+)\.cpp")
_LLVM_PASS = re.compile(r"(\w+)::(?:run\(.*AnalysisManager|runOn(?:(?:Machine)?Function|Module|Loop|SCC)\()")
_PASS_MACHINERY = re.compile(r"PassManager|Adaptor|Wrapper|^MachineFunctionPass$|Task$")
_JULIA_PASSES = {
    "gc-invariant-verifier": "GCInvariantVerifier",
    "alloc-opt": "AllocOpt",
    "late-gc-lowering": "LateLowerGCFrame",
    "final-gc-lowering": "FinalLowerGC",
    "julia-licm": "JuliaLICM",
    "propagate-addrspaces": "PropagateJuliaAddrspaces",
    "remove-addrspaces": "RemoveJuliaAddrspaces",
    "lower-handlers": "LowerExcHandlers",
    "simdloop": "LowerSIMDLoop",
    "multiversioning": "JuliaMultiVersioning",
    "demote-float16": "DemoteFloat16",
    "ptls": "LowerPTLS",
}


@dataclass(frozen=True)
class Stack:
    frames: tuple[str, ...] = ()
    """As `crashkit.logs.frames` writes them, innermost first."""
    statement: Location | None = None
    """The top-level statement that was running."""
    lines: int = 0
    """How many lines it took up."""

    @property
    def user_location(self) -> Location | None:
        own = (each for each in (*places(self.frames), self.statement) if each and is_users(each.file))
        return next(own, None)


def native(lines: Sequence[str]) -> Stack:
    """What the C runtime prints, `function at file:line`: C, C++ and Julia frames together."""
    found: list[str] = []
    statement, count = None, 0
    for line in lines:
        if not found and (top := _TOP_LEVEL.match(line)):
            statement = Location(top[1] or top[3], int(top[2] or top[4]))
        elif frame := _NATIVE.match(line):
            if frame["address"]:
                found.append(f"{int(frame['address'].replace('(nil)', '0'), 16):#x}")
            else:
                found.append(_frame(frame["function"], frame["file"], frame["line"]))
        elif line.strip() or count > 2 * len(found) + 2:  # A paste may have a blank line after each.
            count += line.lstrip().startswith("Allocations: ")
            break
        count += 1
    return Stack(frames.tidy(found), statement, count)


def numbered(lines: Sequence[str]) -> Stack:
    """What `showerror` prints under `Stacktrace:`, with each place on the same line or, from 1.6, the next."""
    calls: list[tuple[str, str | None, str | None]] = []
    count = 0
    for line in lines:
        if call := _NUMBERED.match(line):
            calls.append((_function_in(call["call"]), call["file"], call["line"]))
        elif calls and (place := _PLACE.match(line)):
            calls[-1] = (calls[-1][0], place["file"], place["line"])
        elif not _REMARK.match(line):
            break
        count += 1
    top = _TOP_LEVEL.match(next(iter(lines[count : count + 1]), ""))
    statement = Location(top[1] or top[3], int(top[2] or top[4])) if top else None
    return Stack(tuple(_frame(*call) for call in calls[: frames.MAX_FRAMES]), statement, count)


def of_exception(lines: Sequence[str]) -> Stack | None:
    """The first stack under the message of an exception. None if there is none."""
    for index, line in enumerate(lines):
        if line.strip(" \t│") == "Stacktrace:":
            return numbered(lines[index + 1 :])
        if top := _TOP_LEVEL.match(line):
            return Stack(statement=Location(top[1] or top[3], int(top[2] or top[4])))
        if line.startswith(("ERROR: ", "julia> ", "Traceback ")):
            break
    return None


def places(stack: Iterable[str]) -> list[Location]:
    found = filter(None, map(_SOURCE.fullmatch, stack))
    return [Location(each["file"], int(each["line"]), each["function"]) for each in found]


def is_users(file: str) -> bool:
    """Julia gives the files of its own library as relative paths, and everyone else's in full."""
    if file.startswith(("REPL[", "In[")):
        return True
    is_absolute = re.match(r"[/~]|[A-Za-z]:\\", file) is not None
    return is_absolute and file.endswith(".jl") and not _NOT_THE_USERS.search(file)


def is_source_of_user(file: str) -> bool:
    """For a file that was included, whatever its name. A startup file is the machine's, not the program's."""
    return not _NOT_THE_USERS.search(file) and not file.endswith(
        ("/config/startup.jl", "/etc/julia/startup.jl")
    )


def is_julias_pass(name: str | None) -> bool:
    return name in _JULIA_PASSES.values()


def phase_of(stack: Sequence[str]) -> Phase | None:
    if any(map(_COMPILING.search, stack)):
        return Phase.COMPILE
    return Phase.RUN if any(each.file.endswith(".jl") for each in places(stack)) else None


def compiler_location(stack: Sequence[str]) -> Location | None:
    """The compiler's own source line. LLVM is built without any, and who called it says nothing."""
    for frame in stack:
        place = next(iter(places([frame])), None)
        if place is None or is_users(place.file):
            return None
        if not place.file.endswith((".h", ".tcc")) and "/include/" not in place.file:
            return place
    return None


def pass_in(stack: Sequence[str]) -> str | None:
    """The pass that was running, unless the pass manager itself is innermost."""
    for frame in stack:
        if (own := _JULIA_PASS.search(frame)) and own[1] in _JULIA_PASSES:
            return _JULIA_PASSES[own[1]]
        if (running := _LLVM_PASS.search(frame)) and running[1] != "SelectionDAGISel":
            return None if _PASS_MACHINERY.search(running[1]) else running[1]
    return None


def _frame(function: str, file: str | None, line: str | None) -> str:
    return f"{function} at {file}:{line}" if file and line and int(line) > 0 else function


def _function_in(call: str) -> str:
    """`f(x::Int; k::Int)` is `f`, and `(::Kernel)(x::Int)` is `(::Kernel)`."""
    if call.startswith("(") and (end := call.find(")(")) > 0:
        return call[: end + 1][:200]
    return call.partition("(")[0].strip() or call[:200]
