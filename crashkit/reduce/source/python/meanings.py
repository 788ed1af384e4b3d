"""Follows names through the imports between a program's own modules."""

from __future__ import annotations

import ast
import posixpath
from collections.abc import Iterator

from crashkit.reduce.source.python.placeholders import placeholder_in
from crashkit.reduce.source.python.places import stem_of
from crashkit.reduce.source.python.scopes import Symbol
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import expression, mocks_of

FILE = "MODULE_IN_FILE"
"""In generated code, `MODULE_IN_FILE("a/b.py")` is the module of one of the program's files."""

Meaning = Symbol | str
"""A variable, or one of the program's modules by its stem."""


class Meanings:
    def __init__(self, script: Script) -> None:
        self._forest, self._scopes, self._places = script.forest, script.forest.scopes, script.places
        self._known: dict[Symbol, Meaning | None] = {}
        strings = (each.value for each in self._forest.all(ast.Constant) if isinstance(each.value, str))
        self.asked_for = {
            *(each.attr for each in self._forest.all(ast.Attribute)),
            *filter(str.isidentifier, strings),
        }

    def loaded_by(self, node: ast.AST, file: str) -> Iterator[str]:
        """The stems of the program's modules that the node imports."""
        if isinstance(node, ast.Import):
            yield from filter(None, (self._places.find(each.name) for each in node.names))
        elif isinstance(node, ast.ImportFrom) and (stem := self._places.source_of(node, file)):
            yield stem
            inner = (posixpath.normpath(f"{stem}/{each.name}") for each in node.names)
            yield from filter(self._places.has, inner)
        elif stem := self.given_by(node):
            yield stem

    def given_by(self, node: ast.AST) -> str | None:
        """The module that a call imports by a computed name, as a run has shown it."""
        if name := placeholder_in(node, FILE):
            return stem_of(name)
        if isinstance(node, ast.Call) and mocks_of(node) and ast.unparse(node.func).endswith("import_module"):
            module = placeholder_in(expression(mocks_of(node)[0]))
            return self._places.find(module) if module else None
        return None

    def of(self, symbol: Symbol) -> Meaning | None:
        """The symbol itself, unless all that it is comes from the program's other modules."""
        if symbol not in self._known:
            self._known[symbol] = None  # For imports that go in a circle.
            bound = self._scopes.bound(symbol)
            if not bound:
                self._known[symbol] = self._starred(symbol) or symbol
            elif all(isinstance(each, ast.alias) and self._is_own(each) for each in bound):
                self._known[symbol] = self.imported(bound[-1])
            else:
                self._known[symbol] = symbol
        return self._known[symbol]

    def imported(self, alias: ast.AST) -> Meaning | None:
        assert isinstance(alias, ast.alias)
        statement = self._forest.parent(alias)
        if isinstance(statement, ast.ImportFrom):
            return self.member(self._places.source_of(statement, self._forest.file(alias)) or "", alias.name)
        return self._places.find(alias.name if alias.asname else alias.name.partition(".")[0])

    def member(self, stem: str, name: str) -> Meaning | None:
        inner, found = posixpath.normpath(f"{stem}/{name}"), None
        if file := self._places.files.get(stem):
            found = self.of(Symbol(self._scopes.own(self._forest.trees[file]), name))
        if isinstance(found, str) or (found is not None and self._scopes.bound(found)):
            return found
        return inner if self._places.has(inner) else None

    def identity(self, symbol: Symbol) -> object:
        """The same for all the variables of one name that stand for one thing of a library."""
        sources = set()
        for node in self._scopes.bound(symbol):
            if not isinstance(node, ast.alias) or self._is_own(node):
                return symbol
            module = getattr(self._forest.parent(node), "module", None)
            sources.add(f"{module}.{node.name}" if module else node.name if node.asname else symbol.name)
        return (symbol.name, *sources) if len(sources) == 1 else symbol

    def _is_own(self, alias: ast.alias) -> bool:
        return any(self.loaded_by(self._forest.parent(alias), self._forest.file(alias)))

    def _starred(self, symbol: Symbol) -> Meaning | None:
        for alias in reversed(self._scopes.bound(Symbol(symbol.scope, "*"))):
            stem = next(self.loaded_by(self._forest.parent(alias), self._forest.file(alias)), None)
            if (
                stem is not None
                and self._exports(stem, symbol.name)
                and (found := self.member(stem, symbol.name))
            ):
                return found
        return None

    def _exports(self, stem: str, name: str) -> bool:
        file = self._places.files.get(stem)
        for statement in self._forest.trees[file].body if file else ():
            match statement:
                case ast.Assign([ast.Name("__all__")], ast.List(listed) | ast.Tuple(listed)):
                    return any(getattr(each, "value", None) == name for each in listed)
        return not name.startswith("_")
