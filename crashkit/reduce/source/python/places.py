"""Where a program's own modules lie. A module goes by its stem: its path without `.py` or `/__init__.py`."""

from __future__ import annotations

import ast
import posixpath
import sys
from collections.abc import Iterable

from crashkit.abilities.source import Project


def stem_of(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__")


class Places:
    def __init__(self, project: Project, libraries: Iterable[str]) -> None:
        self.files = {stem_of(name): name for name in project.files if name.endswith(".py")}
        self._folders = {
            name[:index] for name in self.files for index, letter in enumerate(name) if letter == "/"
        }
        self._libraries = {*libraries, *sys.stdlib_module_names}
        first = project.cwd if "-m" in project.arguments[:3] else posixpath.dirname(project.entry)
        self._search_path = list(dict.fromkeys((first, *project.search_path, project.cwd)))

    def has(self, stem: str) -> bool:
        return stem in self.files or stem in self._folders

    def find(self, module: str) -> str | None:
        """The stem of a module by its absolute name, if its package is the program's own."""
        package = module.partition(".")[0]
        for folder in self._search_path:
            start = _joined(folder, package)
            if start in self.files or (start in self._folders and package not in self._libraries):
                return _joined(folder, module.replace(".", "/"))
        return None

    def source_of(self, statement: ast.ImportFrom, file: str) -> str | None:
        if not statement.level:
            return self.find(statement.module or "")
        return _joined(file, *[".."] * statement.level, (statement.module or "").replace(".", "/"))

    def name_of(self, file: str) -> str:
        stem = stem_of(file)
        names = [posixpath.relpath(stem, folder or ".").replace("/", ".") for folder in self._search_path]
        return next((name for name in names if not name.startswith(".")), posixpath.basename(stem))


def _joined(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))
