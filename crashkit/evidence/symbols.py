"""Gives names to native addresses, from the symbol tables of the files that the process had mapped."""

from __future__ import annotations

import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from crashkit.evidence.journal import Event
from crashkit.logs import frames
from crashkit.probe.fatal import interrupted

_MAPPING = re.compile(
    r"^([0-9a-f]+)-([0-9a-f]+) \S+ ([0-9a-f]+) \S+ \d+ +(\S.*?)(?: \(deleted\))?$", re.MULTILINE
)
_ADDRESS_IN_FILE = re.compile(r"([\w.-]+)\+0x([0-9a-f]+)")
_ELF64_SYMBOL = struct.Struct("<IBBHQQ")
_FUNCTION_TYPES = (2, 10)
_STACK_SLACK = 64 << 10

_known: dict[tuple[Path, int, bool], dict[int, str | None]] = {}


def native_stack(event: Event) -> tuple[str, ...]:
    """The frames below the signal handlers, innermost first."""
    addresses = interrupted(event.addresses, event.trampoline)
    mappings = [
        (int(low, 16), int(high, 16), int(at, 16), file)
        for low, high, at, file in _MAPPING.findall(event.maps)
    ]
    places: dict[int, tuple[str, int]] = {}
    offsets = defaultdict(set)
    for address in addresses:
        for low, high, offset, file in mappings:
            if low <= address < high:
                places[address] = (file, address - low + offset)
                offsets[file].add(places[address][1])
    names = {file: _names(Path(file), wanted, are_offsets=True) for file, wanted in offsets.items()}

    def describe(address: int) -> str:
        if address not in places:
            return f"{address:#x}"
        file, offset = places[address]
        return names[file].get(offset) or f"{Path(file).name}+{offset:#x}"

    return frames.tidy(map(describe, addresses))


def has_overflowed(event: Event, stack_limit: int | None) -> bool:
    """Whether the main thread's stack had grown to its limit."""
    sizes = (
        int(high, 16) - int(low, 16)
        for low, high, _, name in _MAPPING.findall(event.maps)
        if name == "[stack]"
    )
    return stack_limit is not None and next(sizes, 0) >= stack_limit - _STACK_SLACK


def name_frames(stack: Sequence[str], folder: Path) -> tuple[str, ...]:
    """Name the frames of programs in `folder`, which LLVM leaves bare on a machine without its symboliser."""
    bare = {frame: found for frame in stack if (found := _ADDRESS_IN_FILE.fullmatch(frame))}
    named: dict[str, str] = {}
    for file in {found[1] for found in bare.values()}:
        wanted = {int(found[2], 16) - 1: frame for frame, found in bare.items() if found[1] == file}
        named |= {wanted[at]: name for at, name in _names(folder / file, wanted, are_offsets=False).items()}
    return frames.tidy(named.get(frame, frame) for frame in stack) if named else tuple(stack)


def _names(path: Path, wanted: Iterable[int], *, are_offsets: bool) -> dict[int, str]:
    """Remembered: a reduction meets the same frames hundreds of times, and a symbol table is large."""
    try:
        known = _known.setdefault((path, path.stat().st_mtime_ns, are_offsets), {})
    except OSError:
        return {}
    places = set(wanted)
    if missing := places - known.keys():
        known.update({**dict.fromkeys(missing), **_look_up(path, missing, are_offsets=are_offsets)})
    return {at: name for at in places if (name := known[at])}


def _look_up(path: Path, wanted: Iterable[int], *, are_offsets: bool) -> dict[int, str]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    if not path.is_file():
        return {}
    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            table = next(elf.iter_sections("SHT_SYMTAB"), None) or next(elf.iter_sections("SHT_DYNSYM"), None)
            if table is None or elf.elfclass != 64 or not elf.little_endian:
                return {}
            addresses = {at: at for at in wanted}
            if are_offsets:
                for segment in elf.iter_segments("PT_LOAD"):
                    for at in addresses:
                        if 0 <= at - segment["p_offset"] < segment["p_filesz"]:
                            addresses[at] = at - segment["p_offset"] + segment["p_vaddr"]
            # Unpacked here: pyelftools takes half a minute over the symbols of one compiler.
            low, high = min(addresses.values()), max(addresses.values())
            functions = [
                (start, start + size, name)
                for name, info, _, _, start, size in _ELF64_SYMBOL.iter_unpack(table.data())
                if start <= high and start + size > low and info & 15 in _FUNCTION_TYPES
            ]
            strings = elf.get_section(table["sh_link"])
            found = {
                at: next((name for start, end, name in functions if start <= address < end), None)
                for at, address in addresses.items()
            }
            return {at: strings.get_string(name) for at, name in found.items() if name}  # type: ignore[attr-defined]
    except (OSError, ELFError, struct.error):
        return {}
