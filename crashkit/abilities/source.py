"""What a frontend adds to `reduce --source`: a language of its own, or hints about a Python framework."""

from __future__ import annotations

import dataclasses
import functools
import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self, runtime_checkable

from crashkit.bundle import Bundle
from crashkit.crash import Crash, Failure, Verdict

if TYPE_CHECKING:
    from crashkit.reduce.engine import Problem

NOTES = "CRASHKIT_NOTES"
"""The variable that names a file to which a program may append, in a run by `SourceLab.observe`."""

_NUMBER = re.compile(r"(?<![\w.])\d{1,18}(?![\w.])")


@dataclass(frozen=True, kw_only=True)
class Project:
    """A program as text, with how to run it. Paths are relative to its root, as in `Program`."""

    files: Mapping[str, str]
    entry: str
    """The file that people are pointed to."""
    arguments: tuple[str, ...]
    """What follows the interpreter."""
    cwd: str = "."
    search_path: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    """Those that it is started with."""
    sees_data: bool = False
    """Whether the files that lay around the original are there when it runs."""

    @functools.cached_property
    def lines(self) -> int:
        """Those that are not blank, but for the lists of packages that a project comes with."""
        texts = (text for name, text in self.files.items() if not name.endswith(".toml"))
        return sum(bool(line.strip()) for text in texts for line in text.split("\n"))

    @functools.cached_property
    def size(self) -> tuple[int, ...]:
        """Lines, files, letters that are not spaces, and the sum of the whole numbers."""
        text = "\n".join(self.files.values())
        return self.lines, len(self.files), len("".join(text.split())), sum(map(int, _NUMBER.findall(text)))

    @functools.cached_property
    def text(self) -> str:
        """All of it in one string, for the engine's cache and for resuming."""
        fields = {each.name: getattr(self, each.name) for each in dataclasses.fields(Project)}
        return json.dumps(fields, sort_keys=True, default=dict)

    def with_file(self, name: str, text: str) -> Self:
        return dataclasses.replace(self, files={**self.files, name: text})

    def without_file(self, name: str) -> Self:
        return dataclasses.replace(self, files={key: text for key, text in self.files.items() if key != name})

    def as_one_file(self, name: str, text: str) -> Self:
        """A script that is run from its own folder, without arguments. That is where the data is, if it sees any."""
        cwd = self.cwd if self.sees_data else "."
        path = posixpath.normpath(posixpath.join(cwd, name))
        return dataclasses.replace(
            self, files={path: text}, entry=path, arguments=(name,), cwd=cwd, search_path=()
        )


@dataclass(frozen=True, kw_only=True)
class Observation:
    verdict: Verdict
    failure: Failure | None
    notes: str
    """What the program appended to the file that `NOTES` names."""
    root: Path
    """Where the project lay during the run, as paths in `failure` have it. It is gone by now."""


class SourceLab(Protocol):
    """One reduction under way. Every run is confined, limited in time and memory, and counted.

    Whatever is seen to fail the same way by `problem` or `adopt` becomes `problem.best`, and is kept on disk.
    Any call may raise the engine's `OutOfTimeError`, or `KeyboardInterrupt`: let them pass.
    """

    @property
    def bundle(self) -> Bundle: ...

    @property
    def interpreter(self) -> Path: ...

    @property
    def problem(self) -> Problem[Project]:
        """For `run_passes`, `in_chunks` and `one_by_one`. Set its `is_allowed` to spare doomed tests."""

    @property
    def is_careful(self) -> bool:
        """The failure is a limit reached outside the compiler, which any endless loop would match.

        Only edits that leave loops and functions as they are make sense then.
        """

    def adopt(self, candidate: Project | None) -> bool:
        """Take a candidate that fails the same way even if it is no smaller, as after inlining or mocking."""

    def observe(self, project: Project) -> Observation:
        """Run an instrumented copy, under generous limits. It never becomes the best."""


@runtime_checkable
class SourceLanguage(Protocol):
    """Reduces the programs of a language. The core runs them, and keeps, resumes and confirms the results.

    Before `reduce` and after it, the core tries the best without the user's data and variables.
    """

    def syntax_error(self, project: Project) -> str | None:
        """`FILE:LINE: what is wrong`. It is not asked of a program that has just failed in the compiler."""

    def reduce(self, lab: SourceLab) -> None:
        """Run the passes to their end. The best may be one that an earlier run left."""

    def presentations(self, lab: SourceLab, project: Project) -> Iterator[Project]:
        """The project tidied and with its header, the best form first. Run nothing through `lab` here.

        The first form that fails the same way in a fresh process is the result, or else the project itself.
        """


@dataclass(frozen=True, kw_only=True)
class PythonHints:
    """What the reducer of Python programs should know about a framework. All of it is optional."""

    preload: tuple[str, ...] = ()
    """Modules that a worker imports before it forks. None of them may start a thread that a fork needs."""
    probe: Path | None = None
    """A script that runs beside each candidate. `crashkit/probe/source/mocks.py` says what it may define."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """What people call the modules that mocks and `compiled_calls` need, such as `np` for `numpy`."""
    compiled_calls: Mapping[str, str] = field(default_factory=dict)
    """Expressions that compile `FUNCTION` and call it with `*ARGUMENTS`. A module is written `MODULE("a.b")`.

    Each is tried only on a program in which the pattern that it maps to is found.
    """
    plainer: Mapping[str, str] = field(default_factory=dict)
    """Strings that a reproducer is better off without, and what to try in their place."""
    shortcuts: Mapping[str, str] = field(default_factory=dict)
    """Variables that make a test cheaper. They are used only if the original still fails the same way."""
    last_words: str | None = None
    """As in `Experiment`."""
    is_run_awaited: bool = False
    """Whether compiled code has ended when its call returns, so that a candidate is past a failure in it."""


@runtime_checkable
class SourceHints(Protocol):
    def python_hints(self, crash: Crash) -> PythonHints: ...

    def has_drifted(self, original: str, candidate: str) -> bool:
        """Given the modules that two programs failed on in the same words, is the second another bug?"""
