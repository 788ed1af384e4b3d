"""How JAX and XLA report failures."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Sequence

from crashkit import Clue, Kind, Location, Phase, Role, rule
from crashkit.logs.formats import devices, mlir
from crashkit.logs.formats.versions import versions_of
from crashkit.logs.formats.wording import kind_by_wording
from crashkit.logs.locations import first_of_user

_STATUS_KINDS = {
    "RESOURCE_EXHAUSTED": Kind.OUT_OF_MEMORY,
    "UNIMPLEMENTED": Kind.UNSUPPORTED,
    "DEADLINE_EXCEEDED": Kind.TIMEOUT,
}
_OLD_STATUS = (
    "Internal|Invalid argument|Resource exhausted|Unimplemented|Failed precondition|Unknown|Not found"
)
_TRACER_ERRORS = (
    r"Tracer\w+ConversionError|ConcretizationTypeError|UnexpectedTracerError|NonConcreteBooleanIndexError"
    r"|KeyReuseError"
)
_METADATA = re.compile(r'source_file="(?P<file>[^"]+)" ?source_line=(?P<line>\d+)')
_SUSPECTED = re.compile(
    r"(?:^|\] |: )\s*(?P<file>[^\s:\]][^:\]\n]{0,400}):(?P<line>\d+):\d+ \[(?P<function>[^\]]+)\]",
    re.MULTILINE,
)
_INSTRUCTION = re.compile(r"%[\w.-]+ ?= ?(?:\(.{0,2000}?\)|\w+\[[^\]]*\](?:\{[^}]*\})?) ?([a-z][a-z-]*)\(")
_JITTED = re.compile(r'op_name="(p?jit|pmap)\(([^()]+)\)')
_FAILED_AFTER = re.compile(r"\bFailed after ([\w.-]*\w)")
_MOSAIC_PASS = re.compile(r"TPU kernel: ([a-z]+(?:-[a-z]+)+): ")
_MOSAIC_OPERATION = re.compile(r'operation involved:[^"]{0,200}"(\w+\.[\w.]+)"')
_HLO_VERIFIER = re.compile(r"during context \[[^\]]*\]: ?|(?=Expected instruction to have shape equal to)")
_ALLOCATING = re.compile(r"(while allocating on stack for %[\w.-]+) = .*(?=\. Scoped allocation)")
"""The sizes come after the whole instruction."""
_PART_OF_MESSAGE = re.compile(
    r"[\s%<}^]|$|loc\(|error|note|at location|The MLIR op|Failed after|Suspected|Please report"
    r"|ptxas.*(; |aborted)|, for instr|Ran out of memory in"
)
_END_OF_MESSAGE = ("-----", "For simplicity, JAX", "Traceback (", "The above exception", "During handling")
_MESSAGE_LINES = 200


def _rest_of_message(following: Sequence[str]) -> list[str]:
    """Up to JAX's own footer if there is one, and otherwise the lines that look like part of a status."""
    lines = list(
        itertools.takewhile(lambda line: not line.startswith(_END_OF_MESSAGE), following[:_MESSAGE_LINES])
    )
    has_footer = "".join(following[len(lines) : len(lines) + 2]).lstrip("-").startswith("For simplicity")
    return (
        lines if has_footer and len(lines) < 40 else list(itertools.takewhile(_PART_OF_MESSAGE.match, lines))
    )


def _user_location(text: str) -> Location | None:
    found = (*_SUSPECTED.finditer(text), *_METADATA.finditer(text))
    places = (Location(each["file"], int(each["line"]), each.groupdict().get("function")) for each in found)
    return first_of_user(places) or mlir.user_location_in(text)


def _operation(text: str) -> str | None:
    found = _INSTRUCTION.search(text)
    return found[1] if found else None


def _inner_error(lines: list[str]) -> Clue | None:
    """What MLIR or ptxas said, where a status only passes it on."""
    for index, line in enumerate(lines):
        for each in (mlir.mlir_error, devices.ptxas_error):
            found = each.pattern.search(line[:4000]) if "error" in line or "fatal" in line else None
            if (clue := found and each.read(found, lines[index + 1 :])) and clue.message:
                return clue
    return None


@rule(
    r"\b(?:(?:Xla|Jax)RuntimeError|MosaicError): (?:(?P<status>[A-Z_]{4,}): ?)?(?P<text>.*)"
    rf"|\b(?:Runtime|Value)Error: (?P<old>{_OLD_STATUS}|{_OLD_STATUS.upper().replace(' ', '_')}): (?P<said>.*)"
    r"|^(?:[A-Z_]{4,}: )?(?P<bare>during context \[.*|Expected instruction to have shape equal to .*)",
    *("RuntimeError: ", "MosaicError: ", "ValueError: ", "during context [", "Expected instruction to have"),
    starts=(
        *("Failed after [a-z]", "-{20} For simplicity", "For simplicity, JAX has", "Suspected Python Code"),
        *(
            "at location: loc",
            "The MLIR operation involved",
            "Please report a bug at",
            "The error occurred while",
        ),
        *(
            r"%(?<=\]: %)[\w.-]+ = ",
            r", for instruction %",
            "JAX transformations require",
            r"See https://\S*jax",
        ),
    ),
)
def xla_status(match: re.Match[str], following: Sequence[str]) -> Clue:
    """A fallback, since the status often wraps a RET_CHECK that says more. Until 0.3 it was a `RuntimeError`."""
    rest = _rest_of_message(following)
    text = match["text"] or match["said"] or match["bare"] or ""
    if inner := _inner_error([text, *rest]):
        return dataclasses.replace(
            inner, frontend="jax", phase=Phase.COMPILE, closes=True, consumed=len(rest)
        )
    whole = "\n".join([text, *rest[:24]]).strip()
    message, is_verifier = _HLO_VERIFIER.subn("", _ALLOCATING.sub(r"\1", whole).partition("\n\n")[0])
    message = re.split(
        r",? ?metadata=\{|\n(?:Suspected Python|Failed after|at location|The MLIR op)", message
    )[0]
    after, mosaic_pass = _FAILED_AFTER.search(whole), _MOSAIC_PASS.search(text)
    said = kind_by_wording(message, Kind.VERIFIER if is_verifier or after else Kind.INTERNAL_ERROR)
    if "CpuCallback error" in message or ("CustomCall failed" in message and "callback" in message.lower()):
        said = Kind.PROGRAM_ERROR
    elif re.search(r"has been deleted|deleted or donated|donate the same buffer|[Dd]onation requested", text):
        said = Kind.USER_ERROR
    status = match["status"] or (match["old"] or "").upper().replace(" ", "_")
    jitted, in_kernel = _JITTED.search(whole), _MOSAIC_OPERATION.search(whole)
    pass_ = after or mosaic_pass
    return Clue(
        role=Role.FALLBACK,
        frontend="jax",
        kind=Kind.first([said, _STATUS_KINDS[status]]) if status in _STATUS_KINDS else said,
        phase=Phase.COMPILE if is_verifier or after or "failed to compile" in text else None,
        message=message or status,
        pass_=pass_[1] if pass_ and pass_[1] != "pipeline-start" else None,
        operation=in_kernel[1] if in_kernel else _operation(whole),
        unit=re.sub(r"[^\w.-]", "_", f"{jitted[1]}_{jitted[2]}") if jitted else None,
        user_location=_user_location(whole),
        closes=True,
        consumed=len(rest),
    )


@rule(
    r"\b(?P<type>NotImplementedError|ValueError): (?P<text>.*\b(?:Pallas|Mosaic|Triton)\b.*)",
    *("Pallas", "Mosaic", "Triton"),
)
def pallas_limit(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """A primitive that a kernel's back end lacks, or a block shape that it does not take."""
    if xla_status.pattern.search(match.string):
        return None
    kind = Kind.UNSUPPORTED if match["type"] == "NotImplementedError" else Kind.USER_ERROR
    message = re.sub(r"\.? Please file an issue.*", "", match["text"])
    return Clue(
        role=Role.ERROR,
        frontend="jax",
        kind=kind_by_wording(message, kind),
        phase=Phase.LOWER,
        message=message,
    )


@rule(r"\bLowering(?:Error|Exception): Exception while lowering eqn:", "while lowering eqn")
def pallas_lowering(match: re.Match[str], following: Sequence[str]) -> Clue:
    """The wrapper quotes the equation, and ends with the words of the exception behind it."""
    rest = following[:_MESSAGE_LINES]
    primitive = re.search(r"= (\w+)", "\n".join(rest[:3]))
    cause = next((line for line in rest if re.match(r"Exception: |msg=", line)), "")
    message = re.sub(r"^(Exception: |msg=)", "", cause) or "Exception while lowering eqn"
    return Clue(
        role=Role.FALLBACK,
        frontend="jax",
        kind=kind_by_wording(message, Kind.INTERNAL_ERROR),
        phase=Phase.LOWER,
        message=message,
        operation=primitive[1] if primitive else None,
        closes=True,
    )


@rule(r"\] LLVM Fatal Error while compiling ([^:]{1,80}): (.+)", "LLVM Fatal Error while")
def llvm_fatal(match: re.Match[str], following: Sequence[str]) -> Clue:
    """From XLA's GPU back end, in place of LLVM's own `LLVM ERROR`."""
    return Clue(
        role=Role.ERROR,
        frontend="jax",
        kind=kind_by_wording(match[2], Kind.INTERNAL_ERROR),
        phase=Phase.COMPILE,
        message=f"LLVM ERROR in {match[1]}: {match[2].strip()}",
    )


@rule(r"Suspected Python Code Location:", "Suspected Python")
def suspected_location(match: re.Match[str], following: Sequence[str]) -> Clue:
    text = "\n".join([match.string[match.end() :], *following[:24]])
    return Clue(role=Role.DETAIL, frontend="jax", user_location=_user_location(text))


@rule(r"Cannot lower jaxpr with verifier errors[:.]?", "Cannot lower jaxpr")
def lowering_verifier(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    if match.string.lstrip().startswith(("raise ", "msg_lines")):
        return None  # The source line in a traceback.
    detail = [line.strip() for line in following[:4] if line.startswith(("\t", " "))]
    if rest := match.string[match.end() :].strip():  # Line breaks were lost.
        detail = [*re.split(r"\s+(?=at loc\(|see current op)", rest), *following[:1]]
    elif not detail and any(line.startswith("at loc(") for line in following[:2]):  # Indentation was.
        detail = list(following[:4])
    return Clue(
        role=Role.ERROR,
        frontend="jax",
        kind=Kind.VERIFIER,
        phase=Phase.LOWER,
        message=" ".join([match[0], *detail[:1]]),
        operation=mlir.operation_in("".join(detail[:1]), detail),
        user_location=mlir.user_location_in("\n".join(detail)),
        closes=True,
    )


@rule(
    rf"(?:\bjax\.(?:_src\.)?errors\.(?!JaxRuntimeError)|\b(?=(?:{_TRACER_ERRORS}): ))(\w+Error: .*)",
    *(
        "jax.errors.",
        "_src.errors.",
        "ConversionError: ",
        "TypeError: ",
        "TracerError: ",
        "IndexError: ",
        "ReuseError: ",
    ),
)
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
        closes=True,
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
    r"RuntimeError: ((?:jaxlib (?:is )?version |Unable to initialize backend |This version of jaxlib).*)"
    r"|(Unknown flags? in XLA_FLAGS.*)",
    *("RuntimeError: jaxlib ", "RuntimeError: Unable to init", "version of jaxlib", "in XLA_FLAGS"),
)
def broken_installation(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    if re.match(r"\W*(WARNING|INFO)\b", match.string):
        return None
    return Clue(
        role=Role.FATAL, frontend="jax", kind=Kind.ENVIRONMENT, message=(match[1] or match[2]).strip()
    )


@rule(
    r"[/\\](?:jax|jaxlib|jax_plugins|libtpu)[/\\](?:_src|interpreters|experimental|lib|\w+\.(?:py|so)|xla_|cpu|mlir)"
    r"|\bxla::|\bxla/(?:xla|service|hlo|pjrt|backends|stream_executor|tsl)/|compiler/xla/|JAX has removed its"
    r"|\bjax(?:lib)?\.(?:errors|xla_extension|_jax|_src)\.\w+[.:] ?[A-Za-z]|\bimport jax\b|\bjax\.(?:jit|pmap)\b"
    r"|\b(?:hlo_\w+|shape_util|algebraic_simplifier|pjrt_\w+|spmd_\w+|layout_assignment)\.(?:cc|h):\d",
    *(
        "/jax/",
        "/jaxlib/",
        "\\jax\\",
        "\\jaxlib\\",
        "jax_plugins/",
        "libtpu/",
        "xla::",
        "xla/",
        "JAX has removed",
    ),
    *(
        "jax.errors.",
        "jaxlib.",
        "import jax",
        "jax.jit",
        "jax.pmap",
        "hlo_",
        "shape_util.",
        "algebraic_simplifier.",
    ),
    *("pjrt_", "spmd_", "layout_assignment."),
    sees_all=True,
)
def trace_of_jax(match: re.Match[str], following: Sequence[str]) -> Clue:
    """XLA's sources and frames count as JAX's."""
    return Clue(role=Role.CONTEXT, frontend="jax")


@rule(r"\bMiscompileError: (Wrong result from (.*))", "MiscompileError")
def wrong_result(match: re.Match[str], following: Sequence[str]) -> Clue:
    """What crashkit's own comparison raises. The amounts are on the second line, which no signature has."""
    amounts = [line for line in following[:1] if " elements differ" in line]
    return Clue(
        role=Role.ERROR,
        kind=Kind.MISCOMPILE,
        frontend="jax",
        phase=Phase.RUN,
        message="\n".join((match[1].strip(), *amounts)),
        operation=match[2].strip() or None,
        consumed=len(amounts),
    )


_PLUGINS = [f"jax-cuda{major}-{part}" for major in (12, 13) for part in ("plugin", "pjrt")]
_PACKAGES = {
    "JAX": "jax",
    **{name: name for name in ("jax", "jaxlib", "libtpu", "libtpu-nightly", *_PLUGINS)},
}

RULES = (
    *(xla_status, pallas_limit, pallas_lowering, suspected_location, lowering_verifier, broken_rule),
    *(wrong_result, llvm_fatal),
    *(slow_operation_alarm, broken_installation, trace_of_jax, versions_of("jax_versions", _PACKAGES)),
)
