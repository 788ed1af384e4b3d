"""Makes a function stand alone.

What it took from its parameters, its object or the function around it becomes a parameter if it holds arrays,
and a literal otherwise.
"""

from __future__ import annotations

import ast

from crashkit.reduce.source.python.scopes import Symbol, parameters, unused_name
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import (
    annotate,
    assignment,
    changed,
    expression,
    holds_failure,
    load,
    mocks_of,
    note,
    rebuilt,
    walk,
)


class NoMockError(Exception):
    pass


class Outline:
    def __init__(self, script: Script, function: ast.FunctionDef) -> None:
        self._script, self._forest, self._function = script, script.forest, function
        self._inputs: dict[str, tuple[str, str]] = {}
        """For the text of each expression that becomes a parameter, its name and its mock."""
        self._prologue: list[ast.stmt] = []
        self._changes: dict[int, ast.AST | list[ast.AST]] = {}
        self._taken = {each.id for each in walk(function) if isinstance(each, ast.Name)}

    def function(self, cut: list[ast.Name], *, keeps_signature: bool) -> tuple[ast.FunctionDef, list[str]]:
        """With the code of its arguments. `cut` are further names to do without. A decorator may need the signature."""
        function, scopes = self._function, self._forest.scopes
        plain = function.args.args
        if keeps_signature and len(plain) == len(parameters(function)) and all(map(mocks_of, plain)):
            self._inputs = {each.arg: (each.arg, mocks_of(each)[0]) for each in plain}
        for parameter in parameters(function):
            symbol = scopes.of(parameter)
            if parameter.arg not in self._inputs and len(scopes.bound(symbol)) > 1:
                self._whole(parameter, parameter.arg)
            elif parameter.arg not in self._inputs:
                self._by_uses(scopes.used(symbol))
        self._by_uses(cut)
        inside = {id(each) for each in walk(function)}
        closed: dict[Symbol, list[ast.Name]] = {}
        for name in (
            each for statement in function.body for each in walk(statement) if isinstance(each, ast.Name)
        ):
            symbol = scopes.of(name)
            if not symbol.is_global and id(symbol.scope.node) not in inside:
                closed.setdefault(symbol, []).append(name)
        for symbol, names in closed.items():
            self._closed_over(symbol, names)
        self._changes.update({id(each): [] for each in function.body if isinstance(each, ast.Nonlocal)})
        body = [*self._prologue, *rebuilt(function, self._changes).body]
        listed = ", ".join(name for name, _ in self._inputs.values())
        arguments = expression(f"lambda {listed}: 0")
        assert isinstance(arguments, ast.Lambda)
        return changed(function, args=arguments.args, body=body, returns=None), [
            code for _, code in self._inputs.values()
        ]

    def _closed_over(self, symbol: Symbol, names: list[ast.Name]) -> None:
        binding, *others = self._forest.scopes.bound(symbol) or [symbol.scope.node]
        statement = self._forest.statement(binding)
        is_sibling = isinstance(binding, ast.FunctionDef) and binding is not self._function
        if isinstance(binding, ast.alias) or (is_sibling and not others and self._stands_alone(statement)):
            self._prologue.append(statement)
        else:
            self._by_uses(names)

    def _stands_alone(self, statement: ast.stmt) -> bool:
        inside = {id(each) for each in walk(statement)}
        symbols = (self._forest.scopes.of(each) for each in walk(statement) if isinstance(each, ast.Name))
        return all(each.is_global or id(each.scope.node) in inside for each in symbols)

    def _whole(self, node: ast.AST, name: str) -> None:
        value = note(node).value
        if value is None or not value.mocks:
            raise NoMockError
        if value.has_arrays:
            self._inputs[name] = (name, value.mocks[0])
        else:
            self._prologue.append(assignment(name, expression(value.mocks[0])))

    def _by_uses(self, names: list[ast.Name]) -> None:
        for name in names:
            node, statement = self._input_around(name), self._forest.statement(name)
            value = note(node).value if node else None
            if node is None or value is None:
                if isinstance(statement, ast.Return) or holds_failure(statement):
                    raise NoMockError
                self._changes[id(statement)] = []
            elif not value.has_arrays:
                self._changes[id(node)] = expression(value.mocks[0])
            else:
                text = ast.unparse(node)
                if text not in self._inputs:
                    self._inputs[text] = (text if node is name else self._name_for(node), value.mocks[0])
                self._changes[id(node)] = annotate(load(self._inputs[text][0]), value=value)

    def _input_around(self, name: ast.Name) -> ast.expr | None:
        """`params["w"]` and not all of `params`, and the result of what cannot be mocked itself."""
        node: ast.AST = name
        while not isinstance(node, ast.stmt):
            parent, value = self._forest.parent(node), note(node).value
            is_part = isinstance(parent, ast.Attribute) or (
                isinstance(parent, ast.Subscript) and isinstance(parent.slice, ast.Constant)
            )
            is_mocked = value is not None and any(map(self._script.is_portable, value.mocks))
            is_least = (value is not None and value.shape) or not (is_part and mocks_of(parent))
            if isinstance(node, ast.expr) and is_mocked and is_least:
                return node
            node = parent
        return None

    def _name_for(self, node: ast.expr) -> str:
        parent = self._forest.parent(node)
        words = [getattr(node, "attr", None), getattr(getattr(node, "slice", None), "value", None)]
        words += [getattr(parent.targets[0], "id", None)] if isinstance(parent, ast.Assign) else []
        wanted = next((each for each in words if isinstance(each, str) and each.isidentifier()), "value")
        self._taken.add(name := unused_name(wanted, self._taken))
        return name
