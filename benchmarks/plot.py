"""Draws size against tests, on logarithmic axes, as SVG."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

_COLOURS = ("#0b6bcb", "#c2410c", "#6b7280")
_WIDTH, _HEIGHT, _LEFT, _TOP, _DECADE_X, _DECADE_Y, _DECADES = 440, 330, 64, 40, 88, 60, 4


@dataclass(frozen=True)
class Curve:
    name: str
    points: tuple[tuple[int, int], ...]
    """The number of tests, and the operations left then."""
    tests: int
    cpu: float
    finished: bool

    @property
    def size(self) -> int:
        return self.points[-1][1]

    def __str__(self) -> str:
        ending = "" if self.finished else " (stopped)"
        return f"{self.name} {self.points[0][1]} to {self.size} in {self.tests} tests, {self.cpu:.1f} CPU s{ending}"


def draw(panels: Mapping[str, Sequence[Curve]]) -> str:
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH * len(panels)} {_HEIGHT}" '
        'font-family="sans-serif" font-size="12" fill="#1f2937">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for index, (title, curves) in enumerate(panels.items()):
        lines += [f'<g transform="translate({index * _WIDTH})">', *_panel(title, curves), "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def _x(tests: int) -> int:
    return round(_LEFT + _DECADE_X * math.log10(max(1, tests)))


def _y(size: int) -> int:
    return round(_TOP + _DECADE_Y * (_DECADES - math.log10(size)))


def _panel(title: str, curves: Sequence[Curve]) -> Iterator[str]:
    top = 10**_DECADES
    yield f'<text x="{_LEFT}" y="24" font-size="14" font-weight="bold">{title}</text>'
    for mark in (10**each for each in range(_DECADES + 1)):
        yield f'<path d="M{_x(1)} {_y(mark)}H{_x(top)}M{_x(mark)} {_y(1)}V{_y(top)}" stroke="#e5e7eb"/>'
        yield f'<text x="{_x(1) - 6}" y="{_y(mark) + 4}" text-anchor="end">{mark:,}</text>'
        yield f'<text x="{_x(mark)}" y="{_y(1) + 18}" text-anchor="middle">{mark:,}</text>'
    yield f'<text x="{_x(100)}" y="{_y(1) + 38}" text-anchor="middle">tests</text>'
    yield f'<text transform="translate(16 {_y(100)}) rotate(-90)" text-anchor="middle">operations left</text>'
    for index, (curve, colour) in enumerate(zip(curves, _COLOURS, strict=False)):
        steps = "".join(f"H{_x(tests)}V{_y(size)}" for tests, size in curve.points)
        path = f"M{_x(1)} {_y(curve.points[0][1])}{steps}H{_x(curve.tests)}"
        yield f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield f'<circle cx="{_x(curve.tests)}" cy="{_y(curve.size)}" r="4" fill="{colour}"/>'
        label = f"{curve.name}: {curve.size:,}{'' if curve.finished else ', stopped'}"
        yield f'<text x="{_x(top) - 6}" y="{_y(1) - 44 + 16 * index}" text-anchor="end" fill="{colour}">{label}</text>'
