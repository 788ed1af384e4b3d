"""Keeps the best program on disk, and finds it again for a reduction that goes on."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path, PurePosixPath

import msgspec

from crashkit import trust
from crashkit.abilities.source import Project
from crashkit.analysis.results import ResultFolder
from crashkit.errors import CrashkitError
from crashkit.reduce.source.loading import stays_inside
from crashkit.reduce.source.record import RECORD
from crashkit.reduce.source.runner import write_files

NAME = "reproducer"
"""Of the one file, without its suffix, or of the folder that holds several."""
CHECKPOINT = "checkpoint.json"


class _Checkpoint(msgspec.Struct):
    original: str
    project: str
    seal: str | None


class Keeper:
    def __init__(self, folder: ResultFolder, original: Project) -> None:
        self._folder = folder
        self._original = hashlib.sha256(json.dumps(dict(original.files), sort_keys=True).encode()).hexdigest()
        self._file = folder.path / f"{NAME}{PurePosixPath(original.entry).suffix or '.py'}"
        in_the_way = [each for each in (self._file, folder.path / NAME) if os.path.lexists(each)]
        if in_the_way and folder.read(CHECKPOINT) is None:
            raise CrashkitError(
                f"{in_the_way[0]} is not from a reduction, and would be replaced. Give another -o."
            )

    def named(self, project: Project) -> Project:
        """A lone script gets the name under which it is kept."""
        if len(project.files) != 1:
            return project
        start = os.path.relpath(project.entry, project.cwd)
        arguments = tuple(
            self._file.name if os.path.normpath(each) == start else each for each in project.arguments
        )
        if self._file.name not in arguments:
            return project
        one = project.as_one_file(self._file.name, project.files[project.entry])
        return dataclasses.replace(one, arguments=arguments)

    def save(self, project: Project) -> None:
        """For a rerun, and for whoever stops this one."""
        seal = trust.seal_of_text(project.text)
        self._folder.write(
            CHECKPOINT, json.dumps({"original": self._original, "project": project.text, "seal": seal})
        )
        self._folder.remove(RECORD)
        self.show(self.named(project))

    def show(self, project: Project) -> tuple[Path, list[Path]]:
        """Write the files, in place of any earlier ones. Returns where to run them, and them, the entry first."""
        tree = self._folder.path / NAME
        is_lone = len(project.files) == 1 and project.entry == os.path.normpath(
            f"{project.cwd}/{self._file.name}"
        )
        with tempfile.TemporaryDirectory(prefix=f".{NAME}.", dir=self._folder.path) as scratch:
            if is_lone:
                self._folder.write(self._file.name, project.files[project.entry])
            else:
                write_files(project, Path(scratch, "new"))
            if os.path.lexists(tree):
                shutil.move(tree, Path(scratch, "old"))
            if not is_lone:
                Path(scratch, "new").rename(tree)
                self._folder.remove(self._file.name)
        if is_lone:
            return self._folder.path, [self._file]
        return tree / project.cwd, [tree / name for name in dict.fromkeys((project.entry, *project.files))]

    def earlier(self, *, is_trusted: bool) -> Project | None:
        """The bundle's seal covers no result, so one that was changed since is run only if that is allowed."""
        try:
            kept = msgspec.convert(json.loads(self._folder.read(CHECKPOINT) or ""), _Checkpoint)
            project = msgspec.convert(json.loads(kept.project), Project)
        except (ValueError, RecursionError):
            return None
        is_sealed = kept.seal is not None and kept.seal == trust.seal_of_text(kept.project)
        is_whole = (
            kept.original == self._original and project.entry in project.files and stays_inside(project)
        )
        return project if is_whole and (is_sealed or is_trusted) else None
