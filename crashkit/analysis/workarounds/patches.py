"""Writes a change as the user takes it: a diff, and a patched copy of the sources that runs as it is."""

from __future__ import annotations

import contextlib
import difflib
import io
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from crashkit.abilities.remedies import Case, Change
from crashkit.analysis import user_data
from crashkit.analysis.rerun import rerunnable, sees_data
from crashkit.analysis.results import ResultFolder
from crashkit.analysis.workarounds.records import RECORD, SEARCH_PATH, Workaround
from crashkit.crash import Program
from crashkit.errors import CrashkitError

_LOOKS_BESIDE_ITSELF = re.compile(r"__file__|__FILE__|__DIR__|config_path|\binclude\(")


def written(offer: Workaround, change: Change, case: Case, folder: ResultFolder) -> Workaround:
    if not change.files:
        return msgspec.structs.replace(offer, env=dict(change.variables))
    program, copy = rerunnable(case.bundle), folder.path.absolute() / offer.name
    diff = b"".join(_diff(case.sources, change.files))
    patch = folder.write(f"{offer.name}.diff", diff)
    for name, content in {**case.sources, **change.files}.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes(content)
    if sees_data(case.bundle):
        _link_neighbours(case, program, copy)
    main = main_file(program) or next(iter(change.files))
    env = dict(change.variables)
    if set(program.search_path) - {os.path.dirname(main) or "."}:  # Or the originals would be imported.
        env[SEARCH_PATH] = os.pathsep.join(str(copy / each) for each in program.search_path)
    return msgspec.structs.replace(
        offer,
        env=env,
        program=str(copy / main),
        diff=diff.decode(errors="replace"),
        patch=str(patch.absolute()),
    )


def remove(folder: ResultFolder, name: str) -> None:
    """What an earlier search wrote for the remedy, and nothing of the user's that has the same name."""
    path, diff = folder.path / name, folder.path / f"{name}.diff"
    if not (os.path.lexists(path) or os.path.lexists(diff)):
        return
    if not (diff.exists() and (folder.path / RECORD).exists()) or path.is_symlink():
        raise CrashkitError(f"{path if os.path.lexists(path) else diff} is in the way. Give another -o.")
    shutil.rmtree(path, ignore_errors=True)
    diff.unlink()


def script_word(program: Program) -> int | None:
    """The index of the argument that is the program's own file, if it is run as a script."""
    arguments = program.arguments or ()
    found = next((index for index, word in enumerate(arguments) if _source_at(program, word)), None)
    return None if found is None or "-m" in arguments[:found] else found


def main_file(program: Program) -> str | None:
    arguments = program.arguments or ()
    names = list(arguments)
    if "-m" in arguments[:-1] and script_word(program) is None:
        module = arguments[arguments.index("-m") + 1].replace(".", os.sep)
        roots = (os.path.join(program.root, each) for each in program.search_path)
        names[:0] = [os.path.join(root, module + end) for root in roots for end in (".py", "/__main__.py")]
    return next(filter(None, (_source_at(program, name) for name in names)), None)


def _source_at(program: Program, word: str) -> str | None:
    name = os.path.relpath(os.path.join(program.root, program.cwd, word), program.root)
    return name if name in program.files else None


def _link_neighbours(case: Case, program: Program, copy: Path) -> None:
    """Code that is loaded only after the failure is not in the bundle, nor is data that is found from the file."""
    mentions = user_data.Mentions.of(case.bundle, program)
    suffixes = {Path(name).suffix for name in program.files}
    looks_around = _LOOKS_BESIDE_ITSELF.search(mentions.text) is not None
    for place in {each for name in program.files for each in Path(name).parents}:
        with contextlib.suppress(OSError):
            for entry in Path(program.root, place).iterdir():
                is_named = entry.name in mentions
                is_code = entry.suffix in suffixes or (entry / "__init__.py").exists()
                is_code = is_code or (is_named and any(entry.glob("*.py")))
                is_wanted = is_code or (is_named and looks_around and not copy.is_relative_to(entry))
                if is_wanted and not os.path.lexists(copy / place / entry.name):
                    (copy / place / entry.name).symlink_to(entry)


def _diff(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> Iterator[bytes]:
    for name in sorted(after):
        label = os.fsencode(name) + (b"\t" if " " in name else b"")
        old, new = (io.BytesIO(each[name]).readlines() for each in (before, after))
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + label, b"b/" + label):
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
