"""Finds the user's line behind an instruction in a dumped HLO module."""

from __future__ import annotations

import re
from collections.abc import Iterator

from crashkit import Location
from crashkit.logs.locations import first_of_user

_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%?([\w.-]+) = (.*)", re.MULTILINE)
_COMPUTATION = re.compile(r"^%?([\w.-]+) .*\{\n((?: .*\n)*)", re.MULTILINE)
_SOURCE = re.compile(r'source_file="([^"]+)" source_line=(\d{1,9})')
_KERNEL_CALL = re.compile(r'custom_call_target="(tpu_custom_call|mosaic_gpu\w*|__gpu\$xla\.gpu\.triton)"')
_MAX_HOPS = 8
_MAX_DEPTH = 500


class HloText:
    def __init__(self, text: str) -> None:
        self._instructions = dict(_INSTRUCTION.findall(text))
        self._bodies = dict(_COMPUTATION.findall(text))
        self._files, self._functions, self._places, self._frames = (
            _table(text, name) for name in ("FileNames", "FunctionNames", "FileLocations", "StackFrames")
        )

    def __contains__(self, name: str) -> bool:
        return name in self._instructions

    def kernel_calls(self) -> list[str]:
        return [name for name, text in self._instructions.items() if _KERNEL_CALL.search(text)]

    def origin(self, name: str) -> tuple[str, Location | None]:
        """The JAX primitive or the argument that an instruction stands for, and the line that made it."""
        for text, is_operand in self._sources(name):
            named = re.search(r'op_name="((?:[^"\\]|\\.)*)"', text)
            if named and " parameter(" in text and "/" not in named[1]:
                return "the argument " + named[1].replace("\\", ""), None
            if place := self._place(text):
                made_by = re.sub(r"\[.*", "", named[1]).rpartition("/")[2] if named else name
                return (f"{self._step(name)} after {made_by}" if is_operand else made_by), place
        return name, None

    def _step(self, name: str) -> str:
        text = self._instructions[name]
        found = re.search(r'op_name="([\w-]+)"', text) or re.search(r" ([a-z][a-z-]*)\(", text)
        return found[1] if found else name

    def _sources(self, name: str) -> Iterator[tuple[str, bool]]:
        """What XLA has added, such as a copy, has no line of its own. What it fuses has, or an operand."""
        for hop in range(_MAX_HOPS):
            text = self._instructions.get(name, "")
            yield text, hop > 0
            if called := re.search(r"calls=%?([\w.-]+)", text):
                inner = reversed(self._bodies.get(called[1], "").splitlines())
                yield from ((line, hop > 0) for line in inner if " parameter(" not in line)
            operand = re.search(r" [a-z][a-z-]*\([^%]*%([\w.-]+)", text)
            if operand is None:
                return
            name = operand[1]

    def _place(self, text: str) -> Location | None:
        if frame := re.search(r"stack_frame_id=(\d{1,9})", text):
            stack = list(self._stack(int(frame[1])))
            if stack:
                return first_of_user(stack) or stack[0]
        source = _SOURCE.search(text)
        return Location(source[1], int(source[2])) if source else None

    def _stack(self, frame: int) -> Iterator[Location]:
        # The first frame has no parent, and some releases print every parent's number one too high.
        offset = _field(self._frames.get(1, ""), "parent_frame_id")
        for _ in range(_MAX_DEPTH):
            if frame not in self._frames:
                return
            place = self._places.get(_field(self._frames[frame], "file_location_id"), "")
            file = self._files.get(_field(place, "file_name_id"))
            function = self._functions.get(_field(place, "function_name_id"))
            if file:
                yield Location(
                    _unquoted(file), _field(place, "line") or None, function and _unquoted(function)
                )
            frame = _field(self._frames[frame], "parent_frame_id") - offset


def _table(text: str, name: str) -> dict[int, str]:
    found = re.search(rf"^{name}\n((?:\d{{1,9}} .*\n)*)", text, re.MULTILINE)
    rows = (line.partition(" ") for line in (found[1].split("\n")[:-1] if found else ()))
    return {int(number): value for number, _, value in rows}


def _field(row: str, name: str) -> int:
    found = re.search(rf"\b{name}=(\d{{1,9}})", row)
    return int(found[1]) if found else 0


def _unquoted(text: str) -> str:
    """Bytes outside ASCII are written in octal."""
    raw = re.sub(rb"\\([0-3][0-7]{2}|.)", _unescaped, text[1:-1].encode())
    return raw.decode(errors="replace")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8)]) if len(escape[1]) == 3 else escape[1]
