"""The trees of a program's files, with the indexes that passes need. Each is built when first asked for."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Any, overload

from crashkit.reduce.source.python.scopes import Scopes
from crashkit.reduce.source.python.tree import Changes, N, children, rebuilt


class Forest:
    def __init__(self, trees: Mapping[str, ast.Module]) -> None:
        self.trees = trees
        self.nodes: list[ast.AST] = []
        """Each before its children."""
        self._parents: dict[int, ast.AST] = {}
        pending: list[ast.AST] = list(reversed(list(trees.values())))
        while pending:
            self.nodes.append(node := pending.pop())
            for child in reversed(list(children(node))):
                self._parents[id(child)] = node
                pending.append(child)

    @functools.cached_property
    def scopes(self) -> Scopes:
        return Scopes(self.trees.values())

    @overload
    def all(self, kind: type[N]) -> list[N]: ...
    @overload
    def all(self, kind: UnionType) -> list[Any]: ...
    def all(self, kind: Any) -> list[Any]:
        return [each for each in self.nodes if isinstance(each, kind)]

    def parent(self, node: ast.AST) -> ast.AST:
        return self._parents[id(node)]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nearest first. The last is the module."""
        while id(node) in self._parents:
            yield (node := self._parents[id(node)])

    def statement(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self._parents[id(node)]
        return node

    def top(self, node: ast.AST) -> ast.AST:
        """The statement of a module that holds the node."""
        return [node, *self.ancestors(node)][-2]

    def file(self, node: ast.AST) -> str:
        module = [node, *self.ancestors(node)][-1]
        return next(name for name, tree in self.trees.items() if tree is module)

    def with_changes(self, changes: Changes) -> Forest:
        if not changes:
            return self
        touched: set[int] = set()
        for key in changes:
            while key not in touched:
                touched.add(key)
                key = id(self._parents[key]) if key in self._parents else key
        untouched = self._parents.keys() - touched
        return Forest(
            {
                name: rebuilt(tree, changes, untouched) if id(tree) in touched else tree
                for name, tree in self.trees.items()
            }
        )
