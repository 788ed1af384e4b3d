"""Finds where a failure begins and ends along a line of releases, asking about few of them.

A release is `same`, `passes`, or neither: it does not install, or fails for another reason. Those are stepped
around. They tend to come in runs, so only the two ends of a run are searched for, each by halving, and the
number of releases asked about stays logarithmic.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from crashkit.crash import Verdict


@dataclass(frozen=True)
class Edge:
    """Where the failure ends, going away from a release that has it."""

    last_same: str
    first_pass: str | None
    unsettled: tuple[str, ...]
    """The releases between the two, or after the first if there is no second."""


def find_edge(line: Sequence[str], verdict_of: Callable[[str], Verdict], *, far_end_first: bool) -> Edge:
    """`line[0]` has the failure.

    The far end is worth asking first where it is the newest release. Where it is the oldest, it hardly ever
    installs, and the search goes out in doubling steps instead.
    """
    low, high = 0, len(line)
    neither: set[int] = set()

    def ask(index: int) -> None:
        nonlocal low, high
        verdict = verdict_of(line[index])
        if verdict == Verdict.SAME:
            low = index
        elif verdict == Verdict.PASSES:
            high = index
        else:
            neither.add(index)

    end = len(line) - 1
    steps = [1 << power for power in range(end.bit_length())]
    for index in [end, *steps] if far_end_first else [*steps, end]:
        if low < index < high == len(line) and index not in neither:
            ask(index)
    while True:
        inside = sorted(index for index in neither if low < index < high) or [high]
        gaps = [(low, inside[0]), *([(inside[-1], high)] if high < len(line) else [])]
        gap = next(((left, right) for left, right in gaps if right - left > 1), None)
        if gap is None:
            return Edge(line[low], line[high] if high < len(line) else None, tuple(line[low + 1 : high]))
        ask(sum(gap) // 2)
