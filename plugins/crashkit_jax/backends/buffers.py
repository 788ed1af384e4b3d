"""The largest buffers of a module that ran out of memory, from XLA's buffer assignment or from its message."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from crashkit.crash import Cause, Location
from crashkit_jax.backends.hlo_text import HloText

SHOWN = 5

_LEAST_SHARE = 1 / 1000
_UNITS = "BKMGTP"
_CURE = "make the largest smaller: split its computation with lax.map, shard it, or use a narrower type"
_ALLOCATION = re.compile(r"^allocation \d+: (.*)\n((?: .*\n)*)", re.MULTILINE)
_VALUE = re.compile(r"value: <\d+ ([\w.-]+)[^>]*> \(size=(\d{1,20}),offset=\d+\): (\w+\[[^\]]*\])")
_LISTED = re.compile(
    r"^\s*(?:\d+\. )?Size: (\d{1,20}(?:\.\d+)?) ?([BKMGTP])\w*\s*\n((?:.*\n){0,8}?)\s*Shape: (\w+\[[^\]]*\])",
    re.MULTILINE,
)


class Buffer(NamedTuple):
    size: int
    shape: str
    origin: str
    location: Location | None


def assigned(assignment: str, module: HloText) -> Iterator[Buffer]:
    """Those in the main memory. Any other has a colour."""
    spaces = (
        values for about, values in _ALLOCATION.findall(assignment) if not re.search("color [1-9]", about)
    )
    values = sorted(
        (each for text in spaces for each in _VALUE.findall(text)), key=lambda each: -int(each[1])
    )
    for name, size, shape in values[:2000]:
        yield Buffer(int(size), shape, *module.origin(name))


def listed(message: str) -> Iterator[Buffer]:
    """Releases before the dump had all this put "Largest program allocations" or "Peak buffers" in the error."""
    for number, unit, about, shape in _LISTED.findall(message):
        named = re.search(r'op_name="([^"\[]*)', about)
        source = re.search(r'source_file="([^"]+)" source_line=(\d{1,9})', about)
        yield Buffer(
            round(float(number) * 1024 ** _UNITS.index(unit)),
            shape,
            named[1].rpartition("/")[2] if named else "an argument or a temporary",
            Location(source[1], int(source[2])) if source else None,
        )


def as_causes(buffers: Iterable[Buffer]) -> tuple[Cause, ...]:
    """Those of one shape from one line, as from a loop over layers, count together."""
    counts = sorted(Counter(buffers).items(), key=lambda each: -each[0].size * each[1])
    causes = []
    for buffer, count in counts[:SHOWN]:
        if buffer.size * count < _LEAST_SHARE * counts[0][0].size * counts[0][1]:
            break
        place = buffer.location
        times = f"{count} x " if count > 1 else ""
        line = f" at {PurePath(place.file).name}:{place.line}" if place else ""
        summary = f"{times}{_size(buffer.size)} for {buffer.shape}, from {buffer.origin}{line}"
        causes.append(Cause(summary, _CURE, place))
    return tuple(causes)


def _size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:.1f} {_UNITS[power]}iB" if power else f"{size} B"
