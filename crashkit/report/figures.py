"""The page's pictures, as numbers and names: the pipeline and the reduction curve."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from crashkit.report.listings import clipped
from crashkit.report.steps import Steps

_BEFORE = 3
_AFTER = 1
_MAX_PASSES = 600
_MAX_POINTS = 300
_LOGARITHMIC_FROM = 30
_MARGIN = 6.0


@dataclass(frozen=True)
class Pass:
    name: str
    state: str
    """`ran`, `needed`, `guilty`, `dies` or `later`."""


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    passes: tuple[Pass, ...]
    near: tuple[Pass, ...]
    """Those around the guilty one."""
    earlier: int
    later: int
    is_whole: bool
    """False if only the fewest passes that fail are known."""


@dataclass(frozen=True, kw_only=True)
class Curve:
    """In a square of 100 by 100."""

    label: str
    unit: str
    line: str
    before: int
    after: int
    tests: int
    start: float
    end: float
    is_logarithmic: bool


def pipeline(steps: Steps) -> Pipeline | None:
    culprit = steps.blame or steps.culprit
    if culprit is None:
        return None
    needed = [each.partition("{")[0] for each in culprit.pipeline or ()]
    names = list(
        culprit.passes[-_MAX_PASSES:] or needed or filter(None, (culprit.pass_, culprit.crashing_pass))
    )
    if not names:
        return None
    position = culprit.position
    if position is not None and 0 <= position < len(culprit.passes) <= _MAX_PASSES:
        names[position] = culprit.pass_ or names[position]  # A nested pass stands for the one that runs it.
        guilty = [position]
    else:
        guilty = [index for index, name in enumerate(names) if name == culprit.pass_]
    dies = (
        next((index for index in range(guilty[0], len(names)) if names[index] == culprit.crashing_pass), None)
        if guilty
        else None
    )
    last = dies or (position if guilty == [position] else None)

    def state(index: int) -> str:
        if index in guilty or index == dies:
            return "guilty" if index in guilty else "dies"
        return "later" if last is not None and index > last else "needed" if names[index] in needed else "ran"

    passes = tuple(Pass(clipped(name, 60), state(index)) for index, name in enumerate(names))
    at = guilty[-1] if guilty else len(names) - 1
    start, end = max(0, at - _BEFORE), min(len(names), at + _AFTER + 1)
    return Pipeline(
        passes=passes,
        near=passes[start:end],
        earlier=start,
        later=len(names) - end,
        is_whole=bool(culprit.passes),
    )


def curves(steps: Steps) -> list[Curve]:
    program = steps.program
    has_header = (
        program is not None and bool(program.history) and program.history[-1][1] != program.size_after
    )
    lines = "lines, and a header" if has_header else "lines"
    results = (("Module", "operations", steps.module), ("Program", lines, program))
    found = (_curve(label, unit, each.history, each.tests) for label, unit, each in results if each)
    return list(filter(None, found))


def _curve(label: str, unit: str, history: Sequence[tuple[int, int]], tests: int) -> Curve | None:
    if not history or not all(0 <= each < 1 << 53 for each in (tests, *itertools.chain(*history))):
        return None
    top, total = max(1, *(size for _, size in history)), max(1, tests, *(count for count, _ in history))
    is_logarithmic = top >= _LOGARITHMIC_FROM * max(1, history[-1][1])

    def height(size: int) -> float:
        share = math.log1p(size) / math.log1p(top) if is_logarithmic else size / top
        return round(100 - (100 - _MARGIN) * share, 2)

    shown = [*history[1 : -1 : len(history) // _MAX_POINTS + 1], history[-1]]
    moves = "".join(f"H{100 * count / total:.2f}V{height(size)}" for count, size in shown)
    return Curve(
        label=label,
        unit=unit,
        line=f"M0 {height(history[0][1])}{moves}H100",
        before=history[0][1],
        after=history[-1][1],
        tests=total,
        start=height(history[0][1]),
        end=height(history[-1][1]),
        is_logarithmic=is_logarithmic,
    )
