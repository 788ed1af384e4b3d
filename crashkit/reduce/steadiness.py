"""Finds out how often the original fails, before anything is concluded from a candidate that does not."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from crashkit.analysis.oracle import Judgement
from crashkit.crash import Verdict

FIRST_RUNS = 3
MORE_RUNS = 12
LEAST_RATE = 0.25
_MISSED = 0.02
"""The accepted chance of taking a candidate that fails as often as the original for one that passes."""


class NotReproducedError(Exception):
    """There is nothing to reduce. The text says why."""


@dataclass(frozen=True)
class Steadiness:
    failures: int
    runs: int

    @classmethod
    def measure(cls, run: Callable[[], Judgement], subject: str = "module") -> Steadiness:
        """Raises `NotReproducedError` for a failure that is too rare to reduce."""
        seen = [run() for _ in range(FIRST_RUNS)]
        verdicts = {each.verdict for each in seen}
        if verdicts == {Verdict.INVALID}:
            raise NotReproducedError(f"the compiler does not take the module: {seen[0].reason}")
        if verdicts not in ({Verdict.SAME}, {Verdict.TIMEOUT}):
            seen += [run() for _ in range(MORE_RUNS - FIRST_RUNS)]
        found = cls(sum(each.verdict == Verdict.SAME for each in seen), len(seen))
        if found.failures < LEAST_RATE * found.runs:
            rarely = ", which is too seldom to reduce" if found.failures else ""
            raise NotReproducedError(
                f"the {subject} failed this way in {found.failures} of {found.runs} runs{rarely}"
            )
        return found

    @property
    def attempts(self) -> int:
        rate = self.failures / self.runs
        return 1 if rate == 1 else math.ceil(math.log(_MISSED) / math.log(1 - rate))

    def judge(self, run: Callable[[], Judgement]) -> Judgement:
        """Run until it fails the same way, or often enough to say that it does not."""
        for _ in range(self.attempts - 1):
            if (judgement := run()).verdict in (Verdict.SAME, Verdict.INVALID):
                return judgement
        return run()
