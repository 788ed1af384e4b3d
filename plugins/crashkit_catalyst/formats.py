"""How Catalyst reports failures."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit import Clue, Kind, Location, Phase, Role, rule
from crashkit.logs.formats.python import SIGNAL_WORDS
from crashkit.logs.formats.wording import kind_by_wording
from crashkit.run.plan import signal_name


@rule(r"catalyst failed with error code (?P<code>-?\d+): ?(?P<text>.*)", "catalyst failed with")
def compiler_exit(match: re.Match[str], following: Sequence[str]) -> Clue:
    """The wrapper around the compiler's standard error. It alone tells of the signal."""
    code = int(match["code"])
    signal = signal_name(-code) if code < 0 else None
    return Clue(
        role=Role.FALLBACK,
        frontend="catalyst",
        phase=Phase.COMPILE,
        kind=Kind.SIGNAL if signal else Kind.INTERNAL_ERROR,
        message=SIGNAL_WORDS.get(signal, signal) if signal else match["text"] or match[0],
        signal=signal,
    )


@rule(r"While processing '(.+?)' pass", "While processing '")
def failed_pass(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.DETAIL, frontend="catalyst", pass_=match[1].rpartition("::")[2], closes=True)


@rule(r"error: .*?\b(Enzyme: .*?)(?:\s{2,}(%.*))?$", "Enzyme: ")
def enzyme_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    message = "\n".join(filter(None, match.groups()))
    return Clue(
        role=Role.ERROR,
        kind=kind_by_wording(message, Kind.INTERNAL_ERROR),
        message=message,
        pass_="EnzymeNewPM",
    )


@rule(r"OSError: \S.*\.(?:so|dylib): (undefined symbol: (\w+))", "undefined symbol")
def missing_kernel(match: re.Match[str], following: Sequence[str]) -> Clue:
    """Catalyst emits a call to any LAPACK routine that JAX asks for, and ships only some."""
    kind = Kind.UNSUPPORTED if match[2].startswith(("lapack_", "blas_")) else Kind.INTERNAL_ERROR
    return Clue(role=Role.ERROR, kind=kind, phase=Phase.LINK, message=match[1])


@rule(r"CompileError: Unable to link ", "Unable to link")
def linker_failure(match: re.Match[str], following: Sequence[str]) -> Clue:
    message = "Unable to link the compiled program: no C compiler was found, or it failed. Its output is in the log."
    return Clue(
        role=Role.ERROR, frontend="catalyst", kind=Kind.ENVIRONMENT, phase=Phase.LINK, message=message
    )


@rule(
    r"\[(?P<file>[^\]]+?)(?::|\]\[Line:)(?P<line>\d+)\]\[(?:Function|Method):(?P<function>[^\]]+)\]:? "
    r"Error in (?:Catalyst Runtime|PennyLane Lightning): (?P<text>.*)",
    *("Error in Catalyst Runtime", "Error in PennyLane Lightning"),
)
def runtime_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(
        role=Role.ERROR,
        frontend="catalyst",
        kind=kind_by_wording(match["text"], Kind.INTERNAL_ERROR),
        phase=Phase.RUN,
        message=match["text"],
        compiler_location=Location(match["file"], int(match["line"]), match["function"]),
    )


RULES = (compiler_exit, failed_pass, enzyme_error, missing_kernel, linker_failure, runtime_error)
