"""Makes one file of a program, with each of its own modules in the place of the first import of it."""

from __future__ import annotations

import ast
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence

from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.meanings import FILE, Meaning, Meanings
from crashkit.reduce.source.python.places import stem_of
from crashkit.reduce.source.python.scopes import Symbol, unused_name
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import (
    Definition,
    Function,
    assignment,
    base_of,
    changed,
    expression,
    note,
    walk,
)


class _UnmergeableError(Exception):
    pass


def merged(script: Script, before: Sequence[str] = ()) -> ast.Module | None:
    """`before` are files that run ahead of the entry without being imported by it."""
    try:
        return _Merger(script).module(before)
    except _UnmergeableError:
        return None


class _Merger:
    def __init__(self, script: Script) -> None:
        self._script, self._forest, self._scopes = script, script.forest, script.forest.scopes
        self._meanings = Meanings(script)
        self._order: list[ast.stmt] = []
        self._files: list[str] = []
        self._changes: dict[int, ast.AST | Sequence[ast.AST]] = {}
        self._references: list[tuple[ast.Name, Symbol]] = []
        """New names, to be spelt once it is known what clashes."""
        self._assigned: list[tuple[Function, ast.Name]] = []
        """`module.setting = 1` in a function becomes an assignment to a global."""
        self._shadows: dict[object, set[str]] = defaultdict(set)

    def module(self, before: Sequence[str]) -> ast.Module:
        for file in before:
            self._run_module(stem_of(file))
        if "-m" in self._script.arguments[:3]:
            self._run_module(posixpath.dirname(self._script.entry))
        self._run_file(self._script.entry)
        nodes = [each for statement in self._order for each in walk(statement)]
        for node in nodes:
            self._rewrite(node)
        self._spell(nodes)
        body: list[ast.stmt] = []
        imported = set()
        for statement in Forest({"": ast.Module(self._order, [])}).with_changes(self._changes).trees[""].body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                if ast.dump(statement) in imported:
                    continue
                imported.add(ast.dump(statement))
            body.insert(0 if getattr(statement, "module", None) == "__future__" else len(body), statement)
        return ast.Module(body, [])

    def _run_module(self, stem: str) -> None:
        if parent := posixpath.dirname(stem):
            self._run_module(parent)
        if file := self._script.places.files.get(stem):
            self._run_file(file)

    def _run_file(self, file: str) -> None:
        if file in self._files:
            return
        self._files.append(file)
        postponed: list[str] = []  # What functions import may import this module in turn.
        for statement in self._forest.trees[file].body:
            postponed += [stem for node in walk(statement) for stem in self._meanings.loaded_by(node, file)]
            if isinstance(statement, ast.Import | ast.ImportFrom):
                for stem in self._meanings.loaded_by(statement, file):
                    self._run_module(stem)
            elif not isinstance(statement, Definition):
                while postponed:
                    self._run_module(postponed.pop(0))
            self._order.append(statement)
        for stem in postponed:
            self._run_module(stem)

    def _rewrite(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom) and any(
            self._meanings.loaded_by(node, self._forest.file(node))
        ):
            (alias,) = node.names
            self._changes[id(node)] = []
            symbol = self._scopes.of(alias)
            if alias.name != "*" and self._meanings.of(symbol) == symbol:  # It is assigned to as well.
                target = self._name(symbol, alias, ast.Store())
                self._changes[id(node)] = assignment(
                    target, self._spelt(self._meanings.imported(alias), alias)
                )
        elif (
            isinstance(node, ast.Name)
            and node.id in ("__name__", "__file__")
            and isinstance(node.ctx, ast.Load)
        ):
            script, file = self._script, self._forest.file(node)
            if node.id == "__name__" and file != script.entry:
                self._changes[id(node)] = ast.Constant(script.places.name_of(file))
            elif node.id == "__file__" and (posixpath.dirname(file) or ".") != script.cwd:
                self._changes[id(node)] = ast.Constant(f"./{posixpath.relpath(file, script.cwd)}")
        elif isinstance(node, ast.Delete) and any(map(self._is_imported, node.targets)):
            kept = [
                each for each in node.targets if not self._is_imported(each)
            ]  # Other modules share it now.
            self._changes[id(node)] = [ast.Delete(kept)] * bool(kept)
        elif isinstance(node, ast.Name) and node.id != FILE:
            self._follow(node, self._meanings.of(self._scopes.of(node)), node)
        elif isinstance(node, ast.Call) and (stem := self._meanings.given_by(node)):
            self._follow(node, stem, base_of(node.func))

    def _is_imported(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and self._scopes.is_library(node)

    def _follow(self, node: ast.expr, meaning: Meaning | None, site: ast.AST) -> None:
        """Through `package.module.name`, as far as it leads through modules."""
        while isinstance(meaning, str) and isinstance(parent := self._forest.parent(node), ast.Attribute):
            node, meaning = parent, self._meanings.member(meaning, parent.attr)
        if meaning is None and note(self._forest.statement(node)).ran is False:
            self._changes[id(node)] = ast.Constant(None)
        elif isinstance(meaning, Symbol):
            if meaning.is_global:
                context = getattr(node, "ctx", ast.Load())
                name = self._changes[id(node)] = self._name(meaning, site, context)
                vars(name)["note"] = note(node)
                owners = (each for each in self._forest.ancestors(node) if isinstance(each, Function))
                if node is not site and isinstance(context, ast.Store) and (owner := next(owners, None)):
                    self._assigned.append((owner, name))
        else:
            self._changes[id(node)] = self._spelt(meaning, site)

    def _spelt(self, meaning: Meaning | None, site: ast.AST) -> ast.expr:
        """A module that is passed around becomes a namespace of what anything asks of any object."""
        if meaning is None:
            raise _UnmergeableError
        if isinstance(meaning, Symbol):
            return self._name(meaning, site, ast.Load())
        members = {name: self._meanings.member(meaning, name) for name in sorted(self._meanings.asked_for)}
        keywords = [
            ast.keyword(name, self._spelt(each, site))
            for name, each in members.items()
            if isinstance(each, Symbol)
        ]
        return ast.Call(expression('MODULE("types").SimpleNamespace'), [], keywords)

    def _name(self, symbol: Symbol, site: ast.AST, context: ast.expr_context) -> ast.Name:
        name = ast.Name(symbol.name, context)
        if symbol.is_global:
            self._references.append((name, symbol))
            for scope in list(self._scopes.around(site).outwards())[:-1]:
                own = (each for each in scope.names if each not in scope.outer)
                hiding = {
                    each for each in own if self._meanings.of(Symbol(scope, each)) == Symbol(scope, each)
                }
                self._shadows[self._meanings.identity(symbol)] |= hiding
        return name

    def _spell(self, nodes: list[ast.AST]) -> None:
        names = self._names()
        for name, symbol in self._references:
            name.id = names.get(symbol, name.id)
        for node in nodes:
            if isinstance(node, Definition) and names.get(self._scopes.of(node), node.name) != node.name:
                self._changes[id(node)] = changed(node, name=names[self._scopes.of(node)])
            elif (
                isinstance(node, ast.alias)
                and (new := names.get(symbol := self._scopes.of(node), symbol.name)) != symbol.name
            ):
                self._changes[id(node)] = changed(node, asname=new)
            elif isinstance(node, ast.Global):
                scope = self._scopes.own(self._forest.trees[self._forest.file(node)])
                self._changes[id(node)] = ast.Global(
                    [names.get(Symbol(scope, each), each) for each in node.names]
                )
        for function, name in self._assigned:
            current = self._changes.get(id(function), function)
            assert isinstance(current, Function)
            self._changes[id(function)] = changed(current, body=[ast.Global([name.id]), *current.body])

    def _names(self) -> dict[Symbol, str]:
        """Everything keeps its name if it can. Imports have the first pick, and then the entry."""
        scopes, identity = self._scopes, self._meanings.identity
        taken = {symbol.name for _, symbol in self._references if not scopes.bound(symbol)}
        chosen: dict[object, str] = {}
        symbols = list(self._globals())
        for symbol, file in sorted(
            symbols, key=lambda each: (identity(each[0]) == each[0], each[1] != self._script.entry)
        ):
            if identity(symbol) not in chosen:
                name, unfit = symbol.name, taken | self._shadows[identity(symbol)]
                if name in unfit:
                    module = posixpath.basename(stem_of(file)).strip("_")
                    name = unused_name(
                        f"{module if module.isidentifier() else 'own'}_{name}", unfit | scopes.names
                    )
                taken.add(chosen.setdefault(identity(symbol), name))
        return {symbol: chosen[identity(symbol)] for symbol, _ in symbols}

    def _globals(self) -> Iterator[tuple[Symbol, str]]:
        files = {self._scopes.own(self._forest.trees[name]): name for name in self._files}
        for symbol in self._scopes.bindings:
            if symbol.scope in files and symbol.name != "*" and self._meanings.of(symbol) == symbol:
                yield symbol, files[symbol.scope]
