"""The releases that a failure is known to affect, and how that is known."""

from __future__ import annotations

from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from crashkit.crash import Verdict
from crashkit.report.dossier import Dossier
from crashkit.report.fault import release_of
from crashkit.report.sentences import code

VERDICTS = {
    Verdict.SAME: "fails the same way",
    Verdict.PASSES: "passes",
    Verdict.DIFFERENT: "fails in another way",
    Verdict.INVALID: "could not be tried",
    Verdict.TIMEOUT: "ran out of time",
}


@dataclass(frozen=True)
class Release:
    version: str
    verdict: Verdict
    detail: str | None = None


def tried(dossier: Dossier) -> list[Release]:
    """Those that were run: by a bisection, or else by the corpus on its own case of this bug."""
    bisection, known, recorded = dossier.steps.bisection, dossier.fault.known, release_of(dossier.crash)
    if bisection and bisection.reproduced:
        return [
            Release(each.version, each.verdict, each.failure.message if each.failure else each.reason)
            for each in bisection.trials
        ]
    found = [Release(recorded[1], Verdict.SAME)] if recorded else []
    if known:
        found += [Release(each, Verdict.SAME) for each in known.affected]
        found += [Release(known.fixed_in, Verdict.PASSES)] if known.fixed_in else []
        found += [
            Release(each.version, Verdict.DIFFERENT, each.message)
            for each in known.trades
            if not known.fixed_in
        ]
    return sorted({each.version: each for each in reversed(found)}.values(), key=_order)


def _order(release: Release) -> Version:
    try:
        return Version(release.version)
    except InvalidVersion:
        return Version("9999")


def span(dossier: Dossier) -> str:
    bisection, known, recorded = dossier.steps.bisection, dossier.fault.known, release_of(dossier.crash)
    if bisection and bisection.reproduced:
        same = [each.version for each in bisection.trials if each.verdict == Verdict.SAME] or [
            bisection.recorded
        ]
        start = (
            f"came with {bisection.introduced_in}"
            if bisection.introduced_in
            else f"goes back at least to {same[0]}"
        )
        end = f"is gone in {bisection.fixed_in}" if bisection.fixed_in else f"was last seen in {same[-1]}"
        return f"Rerunning the program on releases of {bisection.package}: the failure {start} and {end}."
    seen = f"Seen on {recorded[0]} {recorded[1]}." if recorded else "The versions are not known."
    if known and known.affected:
        trades = (f" On {each.version}, {code(each.case)} meets another failure." for each in known.trades)
        source = f"The rest is from {code(known.case)}, crashkit's test case with this signature."
        return f"{seen} {source}{''.join(trades)}"
    return f"{seen} No other release was tried."
