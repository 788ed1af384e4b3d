"""Finds the release that brought a failure and the one that fixed it, by rerunning the program.

Only a run that passes shows a release to be without the failure. Each result is saved in the bundle as it
comes, so that an interrupted bisection goes on where it stopped.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import msgspec
from packaging.version import InvalidVersion, Version

from crashkit import trust
from crashkit.analysis import releases, targets
from crashkit.analysis.oracle import Oracle, ProgramCandidate, limits_for
from crashkit.analysis.results import stored_record
from crashkit.analysis.search import find_edge
from crashkit.bundle import BISECTION, SOURCES, Bundle, to_json, write_atomically
from crashkit.crash import Failure, Limits, Verdict
from crashkit.errors import CrashkitError
from crashkit.run.environments import Progress

FEW = 5
"""Of this many versions named by the user, or fewer, each is tried."""


class Trial(msgspec.Struct, frozen=True, kw_only=True):
    """The program in one release. One that does not install is `invalid`."""

    version: str
    verdict: Verdict
    failure: Failure | None = None
    reason: str | None = None
    notes: tuple[str, ...] = ()


class Bisection(msgspec.Struct, frozen=True, kw_only=True):
    """The result of a bisection."""

    package: str
    recorded: str
    reproduced: bool
    """Whether the program still fails the same way with the recorded versions."""
    versions: dict[str, Verdict]
    introduced_in: str | None = None
    """The first release seen to fail, if an earlier one was seen to pass."""
    fixed_in: str | None = None
    """The first release seen to pass after the last one seen to fail."""
    unsettled_before: tuple[str, ...] = ()
    unsettled_after: tuple[str, ...] = ()
    """The releases next to the failing ones that could not show either way."""
    trials: tuple[Trial, ...]


class _Saved(msgspec.Struct, frozen=True):
    trials: tuple[Trial, ...]
    result: Bisection | None = None
    """Of the last bisection that came to its end."""


def stored(bundle: Bundle) -> Bisection | None:
    found = stored_record(bundle, BISECTION, _Saved)
    return found.result if found else None


def bisect(
    bundle: Bundle,
    *,
    versions: Sequence[str] | None,
    timeout: float | None,
    memory: int | None,
    trusted: bool,
    restart: bool,
    progress: Progress,
) -> Bisection:
    program = bundle.crash.rerunnable_program
    if program is None:
        raise CrashkitError(
            f"{bundle.path} has no program to rerun. Bisection needs a capture of a running one."
        )
    for name in program.files:
        bundle.file(f"{SOURCES}/{name}")
    if versions is not None and not versions:
        raise CrashkitError("--versions names no version. Write it as 0.13.0,0.14.1.")
    named = None if versions is None else _ordered(versions)
    line = releases.line_of(bundle, progress)
    targets.check_pins(bundle)
    trust.require(bundle, trusted, "install other releases and run its program")
    trials = _Trials(
        bundle, line, limits_for(bundle.crash, seconds=timeout, memory=memory), progress, restart
    )

    recorded = line.recorded
    if trials.verdict_of(recorded) != Verdict.SAME:
        trial = trials.asked[recorded]
        return Bisection(
            package=line.package,
            recorded=recorded,
            reproduced=False,
            versions={recorded: trial.verdict},
            trials=(trial,),
        )
    everything = _ordered([recorded, *(named or line.versions())])
    if named is not None and len(named) <= FEW:
        for version in everything:
            trials.verdict_of(version)
    at = everything.index(recorded)
    after = find_edge(everything[at:], trials.verdict_of, far_end_first=True)
    before = find_edge(everything[at::-1], trials.verdict_of, far_end_first=False)
    tried = tuple(trials.asked[version] for version in everything if version in trials.asked)
    listed = {Version(version) for version in named or everything}
    result = Bisection(
        package=line.package,
        recorded=recorded,
        reproduced=True,
        versions={trial.version: trial.verdict for trial in tried if Version(trial.version) in listed},
        introduced_in=before.last_same if before.first_pass else None,
        fixed_in=after.first_pass,
        unsettled_before=before.unsettled[::-1],
        unsettled_after=after.unsettled,
        trials=tried,
    )
    trials.save(result)
    return result


def _ordered(versions: Sequence[str]) -> list[str]:
    """The oldest first, each once, as it was first spelt."""
    by_value: dict[Version, str] = {}
    for version in versions:
        try:
            by_value.setdefault(Version(version), version.removeprefix("v"))
        except InvalidVersion as error:
            raise CrashkitError(f"{version!r} is not a version. Write versions as 0.13.0,0.14.1.") from error
    return [by_value[value] for value in sorted(by_value)]


class _Trials:
    def __init__(
        self, bundle: Bundle, line: releases.ReleaseLine, limits: Limits, progress: Progress, restart: bool
    ) -> None:
        self._bundle, self._line, self._limits, self._progress = bundle, line, limits, progress
        self.asked: dict[str, Trial] = {}
        earlier = None if restart else stored_record(bundle, BISECTION, _Saved)
        self._saved = {trial.version: trial for trial in earlier.trials} if earlier else {}

    def save(self, result: Bisection | None = None) -> None:
        with contextlib.suppress(OSError):  # A bundle that cannot be written can still be bisected.
            write_atomically(
                self._bundle.path / BISECTION, to_json(_Saved(tuple(self._saved.values()), result))
            )

    def verdict_of(self, version: str) -> Verdict:
        if version not in self.asked:
            self.asked[version] = self._saved.get(version) or self._try(version)
        return self.asked[version].verdict

    def _try(self, version: str) -> Trial:
        name = f"{self._line.package} {version}"
        self._progress(f"Trying {name}")
        try:
            installation = self._line.install(version)
        except CrashkitError as error:
            if version == self._line.recorded:
                raise
            return Trial(version=version, verdict=Verdict.INVALID, reason=f"does not install: {error}")
        self._progress(f"Running the program on {name}")
        oracle = Oracle(bundle=self._bundle, interpreter=installation.interpreter, limits=self._limits)
        judgement = oracle.judge(ProgramCandidate(self._bundle.path / SOURCES, installation.variables))
        trial = Trial(
            version=version,
            verdict=judgement.verdict,
            failure=judgement.failure if judgement.verdict == Verdict.DIFFERENT else None,
            reason=judgement.reason,
            notes=installation.notes,
        )
        # What the network, a limit or chance may have caused is tried again next time.
        is_settled = trial.verdict == Verdict.SAME or version != self._line.recorded
        if is_settled and trial.verdict != Verdict.TIMEOUT:
            self._saved[version] = trial
            self.save()
        return trial
