"""Which variable each name in a program stands for."""

from __future__ import annotations

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from crashkit.reduce.source.python.tree import Comprehension, Function, children

_ALWAYS_THERE = frozenset((*dir(builtins), "__file__", "__class__", "__path__", "__builtins__"))


@dataclass(eq=False)
class Scope:
    node: ast.AST
    parent: Scope | None
    names: set[str] = field(default_factory=set)
    outer: dict[str, bool] = field(default_factory=dict)
    """The names declared `nonlocal` or, if true, `global`."""

    def outwards(self) -> Iterator[Scope]:
        """Those in which a name is looked for. The last is the module's."""
        scope: Scope | None = self
        while scope is not None:
            if scope is self or not isinstance(scope.node, ast.ClassDef):
                yield scope
            scope = scope.parent


class Symbol(NamedTuple):
    scope: Scope
    name: str

    @property
    def is_global(self) -> bool:
        return self.scope.parent is None


class Scopes:
    def __init__(self, modules: Iterable[ast.Module]) -> None:
        self.bindings: dict[Symbol, list[ast.AST]] = defaultdict(list)
        """Names that are stored, parameters, definitions, and the aliases of imports."""
        self.uses: dict[Symbol, list[ast.Name]] = defaultdict(list)
        self._symbols: dict[int, Symbol] = {}
        self._own: dict[int, Scope] = {}
        self._around: dict[int, Scope] = {}
        self._found: list[tuple[ast.AST, str, Scope, bool]] = []
        for module in modules:
            self._all(module.body, self._open(module, None))
        for node, name, scope, is_binding in self._found:
            symbol = self._symbols[id(node)] = self.lookup(name, scope)
            self._around[id(node)] = scope
            if is_binding:
                self.bindings[symbol].append(node)
            elif isinstance(node, ast.Name):
                self.uses[symbol].append(node)
        self.unbound = {each.name for each in self.uses if each not in self.bindings} - _ALWAYS_THERE
        self.names = {name for _, name, _, _ in self._found}

    def of(self, node: ast.AST) -> Symbol:
        """For a name, or anything else that binds one."""
        return self._symbols[id(node)]

    def own(self, node: ast.AST) -> Scope:
        """The scope that a module, function or class opens."""
        return self._own[id(node)]

    def around(self, node: ast.AST) -> Scope:
        return self._around[id(node)]

    def bound(self, symbol: Symbol) -> list[ast.AST]:
        return self.bindings.get(symbol, [])

    def used(self, symbol: Symbol) -> list[ast.Name]:
        return self.uses.get(symbol, [])

    def is_library(self, name: ast.Name) -> bool:
        """Whether it is imported or built in."""
        return all(isinstance(each, ast.alias) for each in self.bound(self.of(name)))

    @staticmethod
    def lookup(name: str, start: Scope) -> Symbol:
        chain = list(start.outwards())
        for scope in chain:
            if scope.outer.get(name):
                break
            if name in scope.names and name not in scope.outer:
                return Symbol(scope, name)
        return Symbol(chain[-1], name)

    def _open(self, node: ast.AST, parent: Scope | None) -> Scope:
        scope = self._own[id(node)] = Scope(node, parent)
        return scope

    def _bind(self, node: ast.AST, name: str, scope: Scope) -> None:
        scope.names.add(name)
        self._found.append((node, name, scope, True))

    def _all(self, nodes: Iterable[ast.AST | None], scope: Scope) -> None:
        for node in filter(None, nodes):
            self._visit(node, scope)

    def _visit(self, node: ast.AST, scope: Scope) -> None:
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Store):
                self._bind(node, node.id, scope)
            else:  # A class sees its own names only once it has bound them.
                is_outer = isinstance(scope.node, ast.ClassDef) and node.id not in scope.names
                self._found.append((node, node.id, (is_outer and scope.parent) or scope, False))
        elif isinstance(node, Function | ast.Lambda):
            self._function(node, scope)
        elif isinstance(node, ast.ClassDef):
            self._all((*node.decorator_list, *node.bases, *node.keywords), scope)
            self._all(node.body, self._open(node, scope))
            self._bind(node, node.name, scope)
        elif isinstance(node, Comprehension):
            first, inner = node.generators[0], self._open(node, scope)
            self._visit(first.iter, scope)
            self._all(
                (first.target, *first.ifs, *(each for each in children(node) if each is not first)), inner
            )
        elif isinstance(node, ast.NamedExpr):
            self._visit(node.value, scope)
            self._visit(
                node.target,
                next(each for each in scope.outwards() if not isinstance(each.node, Comprehension)),
            )
        elif isinstance(node, ast.Assign):
            self._all((node.value, *node.targets), scope)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            scope.outer.update(dict.fromkeys(node.names, isinstance(node, ast.Global)))
        elif isinstance(node, ast.alias):
            self._bind(node, node.asname or node.name.partition(".")[0], scope)
        else:
            if isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
                self._bind(node, node.name, scope)
            self._all(children(node), scope)

    def _function(self, node: Function | ast.Lambda, scope: Scope) -> None:
        inner, given = self._open(node, scope), parameters(node)
        self._all((*node.args.defaults, *node.args.kw_defaults, *(each.annotation for each in given)), scope)
        for each in given:
            self._bind(each, each.arg, inner)
        if isinstance(node, ast.Lambda):
            self._visit(node.body, inner)
        else:
            self._all((*node.decorator_list, node.returns), scope)
            self._bind(node, node.name, scope)
            self._all(node.body, inner)


def parameters(function: Function | ast.Lambda) -> list[ast.arg]:
    given = function.args
    return [*given.posonlyargs, *given.args, *given.kwonlyargs, *filter(None, (given.vararg, given.kwarg))]


def unused_name(wanted: str, taken: Iterable[str]) -> str:
    names = set(taken)
    return next(
        each for each in (wanted, *(f"{wanted}_{n}" for n in range(2, len(names) + 3))) if each not in names
    )
