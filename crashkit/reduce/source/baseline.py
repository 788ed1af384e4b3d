"""Checks the original before anything is concluded from a candidate, and finds the cheapest way to run one."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from dataclasses import dataclass

from crashkit.abilities.source import Project, SourceLanguage
from crashkit.analysis.oracle import Judgement
from crashkit.crash import Kind, Verdict
from crashkit.errors import CrashkitError
from crashkit.reduce.source.drift import Guard
from crashkit.reduce.source.forks import Warmth, warmths
from crashkit.reduce.source.loading import NoProgramError
from crashkit.reduce.source.reports import Run
from crashkit.reduce.source.runner import Manner, Runner
from crashkit.reduce.steadiness import NotReproducedError, Steadiness
from crashkit.run import confinement

_LEAST_SECONDS = 60.0
_SLOWER_THAN_CAPTURED = 5
_SLOWER_THAN_COLD = 3
_MESSAGE_SHOWN = 200


@dataclass(frozen=True, kw_only=True)
class Baseline:
    steadiness: Steadiness
    guard: Guard
    run: Run
    """Of the original, in the way that candidates are run."""
    cold_seconds: float
    warmths: tuple[Warmth, ...] = ()
    """The first is in use. With none left, each candidate is a fresh process."""
    shortcuts: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def manner(self) -> Manner:
        return Manner(warmth=next(iter(self.warmths), None), variables=self.shortcuts)

    def guarded(self, run: Run) -> Run:
        objection = self.guard.objection(run) if run.is_same else None
        if objection is None:
            return run
        return dataclasses.replace(
            run, judgement=Judgement(Verdict.DIFFERENT, run.judgement.failure, objection)
        )


def measure(original: Project, runner: Runner, language: SourceLanguage, *, has_timeout: bool) -> Baseline:
    """Raises `NotReproducedError` or `NoProgramError`."""
    crash, runs = runner.oracle.bundle.crash, list[Run]()
    seconds = max(_LEAST_SECONDS, _SLOWER_THAN_CAPTURED * ((crash.run and crash.run.seconds) or 0))
    manner = Manner(seconds=None if has_timeout or crash.kind == Kind.TIMEOUT else seconds)

    def cold() -> Judgement:
        runs.append(runner.run(original, manner))
        is_suspect = len(runs) == 1 and (not runs[0].is_same or crash.kind == Kind.PROGRAM_ERROR)
        if is_suspect and (error := language.syntax_error(original)):
            raise NoProgramError(f"it does not parse ({error})")
        return runs[-1].judgement

    try:
        steadiness = Steadiness.measure(cold, "program")
    except NotReproducedError as error:
        raise NotReproducedError(_explained(error, runs)) from None
    failing = [each for each in runs if each.is_same]
    baseline = Baseline(
        steadiness=steadiness,
        guard=Guard(failing, runner.hints.source),
        run=failing[0],
        cold_seconds=max(each.seconds for each in failing),
    )
    return baseline if failing[0].events is None else _warmed(baseline, original, runner)


def _warmed(cold: Baseline, original: Project, runner: Runner) -> Baseline:
    """The first way of forking in which the original fails as it does in a fresh process."""
    is_timeout = runner.oracle.bundle.crash.kind == Kind.TIMEOUT
    seconds = None if is_timeout else _SLOWER_THAN_COLD * (1 + cold.cold_seconds)
    found = warmths(cold.run, runner.hints, is_pytest="pytest" in original.arguments)
    for index in range(len(found)):
        for shortcuts in [dict(runner.hints.own.shortcuts), {}][not runner.hints.own.shortcuts :]:
            warm = dataclasses.replace(cold, warmths=tuple(found[index:]), shortcuts=shortcuts)
            run = functools.partial(runner.run, original, dataclasses.replace(warm.manner, seconds=seconds))
            try:
                runs = (cold.guarded(run()) for _ in range(cold.steadiness.attempts))
                if same := next((each for each in runs if each.is_same), None):
                    return dataclasses.replace(warm, run=same)
            except CrashkitError:
                break  # A package does not bear being imported alone.
    return cold


def _explained(error: NotReproducedError, runs: list[Run]) -> str:
    if failures := sum(each.is_same for each in runs):
        return f"the program fails only sometimes: in {failures} of {len(runs)} runs, which is too seldom to reduce"
    verdict = Counter(each.judgement.verdict for each in runs).most_common(1)[0][0]
    judgement = next(each.judgement for each in runs if each.judgement.verdict == verdict)
    if verdict == Verdict.INVALID:
        return judgement.reason or str(error)
    if judgement.failure is None:
        return f"the program no longer fails: it ran to its end in {len(runs)} runs"
    message = judgement.failure.message.strip().partition("\n")[0][:_MESSAGE_SHOWN]
    text = f"the program no longer fails this way, in {len(runs)} runs. It now ends with: {message}"
    if judgement.failure.kind == Kind.PROGRAM_ERROR and confinement.enforcement().means:
        return f"{text}. If it must reach the network or write outside its folder, set {confinement.VARIABLE}=off"
    return text
