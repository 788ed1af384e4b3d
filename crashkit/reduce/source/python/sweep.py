"""Finds the statements that nothing needs, so that an edit takes with it all that only it had used.

A statement defines variables or attributes, or else it is a root. Order is ignored: a use keeps every definition.
"""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator

from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.scopes import Symbol
from crashkit.reduce.source.python.tree import Definition, annotate, base_of, blocks, note

Key = Symbol | str
"""A variable, or the name of an attribute of anything."""

_FILLING = frozenset(("append", "extend", "insert", "add", "update", "setdefault"))
_PINNING_ROUNDS = 3


class Uses:
    """What each statement defines and uses, leaving out the statements inside it."""

    def __init__(self, forest: Forest) -> None:
        self._forest, self._scopes = forest, forest.scopes
        self._has_files = len(forest.trees) > 1
        self.statements = forest.all(ast.stmt)
        self.used: dict[int, set[Key]] = defaultdict(set)
        self.defined: dict[int, set[Key]] = defaultdict(set)
        self.roots: set[int] = set()
        for symbol, names in self._scopes.uses.items():
            is_starred = self._has_files and not self._scopes.bound(symbol)
            for name in names:
                self.used[id(forest.statement(name))].add(symbol.name if is_starred else symbol)
        for symbol, nodes in self._scopes.bindings.items():
            is_attribute = isinstance(symbol.scope.node, ast.ClassDef) or (
                self._has_files and symbol.is_global
            )
            for node in nodes:
                statement = forest.statement(node)
                if not isinstance(node, ast.arg) and not isinstance(symbol.scope.node, ast.expr):
                    self.defined[id(statement)] |= {symbol, symbol.name} if is_attribute else {symbol}
        for attribute in forest.all(ast.Attribute):
            if isinstance(attribute.ctx, ast.Load):
                self.used[id(forest.statement(attribute))].add(attribute.attr)
        for statement in self.statements:
            if self._is_root(statement):
                self.roots.add(id(statement))

    def _is_root(self, statement: ast.stmt) -> bool:
        in_class = isinstance(self._forest.parent(statement), ast.ClassDef)
        if isinstance(statement, ast.ImportFrom):
            self.used[id(statement)] |= {each.name for each in statement.names if self._has_files}
            return statement.module == "__future__" or statement.names[0].name == "*"
        if isinstance(statement, Definition):
            return in_class and statement.name.startswith("__")
        if isinstance(statement, ast.Assign):
            return False in {self._store(statement, each) for each in statement.targets}
        if isinstance(statement, ast.AugAssign | ast.AnnAssign):
            return in_class or not self._store(statement, statement.target)  # It may be a dataclass's field.
        if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
            is_filling = isinstance(call.func, ast.Attribute) and call.func.attr in _FILLING
            return not (is_filling and self._fill(statement, call.func))
        return not (isinstance(statement, ast.Import | ast.Pass) or any(blocks(statement)))

    def _store(self, statement: ast.stmt, target: ast.expr) -> bool:
        """False if the effect may be seen by code that is not the program's."""
        if isinstance(target, ast.Tuple | ast.List):
            return False not in {self._store(statement, each) for each in target.elts}
        if isinstance(target, ast.Attribute) and getattr(target.value, "id", None) == "self":
            self.defined[id(statement)].add(target.attr)
            return True
        return isinstance(target, ast.Name | ast.Starred) or self._fill(statement, target)

    def _fill(self, statement: ast.stmt, target: ast.expr) -> bool:
        base = base_of(target)
        if not isinstance(base, ast.Name):
            return False
        symbol = self._scopes.of(base)
        bound = self._scopes.bound(symbol)
        if not bound or not all(isinstance(each, ast.Name | Definition) for each in bound):
            return False
        self.defined[id(statement)] |= (
            {symbol, symbol.name} if self._has_files and symbol.is_global else {symbol}
        )
        return True


def unneeded(forest: Forest, uses: Uses | None = None) -> list[ast.stmt]:
    """None of them lies in a definition that is itself unneeded."""
    uses = uses or Uses(forest)
    definers: dict[Key, list[ast.stmt]] = defaultdict(list)
    owners: dict[int, ast.AST] = {}
    for statement in uses.statements:
        parent = forest.parent(statement)
        parent = parent if isinstance(parent, ast.stmt | ast.Module) else forest.parent(parent)
        owners[id(statement)] = parent if isinstance(parent, Definition | ast.Module) else owners[id(parent)]
        for key in uses.defined[id(statement)]:
            definers[key].append(statement)
    live = {id(each) for each in forest.trees.values()}
    waiting: dict[int, list[ast.stmt]] = defaultdict(list)
    pending = [
        each
        for each in uses.statements
        if id(each) in uses.roots or note(each).is_failing or note(each).is_pinned
    ]
    while pending:
        statement = pending.pop()
        if id(statement) in live:
            continue
        if id(owner := owners[id(statement)]) not in live:
            waiting[id(owner)].append(statement)
            continue
        live.add(id(statement))
        pending += waiting.pop(id(statement), ())
        if not isinstance(forest.parent(statement), ast.Module):
            pending.append(forest.statement(forest.parent(statement)))
        for key in uses.used[id(statement)]:
            pending += definers.pop(key, ())
    dead = (each for each in uses.statements if id(each) not in live and id(owners[id(each)]) in live)
    return [each for each in dead if not _is_placeholder(forest, each)]


def pin(forest: Forest) -> None:
    """Mark what is unneeded already, so that no edit elsewhere takes it away untested."""
    uses = Uses(forest)
    for round_ in range(_PINNING_ROUNDS + 1):
        if not (dead := unneeded(forest, uses)):
            return
        used = {id(each): _used_within(uses, each) for each in dead}
        users = Counter(key for keys in used.values() for key in keys)
        last = [
            each
            for each in dead
            if (isinstance(each, Definition) or not any(blocks(each)))
            and (
                _is_filling(uses, each)
                or all(users[key] == (key in used[id(each)]) for key in uses.defined[id(each)])
            )
        ]
        for each in last if last and round_ < _PINNING_ROUNDS else dead:
            annotate(each, is_pinned=True)


def _is_filling(uses: Uses, statement: ast.stmt) -> bool:
    is_named = isinstance(statement, Definition | ast.ImportFrom)
    return not is_named and bool(uses.defined[id(statement)] & uses.used[id(statement)])


def _used_within(uses: Uses, statement: ast.stmt) -> set[Key]:
    return {key for each in statements_in(statement) for key in uses.used[id(each)]}


def statements_in(statement: ast.stmt) -> Iterator[ast.stmt]:
    yield statement
    yield from (inner for block in blocks(statement) for each in block for inner in statements_in(each))


def _is_placeholder(forest: Forest, statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Pass) and getattr(forest.parent(statement), "body", None) == [statement]
