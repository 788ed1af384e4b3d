"""Shows a scratch copy of a program the files that lay around the original: its data, settings and checkpoints.

Folders are made anew and small files are copied, so the program can add a checkpoint or append to a log as it
always does. What is too large for that is linked, but only for a run that cannot write outside its scratch
folder. Any other run gets copies up to a limit, and no link. What the program names comes first.
"""

from __future__ import annotations

import contextlib
import heapq
import itertools
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from crashkit.bundle import RECORD, SOURCES, Bundle
from crashkit.crash import Program

MAX_ENTRIES = 2_000
MAX_COPIED = 256 << 20
"""For a run that gets no links."""
MAX_COPIED_BESIDE_LINKS = 16 << 20

_UNNAMED_SHARE = 8
"""Where links will do, what the program does not name gets one part in this many of the limits."""
_KERNELS = ("/proc", "/sys")
"""They hold no data, and reading some of their files blocks, or takes what is read from its owner."""
_WORD = re.compile(r"[\w.-]+")
_LOOKS_UP = re.compile(r"\.\.[/\"']|\.parents?\b|dirname\(")

_Loan = tuple[Path, Path, Literal["folder", "copy", "link", "wanting"]]


@dataclass(frozen=True)
class Mentions:
    """The text of a program and of its command line, in which the names of its data are likely to stand."""

    text: str
    words: frozenset[str]

    @classmethod
    def of(cls, bundle: Bundle, program: Program) -> Mentions:
        files = (bundle.file(f"{SOURCES}/{name}", must_exist=False) for name in program.files)
        sources = [each.read_text(errors="replace") for each in files if each.is_file()]
        text = "\n".join([*sources, *(program.arguments or ())])
        return cls(text, frozenset(_WORD.findall(text)))

    def __contains__(self, name: str) -> bool:
        if not _WORD.fullmatch(name):
            return name in self.text
        return name in self.words or name.rpartition(".")[0] in self.words


def lend(bundle: Bundle, program: Program, work: Path, *, may_link: bool) -> None:
    """`work` stands for the program's root, and holds its sources already. Its parent is scratch as well."""
    for original, copy, way in _loans(bundle, program, work, may_link):
        with contextlib.suppress(OSError):
            if way == "folder":
                copy.mkdir(parents=True, exist_ok=True)
            elif way == "link":
                copy.symlink_to(original)
            elif way == "copy":
                shutil.copy2(original, copy)
                copy.chmod(copy.stat().st_mode | 0o200)


def needs_links(bundle: Bundle, program: Program, work: Path) -> bool:
    """Whether something that the program names is too large to copy."""
    return any(way == "wanting" for *_, way in _loans(bundle, program, work, may_link=False))


def _loans(bundle: Bundle, program: Program, work: Path, may_link: bool) -> Iterator[_Loan]:
    root, mentions = Path(program.root), Mentions.of(bundle, program)
    # A source that a candidate lacks must not come back from here.
    lender = _Lender(mentions, {root / name for name in program.files}, may_link)
    places = {Path(program.cwd), *(Path(name).parent for name in program.files)}
    for place in sorted({each for inner in places for each in (inner, *inner.parents)}):
        yield root / place, work / place, "folder"
        lender.add_own(root / place, work / place)
    if _LOOKS_UP.search(mentions.text) and root != root.parent:
        lender.add_own(root.parent, work.parent, only_named=True)
    yield from lender.loans()


class _Lender:
    def __init__(self, mentions: Mentions, sources: set[Path], may_link: bool) -> None:
        self._mentions, self._skipped, self._may_link = mentions, sources, may_link
        self._entries = MAX_ENTRIES
        self._bytes = MAX_COPIED_BESIDE_LINKS if may_link else MAX_COPIED
        self._pending: list[tuple[bool, int, Path, Path]] = []
        """Whether it is unnamed, its depth, the original and the copy."""

    def add_own(self, folder: Path, copy: Path, *, only_named: bool = False) -> None:
        """A folder that the scratch copy must have for itself, however large."""
        self._skipped.add(folder)
        listed = _listing(folder, MAX_ENTRIES)
        names = set(listed)
        if len(listed) > MAX_ENTRIES:
            names |= {word for word in self._mentions.words if os.path.lexists(folder / word)} - {".", ".."}
        only_named |= folder == Path(os.sep) or (not self._may_link and folder == Path.home())
        for name in names:
            if (is_named := name in self._mentions) or not only_named:
                heapq.heappush(self._pending, (not is_named, 0, folder / name, copy / name))

    def loans(self) -> Iterator[_Loan]:
        is_rationed = False
        while self._pending:
            is_unnamed, depth, original, copy = heapq.heappop(self._pending)
            if is_unnamed and self._may_link and not is_rationed:
                is_rationed = True
                self._entries //= _UNNAMED_SHARE
                self._bytes //= _UNNAMED_SHARE
            if original in self._skipped or original.name == "__pycache__" or os.path.lexists(copy):
                continue
            if any(map(Path(os.path.realpath(original)).is_relative_to, _KERNELS)):
                continue
            is_folder = os.path.isdir(original)
            if is_folder and self._opens(original, copy, is_unnamed, depth):
                yield original, copy, "folder"
            elif not is_folder and not os.path.isfile(original):
                continue
            elif not is_folder and self._has_room_for(os.path.getsize(original)):
                yield original, copy, "copy"
            elif self._may_link:
                yield original, copy, "link"
            elif not is_unnamed and not _is_tooling(original):
                yield original, copy, "wanting"
                if is_folder:  # To write in. A part of the files would pass for all of them.
                    yield original, copy, "folder"

    def _opens(self, folder: Path, copy: Path, is_unnamed: bool, depth: int) -> bool:
        if (is_unnamed and folder.name.startswith(".")) or copy.is_relative_to(os.path.realpath(folder)):
            return False
        names = _listing(folder, self._entries)
        if len(names) > self._entries or _is_tooling(folder):
            return False
        self._entries -= len(names)
        for name in names:
            is_lesser = is_unnamed and name not in self._mentions
            heapq.heappush(self._pending, (is_lesser, depth + 1, folder / name, copy / name))
        return True

    def _has_room_for(self, size: int) -> bool:
        """One large file must not use up the room of the many small ones that a program may change."""
        if size > (self._bytes // 4 if self._may_link else self._bytes):
            return False
        self._bytes -= size
        return True


def _is_tooling(folder: Path) -> bool:
    """A bundle or an environment."""
    return any(os.path.exists(folder / name) for name in (RECORD, "pyvenv.cfg", "conda-meta"))


def _listing(folder: Path, limit: int) -> list[str]:
    """No more than one name past the limit, however many there are."""
    try:
        with os.scandir(folder) as entries:
            return [each.name for each in itertools.islice(entries, limit + 1)]
    except OSError:
        return []
