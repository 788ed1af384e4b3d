"""One reduction under way: its tests, what it shows of them, and the best result on disk."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass, field

from crashkit.analysis.oracle import Judgement
from crashkit.analysis.results import ResultFolder
from crashkit.analysis.workbench import Workbench
from crashkit.crash import Verdict
from crashkit.lab import Experiment
from crashkit.reduce.engine import Reducible
from crashkit.reduce.other_crashes import OtherCrashes
from crashkit.reduce.steadiness import Steadiness


@dataclass(kw_only=True)
class Session:
    bench: Workbench
    folder: ResultFolder
    name: str
    """Of the file that holds the best module."""
    experiment: Experiment
    steadiness: Steadiness
    must_verify: bool
    """False if the failure is that the original does not verify."""
    others: OtherCrashes
    jobs: int
    deadline: float | None
    show_every: float
    """Seconds between two reports of progress."""
    history: list[tuple[int, int]] = field(default_factory=list)
    """The number of tests so far and the size, for the original and for each new size."""
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    is_resumed: bool = False
    _shown: float = float("-inf")

    def test(self, text: str) -> Judgement:
        return self.steadiness.judge(
            lambda: self.bench.test(self.experiment, self.name, text, must_verify=self.must_verify)
        )

    def keep(self, best: Reducible) -> None:
        self.folder.write(self.name, best.text)
        if not self.history or self.history[-1][1] != best.size[0]:
            self.history.append((self.bench.runs, best.size[0]))

    def record(self, candidate: Reducible, judgement: Judgement) -> None:
        self.verdicts[judgement.verdict] += 1
        if judgement.verdict == Verdict.DIFFERENT and judgement.failure is not None:
            self.others.note(judgement.failure, candidate.text)
        if time.monotonic() - self._shown >= self.show_every:
            self._shown = time.monotonic()
            first, last = self.history[0][1], self.history[-1][1]
            self.bench.progress(f"Reducing: {last:,} of {first:,} operations left, {self.bench.runs:,} tests")
