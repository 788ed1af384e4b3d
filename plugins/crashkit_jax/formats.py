"""How JAX and XLA report failures."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit import Clue, Kind, Location, Phase, Role, rule
from crashkit.logs.formats import mlir
from crashkit.logs.formats.wording import kind_by_wording
from crashkit.logs.locations import first_of_user

_STATUS_KINDS = {
    "RESOURCE_EXHAUSTED": Kind.OUT_OF_MEMORY,
    "UNIMPLEMENTED": Kind.UNSUPPORTED,
    "DEADLINE_EXCEEDED": Kind.TIMEOUT,
}
_METADATA = re.compile(r'source_file="(?P<file>[^"]+)" source_line=(?P<line>\d+)')
_SUSPECTED = re.compile(r"^\s*(?P<file>\S.*?):(?P<line>\d+):\d+ \[(?P<function>[^\]]+)\]", re.MULTILINE)
_INSTRUCTION = re.compile(r"%[\w.-]+ = (?:\(.*?\)|\S+) ([a-z][a-z-]*)\(")
_FAILED_AFTER = re.compile(r"^Failed after (\S+)", re.MULTILINE)
_END_OF_MESSAGE = ("-----", "For simplicity, JAX", "Traceback (", "The above exception", "During handling")


def _rest_of_message(following: Sequence[str], limit: int = 24) -> str:
    lines = []
    for line in following[:limit]:
        if line.startswith(_END_OF_MESSAGE):
            break
        lines.append(line)
    return "\n".join(lines)


def _user_location(text: str) -> Location | None:
    found = (*_SUSPECTED.finditer(text), *_METADATA.finditer(text))
    places = (Location(each["file"], int(each["line"]), each.groupdict().get("function")) for each in found)
    return first_of_user(places) or mlir.user_location_in(text)


def _operation(text: str) -> str | None:
    found = _INSTRUCTION.search(text)
    return found[1] if found else None


@rule(r"\b(?:Xla|Jax)RuntimeError: (?:(?P<status>[A-Z_]{4,}): )?(?P<text>.*)", "RuntimeError: ")
def xla_status(match: re.Match[str], following: Sequence[str]) -> Clue:
    """A fallback, since the status often wraps a RET_CHECK or an MLIR diagnostic that says more."""
    whole = f"{match['text']}\n{_rest_of_message(following)}"
    message, is_verifier = re.subn(r"during context \[[^\]]*\]: ", "", whole.partition("\n\n")[0])
    message = re.sub(r",? metadata=\{.*", "", message.partition("\nSuspected Python")[0])
    after = _FAILED_AFTER.search(whole)
    said = kind_by_wording(message, Kind.VERIFIER if is_verifier or after else Kind.INTERNAL_ERROR)
    if "CpuCallback error" in message or ("CustomCall failed" in message and "callback" in message.lower()):
        said = Kind.PROGRAM_ERROR
    return Clue(
        role=Role.FALLBACK,
        frontend="jax",
        kind=_STATUS_KINDS.get(match["status"], said),
        phase=Phase.COMPILE if is_verifier or after else None,
        message=message,
        pass_=after[1] if after and after[1] != "pipeline-start" else None,
        operation=_operation(whole),
        user_location=_user_location(whole),
    )


@rule(r"Suspected Python Code Location:", "Suspected Python")
def suspected_location(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(role=Role.DETAIL, frontend="jax", user_location=_user_location("\n".join(following[:24])))


@rule(r"Cannot lower jaxpr with verifier errors[:.]?", "Cannot lower jaxpr")
def lowering_verifier(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    if match.string.lstrip().startswith(("raise ", "msg_lines")):
        return None  # The source line in a traceback.
    detail = [line.strip() for line in following[:4] if line.startswith(("\t", " "))]
    return Clue(
        role=Role.ERROR,
        frontend="jax",
        kind=Kind.VERIFIER,
        phase=Phase.LOWER,
        message=" ".join([match[0], *detail[:1]]),
        operation=mlir.operation_in("".join(detail[:1]), detail),
        user_location=mlir.user_location_in("\n".join(detail)),
    )


@rule(r"\bjax\.(?:_src\.)?errors\.(?!JaxRuntimeError)(\w+Error: .*)", "errors.")
def broken_rule(match: re.Match[str], following: Sequence[str]) -> Clue:
    rest = "\n".join(following[:12])
    leak = re.search(r"created on line (.+?):(\d+)(?::\d+)? \((.+)\)", rest)
    traced = re.search(r"while tracing the function (\S+) at ", rest)
    return Clue(
        role=Role.ERROR,
        frontend="jax",
        kind=Kind.USER_ERROR,
        phase=Phase.TRACE,
        message=match[1],
        unit=traced[1] if traced else None,
        user_location=Location(leak[1], int(leak[2]), leak[3]) if leak else None,
    )


@rule(
    r"(Constant folding an instruction is taking > \w+|Very slow compile\?)",
    "is taking >",
    "Very slow compile",
)
def slow_operation_alarm(match: re.Match[str], following: Sequence[str]) -> Clue:
    """Only a warning. It explains a run that reaches its time limit, and is no failure otherwise."""
    rest = "\n".join(following[:3])
    return Clue(
        role=Role.WARNING,
        frontend="jax",
        kind=Kind.TIMEOUT,
        phase=Phase.COMPILE,
        message=match[1],
        pass_="constant_folding" if match[1].startswith("Constant") else None,
        operation=_operation(rest),
        user_location=_user_location(rest),
    )


@rule(
    r"RuntimeError: ((?:jaxlib (?:is )?version |Unable to initialize backend ).*)|(Unknown flags? in XLA_FLAGS.*)",
    *("RuntimeError: jaxlib ", "RuntimeError: Unable to init", "in XLA_FLAGS"),
)
def broken_installation(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(
        role=Role.FATAL, frontend="jax", kind=Kind.ENVIRONMENT, message=(match[1] or match[2]).strip()
    )


RULES = (
    xla_status,
    suspected_location,
    lowering_verifier,
    broken_rule,
    slow_operation_alarm,
    broken_installation,
)
