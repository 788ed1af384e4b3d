"""The GPU kernel that the probe saw last, and what is wrong with its arguments."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from crashkit import Cause, Location
from crashkit_julia import stacks
from crashkit_julia.journal import Entries
from crashkit_julia.methods import Method

_SEPARATOR = "\x1f"
_CURES = {
    "array": "Move the array to the GPU first (CuArray, ROCArray, MtlArray), or pass a tuple or an SVector.",
    "wrapper": "Pass the array that it wraps (for a tracked array, its data), or give the type an Adapt.jl rule.",
    "mutable": "Make the struct immutable with plain fields, or pass the fields that the kernel needs.",
    "abstract": "Give the field a concrete type, through a type parameter if need be.",
    "box": "The closure captures a variable that is assigned again. Bind it with `let`, or pass it as an argument.",
    "text": "A kernel cannot hold text. Pass a number, or a `Val` of a symbol.",
    "type": "Carry the type as a type parameter, or in a `Val`, not as a field.",
    "container": "Pass only the fields that the kernel needs.",
}


@dataclass(frozen=True)
class Kernel:
    method: Method
    causes: tuple[Cause, ...]
    cpu: str | None
    features: str | None

    @classmethod
    def latest(cls, folder: Path) -> Kernel | None:
        entries = Entries.read(folder / "kernel")
        name, file, line = (entries.last(key) for key in ("name", "file", "line"))
        if not name:
            return None
        is_users = stacks.is_users(file) and line.isdecimal()
        location = Location(file, int(line), name.partition("(")[0] or None) if is_users else None
        findings = (each.split(_SEPARATOR) for each in entries.all("argument"))
        return cls(
            Method(_plain(name), location),
            tuple(_cause(*each) for each in findings if len(each) == 5),
            f"sm_{entries.last('cap')}" if entries.last("cap") else None,
            f"+ptx{entries.last('ptx')}" if entries.last("ptx") else None,
        )


def _cause(position: str, path: str, type: str, holder: str, sort: str) -> Cause:
    subject = " ".join(filter(None, ("argument", position, path)))
    article = "an" if _plain(type)[:1] in "AEIO" else "a"
    remarks = [f"a field of {holder}"] if holder else []
    remarks += ["the kernel's own function" if position == "1" else "the function counts as argument 1"]
    return Cause(
        f"{subject} is {article} {_plain(type)}, not plain bits ({'; '.join(remarks)})", _CURES.get(sort)
    )


def _plain(text: str) -> str:
    return re.sub(r"\bMain\.", "", text)
