"""Takes statements away, and the loops and branches around them."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterator, Sequence

from crashkit.reduce.engine import in_chunks, one_by_one
from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.meanings import Meanings
from crashkit.reduce.source.python.passes import ScriptProblem
from crashkit.reduce.source.python.places import stem_of
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.sweep import Uses
from crashkit.reduce.source.python.tree import (
    Definition,
    Function,
    annotate,
    assignment,
    blocks,
    changed,
    expression,
    holds_failure,
    load,
    note,
    walk,
)

Edit = Callable[[], Script | None]


def without(script: Script, nodes: Sequence[ast.AST], **options: bool) -> Script | None:
    return script.edited(dict.fromkeys(map(id, nodes), ()), **options)


def drop_files(problem: ScriptProblem) -> None:
    """Those that no import names. A test must tell, since a program can also load them by other means."""

    def unnamed(script: Script) -> list[str]:
        forest, meanings = script.forest, Meanings(script)
        imports = forest.all(ast.Import | ast.ImportFrom)
        stems = {stem for each in imports for stem in meanings.loaded_by(each, forest.file(each))}
        others = (name for name in forest.trees if name != script.entry)
        return [
            name for name in others if not any(f"{each}/".startswith(f"{stem_of(name)}/") for each in stems)
        ]

    def dropped(script: Script, names: Sequence[str]) -> Script:
        return script.with_forest(
            Forest({name: tree for name, tree in script.forest.trees.items() if name not in names})
        )

    in_chunks(problem, unnamed, dropped)


def docstrings(script: Script) -> list[ast.Expr]:
    return [each for each in script.forest.all(ast.Expr) if isinstance(each.value, ast.Constant)]


def drop_annotations(problem: ScriptProblem) -> None:
    """Those of a class's fields stay. A compiler may read those of parameters."""

    def annotated(script: Script) -> list[ast.AST]:
        forest = script.forest
        variables = [
            each for each in forest.all(ast.AnnAssign) if not isinstance(forest.parent(each), ast.ClassDef)
        ]
        hints = [each.annotation for each in forest.all(ast.arg)] + [
            each.returns for each in forest.all(Function)
        ]
        return [*variables, *filter(None, hints)]

    def bare(script: Script, nodes: Sequence[ast.AST]) -> Script | None:
        changes: dict[int, list[ast.AST]] = {id(each): [] for each in nodes}
        for each in nodes:
            if isinstance(each, ast.AnnAssign) and each.value:
                changes[id(each)] = [annotate(assignment(each.target, each.value), **vars(note(each)))]
        return script.edited(changes, sweeps=False)

    in_chunks(problem, annotated, bare)


def drop_unreached(problem: ScriptProblem) -> None:
    def unreached(script: Script) -> list[ast.stmt]:
        forest = script.forest
        found = [
            each
            for each in forest.all(ast.stmt)
            if note(each).ran is False and not isinstance(each, ast.Pass)
        ]
        outermost = [each for each in found if note(forest.parent(each)).ran is not False]
        return [each for each in outermost if not _is_last_yield(script, each)]

    in_chunks(problem, unreached, functools.partial(without, sweeps=False, is_checked=False))


def _is_last_yield(script: Script, statement: ast.stmt) -> bool:
    """A function that has run must stay a generator."""
    function = next((each for each in script.forest.ancestors(statement) if isinstance(each, Function)), None)
    if function is None or not note(function.body[0]).ran or not _yields(statement):
        return False
    return not any(note(script.forest.statement(each)).ran for each in _yields(function))


def _yields(node: ast.AST) -> list[ast.AST]:
    return [each for each in walk(node, into_functions=False) if isinstance(each, ast.Yield | ast.YieldFrom)]


def settle_branches(problem: ScriptProblem) -> None:
    """Put the branch that was always taken in the place of the choice."""

    def settled(script: Script) -> list[tuple[ast.AST, Sequence[ast.AST]]]:
        pairs = ((each, _always_taken(each)) for each in script.forest.all(ast.If | ast.Try | ast.IfExp))
        return [(node, taken) for node, taken in pairs if taken is not None]

    in_chunks(
        problem, settled, lambda script, pairs: script.edited({id(node): taken for node, taken in pairs})
    )


def _always_taken(node: ast.AST) -> Sequence[ast.AST] | None:
    if isinstance(node, ast.IfExp):
        branches = [each for each in (node.body, node.orelse) if note(each).value]
        is_known = not any(
            isinstance(each, ast.Constant | ast.Lambda | ast.Attribute | ast.Name)
            for each in (node.body, node.orelse)
        )
        return branches if is_known and len(branches) == 1 else None
    if not note(node).ran or note(node).is_failing:
        return None
    if isinstance(node, ast.Try):
        has_caught = any(note(each.body[0]).ran for each in node.handlers)
        return None if has_caught else [*node.body, *node.orelse, *node.finalbody]
    assert isinstance(node, ast.If)
    if not note(node.body[0]).ran:
        return node.orelse
    is_check = isinstance(node.body[-1], ast.Raise)
    return None if note(node).was_skipped or is_check else node.body


def drop_unused(problem: ScriptProblem) -> None:
    in_chunks(problem, lambda script: [each for each in script.pinned if not holds_failure(each)], without)


def drop_statements(problem: ScriptProblem) -> None:
    in_chunks(problem, _droppable, without)


def drop_top_statements(problem: ScriptProblem) -> None:
    def at_top(script: Script) -> list[ast.stmt]:
        return [each for each in _droppable(script) if isinstance(script.forest.parent(each), ast.Module)]

    in_chunks(problem, at_top, without)


def _droppable(script: Script) -> list[ast.stmt]:
    """Not the only definition of what is used, which goes with its last use."""
    forest, uses, pinned = script.forest, Uses(script.forest), set(map(id, script.pinned))

    def is_needed(statement: ast.stmt) -> bool:
        if id(statement) in pinned:
            return False
        if isinstance(statement, ast.Import) and is_spelt_out(script, statement):
            return True
        symbols = [each for each in uses.defined[id(statement)] if not isinstance(each, str)]
        if getattr(statement, "module", None) == "__future__":
            return False
        only = [forest.scopes.bound(each) for each in symbols if len(forest.scopes.bound(each)) == 1]
        is_only = any(forest.statement(node) is statement for (node,) in only)
        return is_only and (isinstance(statement, Definition) or not any(blocks(statement)))

    found = (
        each
        for each in uses.statements
        if not isinstance(each, ast.Pass | ast.Return) and not is_needed(each)
    )
    return [each for each in found if isinstance(each, Definition) or not holds_failure(each)]


def is_spelt_out(script: Script, statement: ast.Import) -> bool:
    """Whether `import a.b` is there for some `a.b.c`. A fork may have it either way, so no test would miss it."""
    last = statement.names[0].name.split(".")[1:][-1:]
    return any([each.attr] == last for each in script.forest.all(ast.Attribute))


def drop_decorators(problem: ScriptProblem) -> None:
    in_chunks(
        problem,
        lambda script: [each for node in script.forest.all(Definition) for each in node.decorator_list],
        without,
    )


def hoist_bodies(problem: ScriptProblem) -> None:
    def edits(script: Script) -> Iterator[Edit]:
        for node in script.forest.all(ast.For | ast.While | ast.If | ast.With | ast.Try | ast.Match):
            for body in _bodies(node):
                yield functools.partial(script.edited, {id(node): body})

    one_by_one(problem, edits)


def _bodies(node: ast.stmt) -> Iterator[list[ast.stmt]]:
    if not isinstance(node, ast.For | ast.While):
        yield from (each for each in blocks(node) if note(each[0]).ran is not False)
        return
    body = [each for each in node.body if not _leaves_loop(each)]
    if isinstance(node, ast.While):
        yield body
        return
    names = [each for each in walk(node.target) if isinstance(each, ast.Name)]
    for values in ([note(each).value for each in names], [note(each).first for each in names]):
        pairs = zip(names, values, strict=True)
        yield [
            *(
                assignment(name.id, expression(value.mocks[0]))
                for name, value in pairs
                if value and value.mocks
            ),
            *body,
        ]
    first = ast.Call(load("next"), [ast.Call(load("iter"), [node.iter], [])], [])
    if not all((value := note(each).value) and value.mocks for each in names):
        yield [assignment(node.target, first), *body]


def _leaves_loop(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.For | ast.While | Definition):
        return False
    inner = (each for block in blocks(statement) for each in block)
    return isinstance(statement, ast.Break | ast.Continue) or (
        not holds_failure(statement) and any(map(_leaves_loop, inner))
    )


def return_early(problem: ScriptProblem) -> None:
    """End a function with one of its variables, the earliest that will do."""

    def edits(script: Script) -> Iterator[Edit]:
        for function in script.forest.all(ast.FunctionDef):
            for index, statement in enumerate(function.body[:-1]):
                value = note(statement.value).value if isinstance(statement, ast.Assign) else None
                if value and value.is_traced and not any(map(holds_failure, function.body[index + 1 :])):
                    assert isinstance(statement, ast.Assign)
                    body = [*function.body[:index], ast.Return(statement.value)]
                    yield functools.partial(script.edited, {id(function): changed(function, body=body)})

    one_by_one(problem, edits)


def drop_targets(problem: ScriptProblem) -> None:
    """`result = failing()` becomes `failing()` once nothing reads the result."""

    def edits(script: Script) -> Iterator[Edit]:
        scopes = script.forest.scopes
        for statement in script.forest.all(ast.Assign):
            names = [
                each for target in statement.targets for each in walk(target) if isinstance(each, ast.Name)
            ]
            if not any(scopes.used(scopes.of(each)) for each in names) or note(statement).is_failing:
                bare = annotate(ast.Expr(statement.value), is_failing=note(statement).is_failing)
                yield functools.partial(script.edited, {id(statement): bare})

    one_by_one(problem, edits)
