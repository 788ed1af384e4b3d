"""The C and C++ runtimes: failed assertions, uncaught exceptions, and a damaged heap."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit.crash import Kind, Location
from crashkit.logs import frames
from crashkit.logs.formats.wording import kind_by_wording
from crashkit.logs.rules import Clue, Role, rule

_PLACE = re.compile(r"(?<!\S)(?P<file>[^\s:]{1,500}):(?P<line>\d+): ?(?P<function>.*)")


def _assertion(condition: str, place: re.Match[str] | None) -> Clue:
    return Clue(
        role=Role.FATAL,
        kind=Kind.ASSERTION,
        message=f"Assertion `{condition}' failed.",
        compiler_location=place
        and Location(place["file"], int(place["line"]), frames.function_of(place["function"] or "")),
        signal="SIGABRT",
    )


@rule(
    r"Assertion ?[`'](.{1,2000}?)[`'] ?failed|: Assertion (?![`']|failed)(.{1,2000}?) failed\.", "Assertion"
)
def glibc_assertion(match: re.Match[str], following: Sequence[str]) -> Clue | None:
    """Markdown may have eaten the quotes. Without them, only the place shows that it is glibc's."""
    before = match.string[: match.start()].rstrip(": ")
    nearest = max((each.start() for each in re.finditer(r"(?<!\S)[^\s:]{1,500}:\d+:", before)), default=0)
    place = _PLACE.match(before, nearest)
    return _assertion(match[1] or match[2], place) if place or match[1] else None


@rule(
    r"Assertion failed: \((?P<condition>.{1,2000}?)\), ?function (?P<function>[^,]{1,500}), ?"
    r"file (?P<file>[^,]{1,500}), ?line ?(?P<line>\d+)",
    "Assertion failed: (",
)
def macos_assertion(match: re.Match[str], following: Sequence[str]) -> Clue:
    return _assertion(match["condition"], match)


@rule(
    r"Assertion failed: (?P<condition>[^(].{0,1000}?)(?:, file | \()(?P<file>\S{1,500}?)"
    r"(?:, line |: (?P<function>\S{1,500}): )(?P<line>\d+)",
    "Assertion failed: ",
)
def other_assertion(match: re.Match[str], following: Sequence[str]) -> Clue:
    """As Windows and musl word it."""
    return _assertion(match["condition"], match)


@rule(
    r"terminate called after throwing an instance of '(?P<type>[^']+)'"
    r"|terminating (?:due to|with) uncaught exception of type (?P<apple>[\w:]+)(?:: (?P<what>.*))?",
    *("terminate called after", "uncaught exception of"),
    starts=("terminate called after", r"what\(\): "),
)
def uncaught_cxx_exception(match: re.Match[str], following: Sequence[str]) -> Clue:
    name = frames.demangle(match["type"] or match["apple"])
    said = (line.partition("what():")[2].strip() for line in following[:1])
    what = match["what"] or next(said, "")
    message = name if what in ("", name) else f"{name}: {what}"
    return Clue(
        role=Role.FATAL, kind=kind_by_wording(message, Kind.INTERNAL_ERROR), message=message, signal="SIGABRT"
    )


@rule(
    r"(?:^|: |\) )((?:malloc|free|realloc|munmap_chunk|malloc_consolidate)\(\): .+|double free or corruption.*"
    r"|corrupted (?:size vs\. prev_size|double-linked list).*|\*\*\* stack smashing detected.*"
    r"|malloc: (?:\*\*\* error for object|Heap corruption|Incorrect checksum).*)",
    *("alloc(): ", "free(): ", "chunk(): ", "consolidate(): ", "or corruption", "corrupted size"),
    *("corrupted double", "stack smashing", " malloc: "),
)
def damaged_heap(match: re.Match[str], following: Sequence[str]) -> Clue:
    return Clue(
        role=Role.FATAL, kind=Kind.SIGNAL, message=re.sub(r": 0x\w+ \*\*\*$", "", match[1]), signal="SIGABRT"
    )


RULES = (glibc_assertion, macos_assertion, other_assertion, uncaught_cxx_exception, damaged_heap)
