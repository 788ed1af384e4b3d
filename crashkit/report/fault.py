"""Whose fault a failure is, and who should hear of it. It runs nothing."""

from __future__ import annotations

import re
from enum import StrEnum

import msgspec
from packaging.version import InvalidVersion, Version

from crashkit import plugins
from crashkit.abilities.trackers import Tracker, Trackers
from crashkit.analysis import bisection, workarounds
from crashkit.bundle import Bundle
from crashkit.crash import Crash, Kind, Phase, Verdict
from crashkit.logs.signature import symptom
from crashkit.matrix.known import Known, look_up

_COMPILING = (Phase.LOWER, Phase.COMPILE, Phase.LINK)


_COMPARISON = re.compile(
    r"(?is)AssertionError.*(?:not (?:almost )?equal|tolerance|mismatch|allclose|wrong|differ)"
)


class Party(StrEnum):
    COMPILER = "compiler"
    USER = "user"
    ENVIRONMENT = "environment"
    UNSUPPORTED = "unsupported"
    UNKNOWN = "unknown"


class Action(StrEnum):
    """What to do with the report."""

    FILE = "file"
    COMMENT = "comment"
    """The bug has an issue already."""
    UPGRADE = "upgrade"
    """A later release is known to be without it. The draft is for the case that it is not."""
    NOTHING = "nothing"
    """No bug report is drafted."""


class Fault(msgspec.Struct, frozen=True, kw_only=True):
    party: Party
    why: str
    """One sentence for the user."""
    action: Action
    tracker: Tracker | None = None
    """Null if there is nothing to report, or if no plugin knows where."""
    url: str | None = None
    """Where the report goes: the known issue, or the tracker's page for a new one."""
    known: Known | None = None
    fixed_in: str | None = None
    """The release to upgrade to, if `action` is that."""


def fault_of(bundle: Bundle) -> Fault:
    crash, known = bundle.crash, look_up(bundle.crash)
    party, why, is_reportable = _judge(crash)
    if known and known.upstream and (party == Party.UNKNOWN or crash.kind == Kind.PROGRAM_ERROR):
        party, why, is_reportable = Party.COMPILER, "It has the signature of a known compiler bug.", True
    if not is_reportable:
        return Fault(party=party, why=why, action=Action.NOTHING, known=known)
    frontend = crash.frontend or (known.case.partition("/")[0] if known else None)
    trackers = plugins.ability(plugins.find_frontend(frontend), Trackers)
    tracker = trackers.tracker_for(bundle, known.upstream if known else None) if trackers else None
    action, fixed_in = _action(bundle, known)
    url = known.upstream if known and action != Action.FILE else None
    return Fault(
        party=party,
        why=why,
        action=action,
        tracker=tracker,
        url=url or (tracker.url if tracker else None),
        known=known,
        fixed_in=fixed_in,
    )


def release_of(crash: Crash) -> tuple[str, str] | None:
    """The package that the frontend's releases go by, and its recorded version."""
    frontend = plugins.find_frontend(crash.frontend)
    if frontend is None:
        return None
    names = (frontend.name,) if plugins.find_language(frontend.name) else frontend.distributions[:1]
    packages = crash.environment.packages
    return next(((name, packages[name]) for name in names if name in packages), None)


def is_wrong_result(crash: Crash) -> bool:
    return crash.frontend is not None and _COMPARISON.match(crash.message[:2000]) is not None


def _action(bundle: Bundle, known: Known | None) -> tuple[Action, str | None]:
    """With the release to upgrade to. What this program did on other releases counts before what the corpus knows."""
    tried = bisection.stored(bundle)
    if tried and tried.fixed_in and _is_since(tried.fixed_in, "0"):
        return Action.UPGRADE, tried.fixed_in
    if known is None:
        return Action.FILE, None
    if known.fixed_in:
        release = release_of(bundle.crash)
        verdicts = _met_by_workarounds(bundle)
        verdicts |= {each.version: each.verdict for each in (tried.trials if tried else ())}
        verdicts |= {release[1]: Verdict.SAME} if release else {}
        later = {verdict for version, verdict in verdicts.items() if _is_since(version, known.fixed_in)}
        if Verdict.SAME in later:  # The bug is back, or this is another with its signature.
            return Action.FILE, None
        if Verdict.DIFFERENT not in later:
            return Action.UPGRADE, known.fixed_in
    return Action.COMMENT if known.upstream else Action.FILE, None


def _met_by_workarounds(bundle: Bundle) -> dict[str, Verdict]:
    found = workarounds.stored(bundle)
    return {
        each.release: Verdict(each.outcome)
        for each in (found.tried if found else ())
        if each.release and each.outcome in (Verdict.SAME, Verdict.DIFFERENT)
    }


def _is_since(version: str, first: str) -> bool:
    try:
        return Version(version) >= Version(first)
    except InvalidVersion:
        return False


def _judge(crash: Crash) -> tuple[Party, str, bool]:
    """The party, why, and whether a report is worth a maintainer's time."""
    kind = crash.kind
    if kind == Kind.ENVIRONMENT:
        return Party.ENVIRONMENT, "Drivers, libraries or versions on this machine do not fit together.", False
    if kind == Kind.USER_ERROR:
        return Party.USER, "The program breaks a rule of the framework, which refused it as designed.", False
    if not crash.recognised:
        why = "No rule knows this failure's format, so whose fault it is was not established."
        return Party.UNKNOWN, why, crash.frontend is not None and kind != Kind.PROGRAM_ERROR
    if kind == Kind.PROGRAM_ERROR and is_wrong_result(crash):
        why = "The program's own check of a result failed, which does not show who computed it wrongly."
        return Party.UNKNOWN, why, False
    if kind == Kind.PROGRAM_ERROR:
        return Party.USER, "The program itself failed, and nothing points at the compiler.", False
    if kind == Kind.UNSUPPORTED:
        return Party.UNSUPPORTED, "The compiler says that it does not implement this.", True
    if kind in (Kind.TIMEOUT, Kind.OUT_OF_MEMORY):
        return _at_a_limit(crash)
    if kind == Kind.SIGNAL:
        return _of_a_signal(crash)
    reasons = {
        Kind.VERIFIER: "The compiler made IR that its own verifier rejects.",
        Kind.ASSERTION: "One of the compiler's own checks failed, which no program should bring about.",
        Kind.MISCOMPILE: "Two ways of running the same computation were seen to disagree.",
    }
    if kind == Kind.ASSERTION and crash.frontend is None:
        return Party.UNKNOWN, "A check failed in native code that no installed plugin knows.", True
    return Party.COMPILER, reasons.get(kind, "The compiler reports a failure of its own."), True


def _at_a_limit(crash: Crash) -> tuple[Party, str, bool]:
    if crash.kind == Kind.OUT_OF_MEMORY and symptom(crash).context != ("host",):
        return Party.USER, "The program needs more memory than the device has.", False
    limit = "time" if crash.kind == Kind.TIMEOUT else "memory"
    if crash.phase in _COMPILING:
        return Party.COMPILER, f"The compiler ran out of {limit} before the computation began.", True
    return (
        Party.UNKNOWN,
        f"The program ran out of {limit}, and the compiler was not seen at work then.",
        False,
    )


def _of_a_signal(crash: Crash) -> tuple[Party, str, bool]:
    if crash.signal in ("SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"):
        return Party.UNKNOWN, "Something outside the program ended it.", False
    if crash.phase in _COMPILING:
        return Party.COMPILER, "The compiler died of a fatal signal.", True
    if crash.ir_verdict == Verdict.SAME:
        return Party.COMPILER, "The compiled module dies of a fatal signal without the program.", True
    if crash.phase is not None and crash.frontend is not None:
        return Party.UNKNOWN, "The process died in the framework or in code that it compiled.", True
    return Party.UNKNOWN, "The process died of a fatal signal, and nothing points at the compiler.", False
