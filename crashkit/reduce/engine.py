"""The engine that every reduction runs on. It knows nothing of what it reduces, or of compilers.

What must stay true:

- `Problem.best` has been seen to fail the same way, and each new best is strictly smaller, so a reduction ends.
- Of the candidates that a pass offers, the first that fails the same way is taken, however many are tried at
  once and whichever finishes first. So the result does not depend on the number of jobs.
- No text is tested twice.
- A pass goes over its input once. Only `run_passes` repeats.
"""

from __future__ import annotations

import hashlib
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import Generic, Literal, Protocol, TypeVar

from crashkit.analysis.oracle import Judgement
from crashkit.crash import Verdict

T = TypeVar("T")
Item = TypeVar("Item")
Ending = Literal["finished", "time-limit", "interrupted"]


class OutOfTimeError(Exception):
    """The time limit is reached. `Problem.best` holds."""


class Reducible(Protocol):
    @property
    def size(self) -> tuple[int, ...]:
        """Ordered as tuples are. The first number is the one that people are shown."""

    @property
    def text(self) -> str: ...


R = TypeVar("R", bound=Reducible)


@dataclass(kw_only=True)
class Problem(Generic[R]):
    best: R
    test: Callable[[str], Judgement]
    executor: Executor
    jobs: int = 1
    is_allowed: Callable[[R], bool] = lambda candidate: True
    """A candidate that is refused here costs no test."""
    on_test: Callable[[R, Judgement], None] = lambda candidate, judgement: None
    """Called in the order of the candidates, after `best` has changed if it does."""
    deadline: float | None = None
    """By `time.monotonic`."""
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    _cache: dict[bytes, Future[Judgement]] = field(default_factory=dict)
    _reported: set[bytes] = field(default_factory=set)

    def attempt(self, candidate: R | None) -> bool:
        return self.first([candidate]) is not None

    def first(self, candidates: Iterable[R | None]) -> int | None:
        """Take the first candidate that is smaller and fails the same way, and return its index."""
        running: deque[tuple[int, R, bytes]] = deque()
        for index, candidate in enumerate(candidates):
            self.time_left()
            if candidate is None or candidate.size >= self.best.size or not self.is_allowed(candidate):
                continue
            key = hashlib.sha256(candidate.text.encode(errors="surrogateescape")).digest()
            if key not in self._cache:
                self._cache[key] = self.executor.submit(self.test, candidate.text)
            running.append((index, candidate, key))
            if len(running) >= self.jobs and self._settle(*running[0][1:]):
                return running[0][0]
            if len(running) >= self.jobs:
                running.popleft()
        return next((index for index, candidate, key in running if self._settle(candidate, key)), None)

    def _settle(self, candidate: R, key: bytes) -> bool:
        try:
            judgement = self._cache[key].result(self.time_left())
        except TimeoutError:
            raise OutOfTimeError from None
        if judgement.verdict == Verdict.SAME:
            self.best = candidate
        is_news = key not in self._reported
        if is_news:
            self._reported.add(key)
            self.verdicts[judgement.verdict] += 1
        if is_news or self.best is candidate:
            self.on_test(candidate, judgement)
        return self.best is candidate

    def time_left(self) -> float | None:
        """Raises `OutOfTimeError` if there is none."""
        if self.deadline is None:
            return None
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutOfTimeError
        return left


def run_passes(problem: Problem[R], rounds: Sequence[Sequence[Callable[[Problem[R]], None]]]) -> None:
    """Repeat the first group of passes until it gains nothing, then try the next, and after a gain start over."""
    level = 0
    while level < len(rounds):
        before = problem.best
        for each in rounds[level]:
            each(problem)
        level = level + 1 if problem.best is before else 0


def in_chunks(
    problem: Problem[R],
    items_of: Callable[[R], Sequence[Item]],
    without: Callable[[R, Sequence[Item]], R | None],
    *,
    largest: int | None = None,
) -> None:
    """Remove all the items, then chunks of halving size, down to single ones."""
    size = largest or len(items_of(problem.best))
    while size:
        start = 0
        while True:
            best = problem.best
            items = items_of(best)
            starts = range(start, len(items), size)
            taken = problem.first(without(best, items[each : each + size]) for each in starts)
            if taken is None:
                break
            start = starts[taken]
        size = 0 if size == 1 else (min(size, len(items)) + 1) // 2


def one_by_one(problem: Problem[R], candidates_of: Callable[[R], Iterable[Callable[[], R | None]]]) -> None:
    """Try edits in turn. After a success, go on from the same place among those of the new best."""
    start = 0
    while (taken := problem.first(each() for each in list(candidates_of(problem.best))[start:])) is not None:
        start += taken
