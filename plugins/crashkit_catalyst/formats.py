"""How Catalyst reports failures."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit import Clue, Kind, Location, Phase, Role, rule
from crashkit.logs.formats.python import SIGNAL_WORDS
from crashkit.logs.formats.versions import versions_of
from crashkit.logs.formats.wording import kind_by_wording
from crashkit.run.plan import signal_name


@rule(
    r"catalyst(?:-cli)? failed with error code (?P<code>-?\d+): ?(?P<text>.*)",
    *("catalyst failed with", "catalyst-cli failed with"),
    starts=("While processing '", "Failed to parse module as", "Failed to lower MLIR"),
)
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


@rule(r"CompileError: (Compilation failed:?)", "CompileError: Compilation")
def compiler_in_process(match: re.Match[str], following: Sequence[str]) -> Clue:
    """Until 0.9 the compiler was a library, and its diagnostics followed these words."""
    return Clue(
        role=Role.FALLBACK,
        frontend="catalyst",
        phase=Phase.COMPILE,
        kind=Kind.INTERNAL_ERROR,
        message=match[1],
    )


@rule(r"catalyst(?:-cli)?['\"]?,? .{0,1000}?module-name['\", ]+([^'\"\s,]+)", "module-name", sees_all=True)
def command_line(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """The `CalledProcessError` that the compiler's error is raised from names the module."""
    is_wrapper = "CalledProcessError" in match.string
    return (
        Clue(role=Role.DETAIL, frontend="catalyst", phase=Phase.COMPILE, unit=match[1])
        if is_wrapper
        else None
    )


@rule(r"^Failed to parse module as LLVM or MLIR", "Failed to parse module as")
def failed_parse(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.DETAIL, frontend="catalyst", closes=True)


@rule(r"While processing '([^']+)' pass", "While processing '")
def failed_pass(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.DETAIL, frontend="catalyst", pass_=match[1].rpartition("::")[2], closes=True)


@rule(r"(?:error: .*?\b|^)(Enzyme: .*?)(?:\s+(%\S+ = .*))?$", "Enzyme: ")
def enzyme_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    message = "\n".join(filter(None, match.groups()))
    return Clue(
        role=Role.ERROR,
        kind=kind_by_wording(message, Kind.INTERNAL_ERROR),
        message=message,
        pass_="EnzymeNewPM",
        closes=True,
    )


@rule(
    r"OSError: \S.*\.(?:so|dylib)(?:: undefined symbol: |.*symbol not found in flat namespace '_)(\w+)",
    *("undefined symbol", "symbol not found"),
)
def missing_kernel(match: re.Match[str], following: Sequence[str]) -> Clue:
    """Catalyst emits a call to any LAPACK routine that JAX asks for, and ships only some."""
    kind = Kind.UNSUPPORTED if match[1].startswith(("lapack_", "blas_")) else Kind.INTERNAL_ERROR
    return Clue(role=Role.ERROR, kind=kind, phase=Phase.LINK, message=f"undefined symbol: {match[1]}")


@rule(r"CompileError: Unable to link ", "Unable to link")
def linker_failure(match: re.Match[str], following: Sequence[str]) -> Clue:
    message = "Unable to link the compiled program: no C compiler was found, or it failed. Its output is in the log."
    return Clue(
        role=Role.ERROR, frontend="catalyst", kind=Kind.ENVIRONMENT, phase=Phase.LINK, message=message
    )


@rule(
    r"\[(?P<file>[^\[\]]{1,500}?)(?::|\]\[Line:)(?P<line>\d+)\]\[(?:Function|Method):(?P<function>[^\]]+)\]:? ?"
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


@rule(
    r"[/\\]catalyst[/\\](?:\w+\.py|mlir|runtime|frontend|utils|api_extensions|jax_\w+|from_plxpr|device|lib|bin)"
    r"|\bcatalyst::|\bcatalyst\.utils\.exceptions\.|__catalyst__|_catalyst_\w+face|\bqjit\b|/bin/catalyst\b",
    *("/catalyst", "catalyst::", "catalyst.utils.", "_catalyst_", "qjit"),
    sees_all=True,
)
def trace_of_catalyst(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.CONTEXT, frontend="catalyst")


_PACKAGES = {
    **dict.fromkeys(("pennylane", "PennyLane", "Pennylane"), "pennylane"),
    **dict.fromkeys(("catalyst", "Catalyst"), "pennylane-catalyst"),
    **{
        f"{head}{dash}{tail}": f"pennylane-{tail.lower()}"
        for head, *tails in (("pennylane", "catalyst", "lightning"), ("PennyLane", "Catalyst", "Lightning"))
        for tail in tails
        for dash in "-_"
    },
}

RULES = (
    *(
        compiler_exit,
        compiler_in_process,
        command_line,
        failed_parse,
        failed_pass,
        enzyme_error,
        missing_kernel,
    ),
    *(linker_failure, runtime_error, trace_of_catalyst, versions_of("catalyst_versions", _PACKAGES)),
)
