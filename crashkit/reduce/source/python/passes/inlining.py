"""Puts variables and functions in the places where they are used."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

from crashkit.reduce.engine import one_by_one
from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.passes import ScriptProblem
from crashkit.reduce.source.python.passes.statements import Edit, is_spelt_out
from crashkit.reduce.source.python.scopes import Symbol, parameters, unused_name
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import (
    Comprehension,
    annotate,
    assignment,
    blocks,
    changed,
    expression,
    fresh,
    holds_failure,
    note,
    rebuilt,
    walk,
)


def inline_variables(problem: ScriptProblem) -> None:
    def edits(script: Script) -> Iterator[Edit]:
        for statement in script.forest.all(ast.Assign):
            if len(statement.targets) == 1 and isinstance(statement.targets[0], ast.Name):
                yield functools.partial(_variable_inlined, script, statement)

    one_by_one(problem, edits)


def _variable_inlined(script: Script, statement: ast.Assign) -> Script | None:
    forest, scopes = script.forest, script.forest.scopes
    symbol = scopes.of(statement.targets[0])
    uses = scopes.used(symbol)
    if len(scopes.bound(symbol)) > 1:  # Then only into the statements that follow, up to the next binding.
        block = next((each for each in blocks(forest.parent(statement)) if statement in each), [statement])
        following, stores = (
            block[block.index(statement) + 1 :],
            [forest.statement(each) for each in scopes.bound(symbol)],
        )
        end = next((index for index, each in enumerate(following) if each in stores), len(following))
        uses = [each for each in uses if forest.statement(each) in following[: end + 1]]
    has_work = any(isinstance(each, ast.Call | ast.Subscript | ast.BinOp) for each in walk(statement.value))
    if not uses or note(statement).is_failing or (len(uses) > 1 and has_work):
        return None
    return script.edited({id(statement): [], **{id(each): fresh(statement.value) for each in uses}})


def inline_functions(problem: ScriptProblem) -> None:
    def edits(script: Script) -> Iterator[Edit]:
        forest = script.forest
        for function in forest.all(ast.FunctionDef | ast.Lambda):
            is_plain = isinstance(function, ast.Lambda) or not function.decorator_list
            if is_plain and not isinstance(forest.parent(function), ast.ClassDef):
                yield functools.partial(_function_inlined, script, function)

    one_by_one(problem, edits)


def _function_inlined(script: Script, function: ast.FunctionDef | ast.Lambda) -> Script | None:
    forest, scopes = script.forest, script.forest.scopes
    uses: list[ast.AST] = (
        [function] if isinstance(function, ast.Lambda) else [*scopes.used(scopes.of(function))]
    )
    body: list[ast.stmt] = [ast.Return(function.body)] if isinstance(function, ast.Lambda) else function.body
    exits = [each for statement in body for each in walk(statement, into_functions=False)]
    exits = [
        each for each in exits if isinstance(each, ast.Return | ast.Yield | ast.YieldFrom | ast.Nonlocal)
    ]
    nested = {
        id(each) for statement in body if isinstance(statement, ast.FunctionDef) for each in walk(statement)
    }
    is_expression = len(body) == 1 and isinstance(body[0], ast.Return)
    if (
        [each for each in exits if id(each) not in nested] not in ([], body[-1:])
        or not uses
        or (len(uses) > 1 and not is_expression)
    ):
        return None
    changes: dict[int, ast.AST | list[ast.stmt]] = {}
    for use in uses:
        call = forest.parent(use)
        if not isinstance(call, ast.Call) or call.func is not use or function in forest.ancestors(call):
            return None
        if (bound := _bound(function, call)) is None or forest.file(call) != forest.file(function):
            return None
        statement = forest.statement(call)
        *steps, last = _expanded(forest, function, body, bound, call)
        result = (last.value if isinstance(last, ast.Return) else None) or ast.Constant(None)
        steps += [] if isinstance(last, ast.Return) else [last]
        between = [*forest.ancestors(call)][: [*forest.ancestors(call)].index(statement)]
        if steps and (
            isinstance(statement, ast.While)
            or any(isinstance(each, ast.Lambda | Comprehension) for each in between)
        ):
            return None
        is_spent = (
            isinstance(statement, ast.Expr) and statement.value is call and not isinstance(last, ast.Return)
        )
        changes[id(call)] = result
        if steps:
            is_failing = note(statement).is_failing and (
                note(last).is_failing or not any(map(holds_failure, steps))
            )
            changes[id(statement)] = steps + [annotate(changed(statement), is_failing=is_failing)] * (
                not is_spent
            )
    return script.edited({**changes, **({} if isinstance(function, ast.Lambda) else {id(function): []})})


def _bound(function: ast.FunctionDef | ast.Lambda, call: ast.Call) -> dict[str, ast.expr] | None:
    given = function.args
    plain = [each.arg for each in (*given.posonlyargs, *given.args)]
    is_spread = any(isinstance(each, ast.Starred) for each in call.args) or any(
        each.arg is None for each in call.keywords
    )
    if is_spread or given.vararg or given.kwarg or len(call.args) > len(plain):
        return None
    bound = dict(zip(reversed(plain), reversed(given.defaults), strict=False))
    bound |= {
        name.arg: value for name, value in zip(given.kwonlyargs, given.kw_defaults, strict=True) if value
    }
    bound |= dict(zip(plain, call.args, strict=False)) | {
        each.arg or "": each.value for each in call.keywords
    }
    return bound if bound.keys() == {each.arg for each in parameters(function)} else None


def _expanded(
    forest: Forest,
    function: ast.FunctionDef | ast.Lambda,
    body: list[ast.stmt],
    bound: dict[str, ast.expr],
    call: ast.Call,
) -> list[ast.stmt]:
    """The body with its arguments, and with other names for the variables that the caller has too."""
    scopes = forest.scopes
    own = scopes.own(function)
    site = next(
        (
            each
            for each in walk(call)
            if isinstance(each, ast.Name) and function not in forest.ancestors(each)
        ),
        None,
    )
    taken = {
        name
        for each in (scopes.around(site) if site else own.parent or own).outwards()
        for name in each.names
    }
    changes: dict[int, ast.AST | list[ast.AST]] = {
        id(each): [] for each in body if isinstance(each, ast.Global)
    }
    prologue: list[ast.stmt] = []
    for name in sorted(own.names - own.outer.keys()):
        symbol, argument = Symbol(own, name), bound.get(name)
        uses, stores = scopes.used(symbol), scopes.bound(symbol)
        is_cheap = isinstance(argument, ast.Name | ast.Constant) or len(uses) <= 1
        if argument is not None and len(stores) == 1 and is_cheap:
            changes.update({id(each): fresh(argument) for each in uses})
            continue
        new = (
            name
            if getattr(argument, "id", None) == name or name not in taken
            else unused_name(name, taken | own.names)
        )
        prologue += [assignment(new, fresh(argument))] if argument is not None else []
        for node in (*uses, *stores) if new != name else ():
            field = (
                "id" if isinstance(node, ast.Name) else "asname" if isinstance(node, ast.alias) else "name"
            )
            changes[id(node)] = changed(node, **{field: new})
    return [*prologue, *(fresh(rebuilt(ast.Module(body, []), changes)).body or [ast.Pass()])]


def inline_imports(problem: ScriptProblem) -> None:
    """`from a import b` for one use of `b` is a line too many beside `import a`, and `import a.b` may say too much."""

    def edits(script: Script) -> Iterator[Edit]:
        forest = script.forest
        whole = {alias.name for each in forest.all(ast.Import) for alias in each.names}
        for plain in forest.all(ast.Import):
            package = plain.names[0].name.partition(".")[0]
            if not plain.names[0].asname and not is_spelt_out(script, plain):
                yield functools.partial(script.edited, {id(plain): ast.Import([ast.alias(package)])})
        for statement in forest.all(ast.ImportFrom):
            uses = forest.scopes.used(forest.scopes.of(alias := statement.names[0]))
            if len(uses) == 1 and statement.module in whole & script.libraries:
                name = expression(f'MODULE("{statement.module}").{alias.name}')
                yield functools.partial(script.edited, {id(statement): [], id(uses[0]): name})

    one_by_one(problem, edits)
