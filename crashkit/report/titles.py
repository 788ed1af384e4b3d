"""The title of an issue: what happened, where, and the words that people will search for."""

from __future__ import annotations

import re

from crashkit.crash import Crash, Kind
from crashkit.logs.frames import function_of
from crashkit.report.dossier import Dossier
from crashkit.report.fault import Action
from crashkit.report.listings import clipped, visible
from crashkit.report.sentences import DOING

LENGTH = 130
"""GitHub takes 256 characters, and a list of issues shows about half of that."""

_WHAT = {
    Kind.TIMEOUT: "Hang",
    Kind.OUT_OF_MEMORY: "Out of memory",
    Kind.ENVIRONMENT: "Broken environment",
    Kind.USER_ERROR: "Error",
    Kind.VERIFIER: "Invalid IR",
    Kind.ASSERTION: "Failed assertion",
    Kind.UNSUPPORTED: "Unsupported",
    Kind.INTERNAL_ERROR: "Internal error",
    Kind.SIGNAL: "Crash",
    Kind.MISCOMPILE: "Wrong result",
    Kind.PROGRAM_ERROR: "Error",
}
_ASSERTION = re.compile(r"""Assertion [`'(]+(?:.*&& *"(.{12,})"|(.+?))['`)]* failed""")
_CHECK = re.compile(r"^(?:RET_CHECK failure|Check failed): ")
_NOISE = re.compile(
    r"^(?:Internal error|(?:\w+::)+\w+Error): |\b0x[0-9a-f]{8,}\b:? ?|,? [~/.]\S*/.*|,? but got instruction.*"
    r"|(?<=\)) \"[\w.]+\".*"
)
"""Wrappers, addresses, paths and the instruction at fault."""


def title(dossier: Dossier) -> str:
    """Without the tracker's prefix."""
    crash, culprit = dossier.crash, dossier.steps.culprit
    gist = _gist(crash)
    if dossier.fault.action == Action.NOTHING or crash.kind in (Kind.MISCOMPILE, Kind.PROGRAM_ERROR):
        return clipped(gist or _WHAT[crash.kind], LENGTH)
    is_signal = crash.kind == Kind.SIGNAL
    top = next(filter(None, map(function_of, crash.frames)), None) if is_signal else None
    site = (culprit and culprit.pass_) or top or crash.pass_
    site = None if site and not is_signal and f"{site}:" in gist else site
    when = f" while {DOING[crash.phase].lower()}" if crash.phase else ""
    is_after = crash.kind == Kind.VERIFIER and "verifier" not in str(site).lower()
    where = f" {'after' if is_after else 'in'} {clipped(site, 60)}" if site else when
    subject = f" on {clipped(crash.operation, 40)}" if crash.operation and crash.operation not in gist else ""
    is_telling = crash.kind not in (Kind.SIGNAL, Kind.TIMEOUT) or "overflow" in gist
    rest = f": {gist}" if is_telling and gist else when if site else ""
    text = f"{(is_signal and crash.signal) or _WHAT[crash.kind]}{where}{subject}{rest}"
    return clipped(" ".join(visible(text).split()), LENGTH)


def _gist(crash: Crash) -> str:
    first = " ".join(visible(crash.message.strip().partition("\n")[0][:1000]).split())
    if found := _ASSERTION.search(first):
        return found[1] or found[2]
    first = _CHECK.sub("", first) if crash.kind == Kind.ASSERTION else first
    return " ".join(_NOISE.sub("", first).split()).rstrip(".: ")
