"""Copies the user's source files into a bundle, and works out how to run them again."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from crashkit.bundle import SOURCES
from crashkit.capturing.draft import PYTEST_GUARD
from crashkit.crash import Program
from crashkit.evidence.journal import Journal, Process, embedded_in
from crashkit.logs.locations import is_users
from crashkit.probe import notebooks

MAX_FILE_SIZE = 4 << 20
MAX_TOTAL_SIZE = 64 << 20

_RUNS_NOTEBOOKS = re.compile(r"(^|[ /])(jupyter(-\w+)?|nbconvert|papermill|ipython3?|IPython)( |$)")
_GUARD = (
    '"""Keeps pytest from collecting the copies of tests in this bundle."""\n\ncollect_ignore = ["sources"]\n'
)


def collect(
    folder: Path, failed: Journal, journals: Sequence[Journal], named: Iterable[str]
) -> tuple[Program, list[str]]:
    """The files that the failing process and its ancestors loaded, and those `named` in stacks."""
    family = _with_ancestors(failed.process, journals)
    first = family[0]
    is_python = first.language == "python"
    script = _script_index(first.arguments) if is_python else None
    notebook = _notebook_of(first, script) if is_python else None
    if notebook is not None:  # Its script stands for it, without the outputs and without Jupyter.
        first, script = (
            msgspec.structs.replace(first, cwd=str(notebook.parent), arguments=(notebook.name,)),
            0,
        )
    embedded = embedded_in(failed, journals)
    given = [first.arguments[script]] if script is not None else []
    names = [
        *(os.path.join(first.cwd, name) for name in (*given, *named)),
        *(name for each in family for name in each.files),
        *(embedded.process.files if embedded else ()),
    ]
    paths = (Path(os.path.normpath(name)) for name in names)
    scripts = [
        Path(os.path.normpath(os.path.join(first.cwd, name))) for name in given if name.endswith(".py")
    ]
    files = [
        path
        for path in dict.fromkeys(paths)
        if (path in scripts or is_users(str(path))) and os.path.isfile(path)
    ]
    # Reading /dev/stdin or the like would not give the program back.
    files = [
        path for path in files if not path.is_relative_to("/dev/fd") and not path.is_relative_to("/proc")
    ]
    root = Path(os.path.commonpath([first.cwd, *(path.parent for path in files)]))

    copied, notes, total = [], [], 0
    for path in files:
        try:
            text = notebooks.script_of(str(path)).encode(errors="replace") if path == notebook else None
            size = path.stat().st_size if text is None else len(text)
            if size > MAX_FILE_SIZE or total + size > MAX_TOTAL_SIZE:
                notes.append(f"{path} was left out: it is past the size limit for sources.")
                continue
            path = path if text is None else Path(notebooks.script_path(str(path)))
            copy = folder / SOURCES / path.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                shutil.copyfile(path, copy)
            else:
                copy.write_bytes(text)
                first = msgspec.structs.replace(first, arguments=(path.name,))
        except (OSError, ValueError) as error:
            notes.append(f"{path} was left out: {getattr(error, 'strerror', error)}.")
            continue
        copied.append(path)
        total += size
    if any(path.name.startswith(("test", "conftest")) or path.stem.endswith("_test") for path in copied):
        (folder / PYTEST_GUARD).write_text(_GUARD)

    entries = dict.fromkeys(Path(entry) for each in family for entry in each.search_path)
    search_path = [
        each for each in entries if each.is_relative_to(root) and any(each in path.parents for path in copied)
    ]
    # An editable install finds its package by a hook of its own, with no entry on the search path.
    for path in copied:
        if path.name == "__init__.py" and not any(each in path.parents for each in search_path):
            search_path += [path.parent.parent] if path.parent != root else []
    program = Program(
        root=str(root),
        files=tuple(sorted(str(path.relative_to(root)) for path in copied)),
        cwd=os.path.relpath(first.cwd, root),
        search_path=tuple(str(entry.relative_to(root)) for entry in search_path),
        arguments=_arguments(first, script, copied) if is_python else first.arguments or None,
        variables=first.start_variables,
    )
    return program, notes[:5]


def _notebook_of(process: Process, script: int | None) -> Path | None:
    """The one that crashkit, or one of Jupyter's tools, was told to run."""
    words = process.arguments
    index = next((index for index, word in enumerate(words) if word.endswith(notebooks.SUFFIX)), None)
    if index is None or not (index == script or _RUNS_NOTEBOOKS.search(" ".join(words[:index]))):
        return None
    path = Path(os.path.normpath(os.path.join(process.cwd, words[index])))
    return path if path.is_file() else None


def _with_ancestors(process: Process, journals: Sequence[Journal]) -> list[Process]:
    """The outermost interpreter first: a worker's own command line cannot be run again."""
    by_pid = {
        each.process.pid: each.process for each in journals if each.process.language == process.language
    }
    family = [process]
    while (parent := by_pid.pop(family[0].parent, None)) is not None:
        family.insert(0, parent)
    return family


def _script_index(arguments: Sequence[str]) -> int | None:
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        word = arguments[index]
        if word == "-" or (word[1] not in "WX-" and ("m" in word or "c" in word)):
            return None
        index += 2 if word in ("-W", "-X") else 1
    return index if index < len(arguments) else None


def _arguments(process: Process, script: int | None, copied: Sequence[Path]) -> tuple[str, ...] | None:
    arguments = process.arguments
    if script is None:
        return None if all(word.startswith("-") for word in arguments) or arguments[0] == "-" else arguments
    path = Path(os.path.normpath(os.path.join(process.cwd, arguments[script])))
    if path in copied or path / "__main__.py" in copied:
        return arguments
    if path.parent.name == "bin":  # An installed command, such as pytest, which the next environment has too.
        return (*arguments[:script], "-m", path.name.replace("-", "_"), *arguments[script + 1 :])
    return None
