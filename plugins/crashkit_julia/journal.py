"""Reads what the probe in a Julia process has written, in the folder `julia.PID`:

process        keys and values, each ended by a zero byte: the interpreter, and what it has loaded
command        its command line, each word ended by a zero byte
inferred-N     thread N's inferences (`methods.py`)
emitted        the methods whose IR has been emitted, and `optimised`, those that LLVM has got through
kernel         the latest GPU kernel, as `process` is written, and `kernel.ll`, its module
leftover.ptx   the newest PTX among its temporary files
backtrace      its stack at a signal, where Python handles the signals
exited         there once it has begun to exit in good order
"""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from crashkit.evidence.journal import Journal, Process
from crashkit.probe.privacy import recordable, redact_arguments
from crashkit_julia import launch, projects, stacks


@dataclass(frozen=True)
class Entries:
    """A file of keys and values. A key may come many times."""

    values: dict[str, list[str]]

    @classmethod
    def read(cls, path: Path) -> Entries:
        values = defaultdict(list)
        with contextlib.suppress(OSError):
            words = os.fsdecode(path.read_bytes()).split("\0")[:-1]
            for key, value in zip(words[::2], words[1::2], strict=False):
                values[key].append(value)
        return cls(dict(values))

    def all(self, key: str) -> list[str]:
        return list(dict.fromkeys(self.values.get(key, ())))

    def last(self, key: str) -> str:
        return self.values.get(key, [""])[-1]


def folders(root: Path) -> dict[int, Path]:
    return {int(each.suffix[1:]): each for each in root.glob("julia.*/") if each.suffix[1:].isdecimal()}


def is_embedded(folder: Path) -> bool:
    return any(folder.parent.glob(f"{folder.suffix[1:]}-*/"))


def read_all(root: Path) -> list[Journal]:
    journals = filter(None, (_read(pid, folder) for pid, folder in folders(root).items()))
    return sorted(journals, key=lambda each: each.process.started)


def _read(pid: int, folder: Path) -> Journal | None:
    entries = Entries.read(folder / "process")
    if not entries.last("cwd"):
        return None
    embedded, cwd = is_embedded(folder), Path(entries.last("cwd"))
    given = dict(each.partition("=")[::2] for each in entries.all("variable"))
    variables = recordable(given, given)
    packages = dict(each.partition("=")[::2] for each in entries.all("package"))
    files = [
        *filter(stacks.is_source_of_user, entries.all("file")),
        *_of_packages(
            Path(each) for each in packages.values() if not embedded or Path(each).is_relative_to(cwd)
        ),
        *(() if embedded else map(str, projects.own_files(entries.all("project")))),
    ]
    process = Process(
        language="julia",
        pid=pid,
        parent=0,
        started=(folder / "process").stat().st_mtime,
        cwd=str(cwd),
        arguments=() if embedded else _arguments(folder, entries),
        executable=entries.last("executable"),
        version=entries.last("version"),
        search_path=(),
        packages=tuple(packages),
        files=tuple(files),
        start_variables=variables,
        variables=variables,
        frontends=("julia",),
        facts={
            key: entries.last(key) for key in ("llvm", "project", "prints_modules") if key in entries.values
        },
        notes=tuple(entries.all("note")[:8]),
    )
    return Journal(folder, process, (), (), 0)


def _arguments(folder: Path, entries: Entries) -> tuple[str, ...]:
    """None for a program that was typed or piped in."""
    command = os.fsdecode((folder / "command").read_bytes()) if (folder / "command").is_file() else ""
    words = [word for word in command.split("\0")[1:-1] if word != launch.PRELOAD]
    program = entries.last("program")
    has_code = any(word.startswith(("-e", "-E", "--eval", "--print")) for word in words)
    is_file = program and os.path.isfile(os.path.join(entries.last("cwd"), program))
    return tuple(redact_arguments(words)) if is_file or (has_code and not program) else ()


def _of_packages(entry_points: Iterable[Path]) -> Iterator[str]:
    """A package that the user is developing is loaded from its cache, so none of its files is ever included."""
    for entry in entry_points:
        if not stacks.is_users(str(entry)):
            continue
        if entry.parent.name != "src":
            yield str(entry)
            continue
        root = entry.parent.parent
        yield from (str(file) for folder in ("src", "ext") for file in sorted((root / folder).rglob("*.jl")))
        yield from map(str, root.glob("*Project.toml"))
