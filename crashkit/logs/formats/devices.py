"""ptxas and Triton, and what GPU drivers and libraries say when they do not fit or have no memory."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from crashkit.crash import Kind
from crashkit.logs.formats.wording import kind_by_wording
from crashkit.logs.rules import Clue, Role, rule

_TOO_OLD = re.compile(r"Unsupported \.version|is not defined for option 'gpu-name'|Unsupported \.target")


@rule(
    r"\bptxas(?:[^;]{0,400}, line \d+;)? +(?:error|fatal) *: +(.+?)\s*(?:ptxas .*|'?, output.*)?$",
    *("ptxas fatal", "ptxas error", "; error ", "; fatal "),
)
def ptxas_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    if match[1].startswith("Ptx assembly aborted"):
        return Clue(role=Role.DETAIL)
    kind = Kind.ENVIRONMENT if _TOO_OLD.search(match[1]) else Kind.INTERNAL_ERROR
    if "uses too much" in match[1]:
        kind = Kind.OUT_OF_MEMORY
    function = re.search(r"[Ee]ntry function '(.+?)'", match[1])
    rest = [line for line in following[:1] if line.startswith("ptxas fatal") and "aborted" in line]
    return Clue(
        role=Role.ERROR,
        kind=kind,
        message=f"ptxas: {match[1]}",
        unit=function[1] if function else None,
        consumed=len(rest),
    )


@rule(
    r"Loaded runtime CuDNN library: \S+ but source was compiled with: [\d.]*\d"
    r"|Failed to initialize NVML: Driver/library version mismatch",
    *("Loaded runtime CuDNN", "Driver/library version"),
)
def library_mismatch(match: re.Match[str], following: Sequence[str]) -> Clue:
    """It is printed before the exception, which says only that something could not start."""
    return Clue(role=Role.ERROR, kind=Kind.ENVIRONMENT, message=match[0])


@rule(
    r"^(?:[\w.]+(?:Error|Exception)|ERROR|CUDA error)\b.*",
    *(
        "CUDA out of memory",
        "CUDA error",
        "CUDA_ERROR_",
        "CUDA driver version",
        "hipError",
        "HIP out of memory",
    ),
)
def driver_error(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """A fallback for any library's exception, so that a frontend's own rule for it goes first."""
    kind = kind_by_wording(match[0], Kind.PROGRAM_ERROR)
    if kind not in (Kind.OUT_OF_MEMORY, Kind.ENVIRONMENT):
        return None
    return Clue(role=Role.FALLBACK, kind=kind, message=match[0])


@rule(
    r"\b(?:OutOfResources: (?P<limit>out of resource.*)|RuntimeError: (?P<passes>PassManager::run failed)"
    r"|(?:triton[\w.]*\.|^)CompilationError: at \d+:\d+:)",
    *("OutOfResources: ", "PassManager::run failed", "CompilationError: at "),
)
def triton_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    """A failed pass has printed its own diagnostic before. Triton's front end quotes the kernel, and then says why."""
    if match["limit"] or match["passes"]:
        kind = kind_by_wording(match[0], Kind.UNSUPPORTED if match["limit"] else Kind.INTERNAL_ERROR)
        return Clue(role=Role.FALLBACK, kind=kind, message=match["limit"] or match["passes"], closes=True)
    lines = following[:60]
    said = (below for line, below in itertools.pairwise(lines) if line.strip() == "^" and below.strip())
    message = f"CompilationError: {next(said, 'in a Triton kernel')}"
    return Clue(
        role=Role.FALLBACK, kind=kind_by_wording(message, Kind.USER_ERROR), message=message, closes=True
    )


RULES = (ptxas_error, triton_error, library_mismatch, driver_error)
