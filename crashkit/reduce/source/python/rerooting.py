"""Starts the program from further in: one function is called directly, on mocks of what it was last given.

The function is made to stand alone. What it took from its parameters, its object or the function around it
becomes a parameter if it is an array, and a literal otherwise.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.scopes import Symbol, parameters, unused_name
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import (
    Definition,
    annotate,
    assignment,
    changed,
    expression,
    fresh,
    holds_failure,
    is_traced,
    load,
    mocks_of,
    note,
    rebuilt,
    walk,
)

PLAIN_CALL = "FUNCTION(*ARGUMENTS)"
_OF_METHODS = ("staticmethod", "classmethod", "property")


class _NoMockError(Exception):
    pass


def rerooted(script: Script, template: str) -> list[Script]:
    """A candidate for each function that the template suits, the smallest first."""
    if len(script.forest.trees) != 1:
        return []
    found = []
    for function in script.forest.all(ast.FunctionDef):
        if not note(function.body[0]).ran:
            continue
        has_tracers = any(map(is_traced, walk(function, into_functions=False)))
        decorators = [each for each in function.decorator_list if ast.unparse(each) not in _OF_METHODS]
        if template == PLAIN_CALL:
            choices = [decorators] * bool(decorators and has_tracers) + [[]] * (
                holds_failure(function) and not has_tracers
            )
        else:
            choices = [[], decorators][: has_tracers * (1 + bool(decorators))]
        for kept in choices:
            try:
                found.append(_started_from(script, function, kept, template))
            except _NoMockError:
                break
    return sorted(filter(None, found), key=lambda each: each.size)


def _started_from(
    script: Script, function: ast.FunctionDef, decorators: list[ast.expr], template: str
) -> Script | None:
    forest = script.forest
    tree = forest.trees[script.entry]
    alone, arguments = _Outline(forest, function).function(keeps_signature=bool(decorators))
    is_nested = forest.parent(function) is not tree
    is_recursive = any(
        function in forest.ancestors(each) for each in forest.scopes.used(forest.scopes.of(function))
    )
    name = function.name
    if name.startswith("__"):
        name = getattr(forest.parent(function), "name", name).lower()
    if is_nested or is_recursive:
        name = unused_name(name, forest.scopes.own(tree).names)
    call = expression(template.replace("FUNCTION", name).replace("*ARGUMENTS", ", ".join(arguments), 1))
    statement = annotate(ast.Expr(call), is_failing=True)
    definition = fresh(changed(alone, name=name, decorator_list=decorators))
    kept = [each for each in _needed_anyway(script) if each is not function or is_recursive]
    # Only what the new call needs is to stay, so nothing is pinned.
    new = Forest({script.entry: fresh(ast.Module([*kept, definition], []))})
    for each in new.all(ast.stmt):
        if note(each).is_pinned and not isinstance(new.parent(each), ast.ClassDef):
            annotate(each, is_pinned=False)
    new.trees[script.entry].body.append(statement)
    return script.completed(Forest(new.trees))


def _needed_anyway(script: Script) -> Iterator[ast.stmt]:
    """Definitions, and the settings of libraries, those made on the way to the failure included."""
    forest = script.forest
    for statement in forest.trees[script.entry].body:
        is_done = isinstance(statement, Definition) or not holds_failure(statement)
        if is_done and (not isinstance(statement, ast.Expr) or _is_setting(forest, statement)):
            yield statement
    for function in forest.all(ast.FunctionDef):
        if holds_failure(function) and not any(map(is_traced, walk(function))):
            yield from (each for each in function.body if _is_setting(forest, each))


def _is_setting(forest: Forest, statement: ast.stmt) -> bool:
    names = [each for each in walk(statement) if isinstance(each, ast.Name)]
    is_simple = isinstance(statement, ast.Expr | ast.Assign) and not note(statement).is_failing
    return is_simple and all(forest.scopes.is_library(each) and each.id != "print" for each in names)


class _Outline:
    def __init__(self, forest: Forest, function: ast.FunctionDef) -> None:
        self._forest, self._function = forest, function
        self._inputs: dict[str, tuple[str, str]] = {}
        """For the text of each expression that becomes a parameter, its name and its mock."""
        self._prologue: list[ast.stmt] = []
        self._changes: dict[int, ast.AST | list[ast.AST]] = {}
        self._taken = {each.id for each in walk(function) if isinstance(each, ast.Name)}

    def function(self, *, keeps_signature: bool) -> tuple[ast.FunctionDef, list[str]]:
        """With the code of its arguments. A decorator may count them, or name them."""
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
            raise _NoMockError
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
                    raise _NoMockError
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
            if (
                isinstance(node, ast.expr)
                and value
                and value.mocks
                and (value.shape or not (is_part and mocks_of(parent)))
            ):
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
