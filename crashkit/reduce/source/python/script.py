"""A Python project together with its trees. Passes make candidates with `Script.edited`."""

from __future__ import annotations

import ast
import dataclasses
import functools
import re
import sys
import warnings
from dataclasses import dataclass
from typing import Any

from crashkit.abilities.source import Project
from crashkit.reduce.source.hints import Hints
from crashkit.reduce.source.python import placeholders, sweep
from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.places import Places
from crashkit.reduce.source.python.scopes import Symbol
from crashkit.reduce.source.python.tree import Changes, assignment, changed, note, parse, walk

WIDTH = 110
_LETTERS_PER_WRAPPED_LINE = 45


@dataclass(frozen=True, kw_only=True)
class Script(Project):
    forest: Forest
    hints: Hints

    @classmethod
    def of(cls, project: Project, hints: Hints) -> Script:
        """Without its comments and its layout. Raises `SyntaxError`."""
        trees = {
            name: parse(text)
            for name, text in project.files.items()
            if name.endswith(".py") or name == project.entry
        }
        fields = {each.name: getattr(project, each.name) for each in dataclasses.fields(Project)}
        return cls(**fields, forest=Forest({}), hints=hints).with_forest(_split(Forest(trees)))

    @functools.cached_property
    def size(self) -> tuple[int, ...]:
        """What a maintainer lacks comes first: data and packages. Then what there is to read."""
        nodes = self.forest.nodes
        lengths = [len(line) for text in self.files.values() for line in text.split("\n") if line.strip()]
        lines = sum(1 if each <= WIDTH else 1 + each // _LETTERS_PER_WRAPPED_LINE for each in lengths)
        lines += sum(len(getattr(each.targets[0], "elts", "x")) - 1 for each in self.forest.all(ast.Assign))
        numbers = sum(abs(each.value) for each in self.forest.all(ast.Constant) if type(each.value) is int)
        reads = sum(note(each).reads for each in nodes)
        return len(self.files), reads, len(self.foreign_imports), lines, len(nodes), numbers, sum(lengths)

    @functools.cached_property
    def libraries(self) -> frozenset[str]:
        """The packages that whoever has the framework has."""
        names = (*self.hints.frameworks, *self.hints.preload, *self.hints.aliases)
        return frozenset(name.partition(".")[0] for name in names)

    @functools.cached_property
    def places(self) -> Places:
        return Places(self, self.libraries)

    @functools.cached_property
    def imports(self) -> dict[str, list[ast.alias]]:
        """By package, for those that are neither the program's own nor Python's."""
        found: dict[str, list[ast.alias]] = {}
        for alias in self.forest.all(ast.alias):
            statement = self.forest.parent(alias)
            package = (getattr(statement, "module", None) or alias.name).partition(".")[0]
            is_own = getattr(statement, "level", 0) or self.places.find(package)
            if not is_own and package not in sys.stdlib_module_names:
                found.setdefault(package, []).append(alias)
        return found

    @property
    def foreign_imports(self) -> dict[str, list[ast.alias]]:
        return {name: aliases for name, aliases in self.imports.items() if name not in self.libraries}

    @functools.cached_property
    def foreign_symbols(self) -> set[Symbol]:
        return {self.forest.scopes.of(each) for aliases in self.foreign_imports.values() for each in aliases}

    def is_portable(self, mock: str) -> bool:
        """Whether a mock needs no package that a maintainer may lack."""
        packages = re.findall(rf'{placeholders.MODULE}\("(\w+)', mock)
        return all(
            each in self.libraries
            or each in sys.stdlib_module_names
            or each == "__main__"
            or self.places.find(each)
            for each in packages
        )

    @functools.cached_property
    def pinned(self) -> list[ast.stmt]:
        sweep.pin(self.forest)
        return [each for each in self.forest.all(ast.stmt) if note(each).is_pinned]

    def edited(self, changes: Changes, *, sweeps: bool = True, is_checked: bool = True) -> Script | None:
        """With what the changes leave unneeded gone too. None if that would use a name that nothing defines."""
        if not changes:
            return None
        _ = self.pinned
        return self.completed(self.forest.with_changes(changes), sweeps=sweeps, is_checked=is_checked)

    def completed(self, forest: Forest, *, sweeps: bool = True, is_checked: bool = True) -> Script | None:
        forest = _split(placeholders.resolved(forest, self.places, self.entry, self.hints.aliases))
        if sweeps:
            forest = forest.with_changes(dict.fromkeys(map(id, sweep.unneeded(forest)), ()))
        if is_checked and not forest.scopes.unbound <= self.forest.scopes.unbound:
            return None
        try:
            return self.with_forest(forest)
        except (ValueError, RecursionError):  # Such as a backslash that was put into an f-string.
            return None

    def with_forest(self, forest: Forest, **fields: Any) -> Script:
        others = {name: text for name, text in self.files.items() if name not in self.forest.trees}
        texts = {
            name: self.files[name] if tree is self.forest.trees.get(name) else ast.unparse(tree) + "\n"
            for name, tree in forest.trees.items()
        }
        return dataclasses.replace(self, files={**others, **texts}, forest=forest, **fields)

    def compiles_unlike(self, other: Script) -> bool:
        """Whether the files compile in which it differs from the other. A `break` may have lost its loop."""
        try:
            with warnings.catch_warnings(action="ignore"):
                for name in self.forest.trees:
                    if self.files[name] != other.files.get(name):
                        compile(self.files[name], name, "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            return False
        return True


def _split(forest: Forest) -> Forest:
    """One import or assignment to a statement, so that each can go alone."""
    changes: dict[int, list[ast.stmt]] = {}
    for node in forest.all(ast.Import | ast.ImportFrom | ast.Assign):
        match node:
            case ast.Import(names) | ast.ImportFrom(names=names) if len(names) > 1:
                changes[id(node)] = [changed(node, names=[each]) for each in names]
            case ast.Assign([ast.Name(target)], ast.Name(source)) if target == source:
                changes.update({} if isinstance(forest.parent(node), ast.ClassDef) else {id(node): []})
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                stored = {getattr(each, "id", None) for each in targets}
                used = {each.id for each in walk(node.value) if isinstance(each, ast.Name)}
                if None not in stored and not stored & used and not note(node).is_failing:
                    changes[id(node)] = [assignment(*pair) for pair in zip(targets, values, strict=True)]
    return forest.with_changes(changes)
