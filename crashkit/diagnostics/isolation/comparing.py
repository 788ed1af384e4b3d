"""Runs a frontend's comparison of what was recorded, and runs it again if the compiler kills it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from crashkit.abilities.isolation import Comparison, ComparisonRequest, Isolator
from crashkit.analysis.oracle import Oracle
from crashkit.crash import Kind
from crashkit.errors import CrashkitError
from crashkit.evidence.session import ProbeSession
from crashkit.run.environments import Progress
from crashkit.run.supervisor import run_detached

MAX_RESTARTS = 12


class _Watcher(ProbeSession):
    """Also tells what the comparison is doing."""

    def __init__(self, isolator: Isolator, request: ComparisonRequest, run: int, progress: Progress) -> None:
        super().__init__(request.results / f"journal-{run}")
        self._isolator, self._request, self._progress = isolator, request, progress
        self._step = ""

    def tick(self) -> None:
        super().tick()
        if (step := self._isolator.comparison_step(self._request)) not in ("", self._step):
            self._step = step
            self._progress(step)


def compare(
    isolator: Isolator, request: ComparisonRequest, oracle: Oracle, progress: Progress
) -> tuple[Sequence[Comparison], tuple[str, ...]]:
    """What was compared, and why it ended early if it did. The oracle gives the variables and the limits."""
    if not isolator.comparisons(request):
        return (), ()
    plan = isolator.plan_comparison(request)
    plan = dataclasses.replace(
        plan, variables=oracle.variables_for(plan, request.results), limits=oracle.limits
    )
    progress(f"Comparing {request.runners.tested} with {request.runners.reference}")
    notes = [f"The comparison crashed {MAX_RESTARTS} times, and was given up."]
    for run in range(MAX_RESTARTS):
        watcher = _Watcher(isolator, request, run, progress)
        try:
            outcome = run_detached(watcher.instrument(plan), request.results, watcher)
        except KeyboardInterrupt:
            notes = ["The comparison was interrupted."]
            break
        if outcome.status == 0 or outcome.limit == Kind.TIMEOUT:
            notes = [f"The comparison was ended after {oracle.limits.seconds:g} s."] if outcome.limit else []
            break
        if not isolator.comparison_step(request):
            last_words = outcome.logs[0].read_text(errors="replace").strip().rpartition("\n")[2]
            raise CrashkitError(f"the comparison did not start in {request.interpreter}: {last_words}")
    return isolator.comparisons(request), tuple(notes)
