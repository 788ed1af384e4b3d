"""One source reduction under way: the `SourceLab` that a language's passes work in."""

from __future__ import annotations

import dataclasses
import json
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, wait
from pathlib import Path
from typing import TypeVar

import msgspec

from crashkit.abilities.source import Observation, Project
from crashkit.analysis.oracle import Judgement
from crashkit.bundle import Bundle
from crashkit.crash import Kind, Phase, Verdict
from crashkit.reduce.engine import OutOfTimeError, Problem
from crashkit.reduce.source.baseline import Baseline
from crashkit.reduce.source.keeping import Keeper
from crashkit.reduce.source.reports import Run
from crashkit.reduce.source.runner import Manner, Runner
from crashkit.run.environments import Progress

T = TypeVar("T")

_LEAST_SECONDS = 2.0
_SLOWER_THAN_BEST = 3
_SLOWER_WHEN_OBSERVED = 10
_BESTS_TIMED = 3
_OWN_VARIABLES = "CRASHKIT_"
"""They make a probe look for the failure, which is not there without them."""


class Search:
    def __init__(
        self,
        original: Project,
        baseline: Baseline,
        *,
        runner: Runner,
        keeper: Keeper,
        executor: Executor,
        jobs: int,
        progress: Progress,
    ) -> None:
        self.baseline, self.runner, self._keeper, self._progress = baseline, runner, keeper, progress
        self.bests = [original]
        self.history = [(0, original.lines)]
        self.verdicts: Counter[Verdict] = Counter()
        self._runs: dict[str, Run] = {}
        """Of the candidates that failed the same way."""
        self._latest = [baseline.run]
        self._shown = time.monotonic()
        self.problem = Problem(
            best=original, test=self._test, executor=executor, jobs=jobs, on_test=self._on_test
        )

    @property
    def bundle(self) -> Bundle:
        return self.runner.oracle.bundle

    @property
    def interpreter(self) -> Path:
        return self.runner.oracle.interpreter

    @property
    def is_careful(self) -> bool:
        crash = self.bundle.crash
        return crash.kind in (Kind.TIMEOUT, Kind.OUT_OF_MEMORY) and crash.phase in (
            None,
            Phase.TRACE,
            Phase.RUN,
        )

    def reads_data(self, project: Project) -> bool:
        run = self._runs.get(project.text, self.baseline.run)
        return project.sees_data or bool(run.all("read"))

    def adopt(self, candidate: Project | None) -> bool:
        if candidate is None:
            return False
        if candidate.text == self.problem.best.text:
            self.problem.best = candidate
            return True
        judgement = self._awaited(lambda: self._test(candidate.text, is_generous=True))
        if judgement.verdict == Verdict.SAME:
            self.problem.best = candidate
        self._on_test(candidate, judgement)
        return self.problem.best is candidate

    def observe(self, project: Project) -> Observation:
        run = self.watch(project)
        return Observation(
            verdict=run.judgement.verdict, failure=run.judgement.failure, notes=run.notes, root=run.root
        )

    def watch(self, project: Project) -> Run:
        """`observe`, with all that the run showed."""
        manner = dataclasses.replace(self._manner(_SLOWER_WHEN_OBSERVED, is_generous=True), takes_notes=True)
        for _ in range(self.baseline.steadiness.attempts):
            if (run := self._awaited(lambda: self.runner.run(project, manner))).is_same:
                break
        return run

    def shed_data(self) -> None:
        if self.problem.best.sees_data:
            self.adopt(dataclasses.replace(self.problem.best, sees_data=False))

    def shed_variables(self) -> None:
        def without(*names: str) -> bool:
            best = self.problem.best
            kept = {name: value for name, value in best.variables.items() if name not in names}
            return self.adopt(dataclasses.replace(best, variables=kept))

        names = [name for name in self.problem.best.variables if not name.startswith(_OWN_VARIABLES)]
        if not without(*names) and len(names) > 1:
            for name in names:
                without(name)

    def go_back(self, best: Project) -> None:
        """Start over from an earlier best, with a colder way of running, and forget what the warmer one showed."""
        self.baseline = dataclasses.replace(self.baseline, warmths=self.baseline.warmths[1:])
        self._latest = [dataclasses.replace(self.baseline.run, seconds=self.baseline.cold_seconds)]
        self.bests = self.bests[: self.bests.index(best) + 1]
        old = self.problem
        self.problem = Problem(
            best=best,
            test=old.test,
            executor=old.executor,
            jobs=old.jobs,
            on_test=self._on_test,
            deadline=old.deadline,
        )
        self._keeper.save(best)

    def stop_tests(self) -> None:
        """End those that were begun in case they would be needed."""
        self.runner.cancelled.set()
        barrier = threading.Barrier(self.problem.jobs)
        wait([self.problem.executor.submit(barrier.wait) for _ in range(self.problem.jobs)])
        self.runner.cancelled.clear()

    def _awaited(self, work: Callable[[], T]) -> T:
        seconds = self.problem.time_left()
        try:
            return self.problem.executor.submit(work).result(seconds)
        except TimeoutError:
            raise OutOfTimeError from None

    def _manner(self, slower: int, *, is_generous: bool) -> Manner:
        """A candidate gets a few times as long as the best one needs, and no more steps of the failing unit."""
        manner, best = self.baseline.manner, self._latest[-1]
        seconds = max(each.seconds for each in self._latest[-_BESTS_TIMED:])
        seconds = _LEAST_SECONDS + slower * max(seconds, self.baseline.cold_seconds * is_generous)
        if self.bundle.crash.kind != Kind.TIMEOUT:
            manner = dataclasses.replace(
                manner, seconds=min(seconds, self.runner.oracle.limits.seconds or seconds)
            )
        unit = best.judgement.failure.unit if best.judgement.failure else None
        survived = sum(each.name == unit for each in best.all("ended"))
        return dataclasses.replace(manner, failing_unit=unit, survived=survived if unit else None)

    def _test(self, text: str, *, is_generous: bool = False) -> Judgement:
        project = msgspec.convert(json.loads(text), Project)

        def once() -> Judgement:
            run = self.baseline.guarded(
                self.runner.run(project, self._manner(_SLOWER_THAN_BEST, is_generous=is_generous))
            )
            if run.is_same:
                self._runs[text] = dataclasses.replace(run, module=None)
            return run.judgement

        return self.baseline.steadiness.judge(once)

    def _on_test(self, candidate: Project, judgement: Judgement) -> None:
        self.verdicts[judgement.verdict] += 1
        if self.problem.best is candidate:
            self._latest.append(self._runs[candidate.text])
            self.bests.append(msgspec.convert(json.loads(candidate.text), Project))
            self._keeper.save(candidate)
            if self.history[-1][1] != candidate.lines:
                self.history.append((self.runner.runs, candidate.lines))
        if time.monotonic() - self._shown >= (0.1 if sys.stderr is not None and sys.stderr.isatty() else 5.0):
            self._shown = time.monotonic()
            first, last = self.history[0][1], self.history[-1][1]
            self._progress(f"Reducing: {last:,} of {first:,} lines left, {self.runner.runs:,} tests")
