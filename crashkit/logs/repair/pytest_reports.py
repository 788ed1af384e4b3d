"""Rewrites pytest's account of an exception as the traceback that Python would have printed."""

from __future__ import annotations

import itertools
import re

_SECTION = re.compile(r"_{2,} .+ _{2,}$|={3,} .+ ={3,}$|The above exception|During handling")
_PLACE = re.compile(r"(?P<file>\S+\.py|<[^>]+>):(?P<line>\d+):(?: in (?P<function>\S+)| \w+| ?)$")
_DEFINITION = re.compile(r"\s+(?:async )?def (\w+)")
_LOOK_BACK = 3_000


def as_tracebacks(lines: list[str]) -> list[str]:
    if len(lines) < 40 and any(" E   " in line for line in lines):  # Line breaks were lost.
        lines = [each for line in lines for each in re.split(r" +(?=E   )", line)]
    result: list[str] = []
    floor = position = 0
    for is_marked, group in itertools.groupby(lines, lambda line: line.startswith("E  ") or line == "E"):
        run = list(group)
        position += len(run)
        if not is_marked:
            result += run
            continue
        margin = len(run[0]) - len(run[0][1:].lstrip())
        said = [line[min(margin, len(line) - len(line[1:].lstrip())) :] for line in run]
        if said[0].startswith("assert "):
            said[0] = f"AssertionError: {said[0]}"
        earliest = max(floor, len(result) - _LOOK_BACK)
        heads = (
            index + 1 for index in reversed(range(earliest, len(result))) if _SECTION.match(result[index])
        )
        start = next(heads, len(result))
        result[start:] = [
            "Traceback (most recent call last):",
            *_frames(result[start:], lines[position : position + 2]),
        ]
        result += [*said, "--------------------"]
        floor = len(result)
    return result


def _frames(listing: list[str], after: list[str]) -> list[str]:
    """The long style names a frame's place after its source, and the last one's after the exception."""
    frames: list[str] = []
    function = "<module>"
    for line in [*listing, *filter(_PLACE.match, after)]:
        if place := _PLACE.match(line):
            frames.append(
                f'  File "{place["file"]}", line {place["line"]}, in {place["function"] or function}'
            )
            function = "<module>"
        elif line.strip():
            frames.append(f"    {line}")
            if defined := _DEFINITION.match(line):
                function = defined[1] if function == "<module>" else function
            elif re.match(r"> {3}\S", line):
                function = "<module>"
    return frames
