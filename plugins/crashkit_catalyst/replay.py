"""Plans the replay of a Catalyst module."""

from __future__ import annotations

import json
import re
from pathlib import Path

import msgspec

from crashkit import CrashkitError, ModuleReplay, NoReplay, Phase, ReplayRequest, RunPlan

_DRIVER = Path(__file__).parent / "probe" / "driver.py"
_SWITCHES = ("--async-qnodes", "--use-nameloc-as-prefix", "-verify-each=false")
_IGNORED = re.compile(r"--keep-intermediate|--verbose|--dump-module-scope|--save-ir-after-each=\w+")
_VALUED = {
    "--tool": r"opt|translate|llc|all",
    "--checkpoint-stage": r"\w+",
    # Nothing in a pipeline may name a file: a bundle may be a stranger's.
    "--catalyst-pipeline": r"(?!-)[^/\\]*",
    "--pass-pipeline": r"(?!-)[^/\\]*",
}


class Options(msgspec.Struct, frozen=True):
    """`ir/options.json`: how the compiler was called, less its input and output."""

    name: str
    arguments: tuple[str, ...]
    site_packages: str


def plan(request: ReplayRequest) -> ModuleReplay | NoReplay:
    bundle = request.bundle
    described, call = bundle.ir("options"), bundle.ir("call")
    if described is None:
        return NoReplay("the module has no pipeline with it")
    if not request.is_same_compiler:
        return NoReplay("Catalyst's IR and passes differ from one release to the next")
    try:
        options = msgspec.convert(json.loads(described.read_bytes()), Options)
    except ValueError as error:
        raise CrashkitError(f"the bundle {bundle.path} is damaged: in {described.name}, {error}.") from error
    arguments = _safe(options.arguments)
    if arguments is None:
        return NoReplay(
            "the module needs a compiler plugin or a file of its own, which no replay takes from a bundle"
        )
    phase = bundle.crash.phase or Phase.COMPILE
    job = {
        "name": re.sub(r"^\W|[^\w.]", "_", options.name),
        "module": str(request.module),
        "arguments": arguments,
        "site_packages": options.site_packages,
        "phase": phase,
        "call": call and str(call),
    }
    return ModuleReplay(
        plan=RunPlan(command=(str(request.interpreter), str(_DRIVER), json.dumps(job)), cwd=request.scratch),
        runs_code=phase != Phase.COMPILE,
        invalid_if=r"^cannot replay: (.+)|^(Failed to parse module as .*)",
    )


def _safe(arguments: tuple[str, ...]) -> list[str] | None:
    """The arguments that decide what is compiled. None if there is one that is not known to be harmless."""
    kept: list[str] = []
    words = iter(arguments)
    for word in words:
        if word in _VALUED and re.fullmatch(_VALUED[word], value := next(words, "-")):
            kept.append(f"{word}={value}")
        elif word in _SWITCHES:
            kept.append(word)
        elif not _IGNORED.fullmatch(word):
            return None
    return kept
