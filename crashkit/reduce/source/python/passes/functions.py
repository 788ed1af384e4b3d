"""Changes functions together with their calls: fewer parameters, inlined bodies, methods without their class."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

from crashkit.reduce.engine import one_by_one
from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.passes import ScriptProblem
from crashkit.reduce.source.python.passes.data import mock
from crashkit.reduce.source.python.passes.statements import Edit
from crashkit.reduce.source.python.scopes import parameters, unused_name
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import (
    Function,
    annotate,
    changed,
    is_traced,
    load,
    mocks_of,
    note,
    rebuilt,
    walk,
)

_MAX_ALIASES = 3


def calls_of(forest: Forest, function: Function | ast.Lambda) -> list[ast.Call] | None:
    """Direct or through wrappers, as in `jit(grad(f))(x)`. None unless every use of the function is such a call."""

    def through(node: ast.AST, depth: int) -> list[ast.Call] | None:
        parent = forest.parent(node)
        if isinstance(parent, ast.Call) and parent.func is node:
            return [parent]
        if isinstance(parent, ast.Call) and parent.args[:1] == [node]:
            return through(parent, depth)
        if isinstance(parent, ast.Attribute) and parent.attr == "lower":
            return through(parent, depth)
        is_alias = (
            isinstance(parent, ast.Assign)
            and isinstance(parent.targets[0], ast.Name)
            and depth < _MAX_ALIASES
        )
        return by_name(parent.targets[0], depth + 1) if isinstance(parent, ast.Assign) and is_alias else None

    def by_name(binding: ast.AST, depth: int) -> list[ast.Call] | None:
        found = [through(each, depth) for each in forest.scopes.used(forest.scopes.of(binding))]
        return None if None in found else [call for each in found for call in each or ()]

    owner = forest.parent(function)
    if isinstance(function, ast.Lambda):
        return through(function, 0)
    if not isinstance(owner, ast.ClassDef):
        return by_name(function, 0)
    if function.name == "__init__":
        return by_name(owner, 0)
    found = [through(each, 0) for each in forest.all(ast.Attribute) if each.attr == function.name]
    return None if None in found else [call for each in found for call in each or ()]


def _without_parameter(
    forest: Forest, function: Function | ast.Lambda, parameter: ast.arg
) -> dict[int, list[ast.AST]]:
    given = function.args
    changes: dict[int, list[ast.AST]] = {id(parameter): []}
    plain = [*given.posonlyargs, *given.args]
    if parameter in given.kwonlyargs:
        kept = [
            pair for pair in zip(given.kwonlyargs, given.kw_defaults, strict=True) if pair[0] is not parameter
        ]
        changes = {
            id(given): [changed(given, kwonlyargs=[a for a, _ in kept], kw_defaults=[b for _, b in kept])]
        }
    elif parameter in plain and (back := len(plain) - plain.index(parameter)) <= len(given.defaults):
        changes[id(given.defaults[-back])] = []
    index = (
        plain.index(parameter) - isinstance(forest.parent(function), ast.ClassDef)
        if parameter in plain
        else None
    )
    for call in calls_of(forest, function) or ():
        changes.update({id(each): [] for each in call.keywords if each.arg == parameter.arg})
        changes.update({id(each): [] for each in call.args[index : index + 1]} if index is not None else {})
    return changes


def drop_parameters(problem: ScriptProblem) -> None:
    def edits(script: Script) -> Iterator[Edit]:
        forest = script.forest
        for function in forest.all(Function | ast.Lambda):
            if calls_of(forest, function):
                for each in parameters(function)[isinstance(forest.parent(function), ast.ClassDef) :]:
                    if not forest.scopes.used(forest.scopes.of(each)):
                        yield functools.partial(script.edited, _without_parameter(forest, function, each))

    one_by_one(problem, edits)


def make_parameters(problem: ScriptProblem) -> None:
    """Pass in what a compiled function computed. A constant in its place would be folded, and the bug with it."""

    def edits(script: Script) -> Iterator[Edit]:
        for function in script.forest.all(ast.FunctionDef):
            calls = calls_of(script.forest, function) or []
            is_simple = len(function.args.args) == len(parameters(function)) and not function.args.defaults
            if len(calls) != 1 or not is_simple or len(calls[0].args) != len(function.args.args):
                continue
            if any(map(is_traced, calls[0].args)):
                continue
            nodes = [
                each
                for statement in reversed(function.body)
                for each in walk(statement, into_functions=False)
            ]
            traced = [
                each
                for each in nodes
                if is_traced(each) and mocks_of(each) and not isinstance(each, ast.Name | ast.arg)
            ]
            traced = [
                each for each in traced if not isinstance(script.forest.parent(each), ast.Return | ast.Expr)
            ]
            yield from (functools.partial(_passing, script, function, calls[0], [each]) for each in traced)
            for parameter in function.args.args:
                uses = script.forest.scopes.used(script.forest.scopes.of(parameter))
                parents = (script.forest.parent(each) for each in uses)
                around = [
                    script.forest.parent(each)
                    if isinstance(each, ast.Attribute) and each not in traced
                    else each
                    for each in parents
                ]
                if len(around) > 1 and all(each in traced for each in around):
                    yield functools.partial(_passing, script, function, calls[0], around)

    one_by_one(problem, edits)


def _passing(
    script: Script, function: ast.FunctionDef, call: ast.Call, nodes: list[ast.AST]
) -> Script | None:
    forest, scopes = script.forest, script.forest.scopes
    inside = {id(each) for node in nodes for each in walk(node)}
    pairs = [
        (parameter, argument)
        for parameter, argument in zip(function.args.args, call.args, strict=True)
        if any(id(each) not in inside for each in scopes.used(scopes.of(parameter)))
    ]
    changes: dict[int, ast.AST] = {}
    for node in nodes:
        statement = forest.statement(node)
        outside = {
            each.id
            for each in walk(function)
            if isinstance(each, ast.Name) and id(each) not in inside and isinstance(each.ctx, ast.Load)
        }
        own = [
            each.id
            for each in walk(node)
            if isinstance(each, ast.Name) and is_traced(each) and each.id not in outside
        ]
        target = getattr(statement.targets[0], "id", None) if isinstance(statement, ast.Assign) else None
        taken = {each.arg for each, _ in pairs}
        name = (
            target
            if target and target not in taken
            else unused_name(next(iter(own), "value"), taken | outside)
        )
        pairs.append((ast.arg(name), mock(node)))
        changes[id(node)] = annotate(load(name), value=note(node).value)
    changes[id(function.args)] = changed(function.args, args=[each for each, _ in pairs])
    changes[id(call)] = changed(call, args=[each for _, each in pairs])
    return script.edited(changes)


def lift_methods(problem: ScriptProblem) -> None:
    """Make functions of the methods of a class, if they can do without the object but for mocks of its attributes."""

    def edits(script: Script) -> Iterator[Edit]:
        return (functools.partial(lifted, script, each) for each in script.forest.all(ast.ClassDef))

    one_by_one(problem, edits)


def lifted(script: Script, owner: ast.ClassDef) -> Script | None:
    forest, scopes = script.forest, script.forest.scopes
    methods = [each for each in owner.body if isinstance(each, ast.FunctionDef) and each.args.args]
    methods = [each for each in methods if each.name == "__call__" or not each.name.startswith("__")]
    names = {
        each.name: unused_name(
            each.name.replace("__call__", owner.name.lower()),
            scopes.own(forest.trees[forest.file(owner)]).names,
        )
        for each in methods
    }
    changes: dict[int, ast.AST | list[ast.AST]] = {}
    for node in forest.all(ast.Attribute | ast.Call):
        subject = node.value if isinstance(node, ast.Attribute) else node.func
        value, member = note(subject).value, getattr(node, "attr", "__call__")
        if value is None or value.type.rpartition(".")[2] != owner.name:
            continue
        if member in names:
            changes[id(node if isinstance(node, ast.Attribute) else subject)] = load(names[member])
        elif isinstance(node, ast.Attribute) and mocks_of(node):
            changes[id(node)] = mock(node)
        elif isinstance(node, ast.Attribute) and mocks_of(call := forest.parent(node)):
            changes[id(call)] = mock(call)  # Of an inherited method.
    functions = [
        changed(
            each, name=names[each.name], args=changed(each.args, args=each.args.args[1:]), decorator_list=[]
        )
        for each in methods
    ]
    rest = rebuilt(owner, {id(each): [] for each in methods})
    return script.edited({**changes, id(owner): [*functions, rest]}) if changes and methods else None


def drop_bases(problem: ScriptProblem) -> None:
    def edits(script: Script) -> Iterator[Edit]:
        bases = (
            each for owner in script.forest.all(ast.ClassDef) for each in (*owner.bases, *owner.keywords)
        )
        return (functools.partial(script.edited, {id(each): []}) for each in bases)

    one_by_one(problem, edits)
