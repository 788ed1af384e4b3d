"""What the user's source says at a line."""

from __future__ import annotations

import ast
import functools
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

from crashkit.abilities.trials import Sources
from crashkit.crash import Location

_MAX_VALUE = 60
_STORING = ("append", "appendleft", "extend", "insert", "add", "update", "setdefault", "put", "__setattr__")
_IMPURE = re.compile(r"(?:(?:np|numpy)\.random|time|rng)\.")

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def line_at(at: Location | None, sources: Sources) -> str | None:
    text = sources.read(at.file) if at else None
    if at is None or text is None or not at.line or at.line < 1:
        return None
    return next((line.strip() for line in text.split("\n")[at.line - 1 : at.line]), None)


def nodes_at(at: Location | None, sources: Sources) -> list[ast.stmt | ast.expr]:
    """Those that span the line, the outermost first."""
    if at is None or not at.line:
        return []
    nodes = ast.walk(_parsed(sources.read(at.file)))
    return [each for each in nodes if isinstance(each, ast.stmt | ast.expr) and _spans(each, at.line)]


def statement_at(at: Location | None, sources: Sources) -> ast.stmt | None:
    """The innermost one."""
    return next((each for each in reversed(nodes_at(at, sources)) if isinstance(each, ast.stmt)), None)


def state_read_in(defined: Location | None, sources: Sources) -> Location | None:
    """The first line of a function that reads a clock, a random generator, or a name that is set more than once."""
    if defined is None:
        return None
    nodes = list(ast.walk(_parsed(sources.read(defined.file))))
    functions = [each for each in nodes if isinstance(each, _Function) and each.lineno >= (defined.line or 0)]
    if not functions:
        return None
    function = min(functions, key=lambda each: each.lineno)
    places = [each for each in nodes if isinstance(each, ast.Name | ast.Attribute | ast.Subscript)]
    stores = Counter(ast.unparse(each) for each in places if isinstance(each.ctx, ast.Store))
    own = {each.arg for each in ast.walk(function) if isinstance(each, ast.arg)}
    own |= {
        each.id
        for each in ast.walk(function)
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    }
    own -= {
        name
        for each in ast.walk(function)
        if isinstance(each, ast.Global | ast.Nonlocal)
        for name in each.names
    }
    lines = [
        each.lineno
        for each in ast.walk(function)
        if isinstance(each, ast.Name | ast.Attribute | ast.Subscript)
        and (text := ast.unparse(each)) not in own
        and (stores[text] > isinstance(each, ast.Name) or _IMPURE.match(text))
    ]
    return Location(defined.file, min(lines), defined.function) if lines else None


def value_at(at: Location | None, sources: Sources) -> str | None:
    """An expression for what the line tests, stores or computes."""
    value: ast.expr | None
    match statement_at(at, sources):
        case ast.If(test=value) | ast.While(test=value) | ast.Assert(test=value):
            pass
        case ast.Assign(targets=[ast.Name() as value]) | ast.AugAssign(target=value):
            pass
        case ast.Assign(value=value) | ast.Return(value=value):
            pass
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name), args=[*_, value])) if name in _STORING:
            pass
        case _:
            return None
    try:
        text = ast.unparse(value) if value else ""
    except RecursionError:
        return None
    return text if 0 < len(text) <= _MAX_VALUE else None


def escape_of(made: Sequence[Location], names: Sequence[str], sources: Sources) -> Location | None:
    """The statement that stored a traced value, given the stack that `made` it and the `names` that lead to it.

    A store under the last of those names counts most, then one in a function of the stack that takes its
    value from the stack's line. Without either, there is no telling.
    """
    best: tuple[tuple[int, ...], Location] | None = None
    for file in dict.fromkeys(each.file for each in made):
        for function in ast.walk(_parsed(sources.read(file))):
            if not isinstance(function, _Function):
                continue
            own = [
                (depth, each.line)
                for depth, each in enumerate(made)
                if each.file == file and each.line and _spans(function, each.line)
            ]
            for store, target in _stores(function):
                named = max(
                    (index + 1 for index, name in enumerate(names) if name in _words(target)), default=0
                )
                fed = [(depth, line) for depth, line in own if _feeds(function, line, store)]
                if named or fed:
                    depth, line = fed[0] if fed else (len(made), store.lineno)
                    rank = (named, bool(fed), -depth, bool(own), -abs(store.lineno - line))
                    if best is None or rank > best[0]:
                        best = rank, Location(file, store.lineno, getattr(function, "name", "<lambda>"))
    return best[1] if best else None


@functools.lru_cache(maxsize=16)
def _parsed(text: str | None) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text or "")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _spans(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def _own_nodes(function: _Function) -> list[ast.AST]:
    nodes = list(ast.iter_child_nodes(function))
    for node in nodes:
        nodes += () if isinstance(node, _Function) else ast.iter_child_nodes(node)
    return nodes


def _stores(function: _Function) -> Iterator[tuple[ast.stmt | ast.expr, ast.AST]]:
    """What puts a value where it outlives the call, and the place."""
    nodes = _own_nodes(function)
    outer = {name for each in nodes if isinstance(each, ast.Global | ast.Nonlocal) for name in each.names}
    fresh = {
        target.id
        for each in nodes
        if isinstance(each, ast.Assign)
        and isinstance(each.value, ast.List | ast.Dict | ast.ListComp | ast.DictComp)
        for target in each.targets
        if isinstance(target, ast.Name)
    } - outer
    for node in nodes:
        places: list[ast.expr] = []
        match node:
            case ast.Assign(targets=targets):
                places = [part for each in targets for part in getattr(each, "elts", [each])]
            case ast.AugAssign(target=target) | ast.AnnAssign(target=target):
                places = [target]
            case ast.Call(func=ast.Name(id="setattr")):
                yield node, node
            case ast.Call(func=ast.Attribute(attr=name, value=holder) as place) if name in _STORING:
                places = [] if {"at", "jnp", "np", "lax"} & _words(holder) else [place]
        for each in places:
            is_name = isinstance(each, ast.Name)
            if (
                _words(each) & outer
                if is_name
                else getattr(getattr(each, "value", None), "id", "") not in fresh
            ):
                assert isinstance(node, ast.stmt | ast.expr)
                yield node, each


def _feeds(function: _Function, line: int, store: ast.stmt | ast.expr) -> bool:
    """Whether what is computed at the line is what the store takes."""
    carriers: set[str] = set()
    for node in _own_nodes(function):
        if isinstance(node, ast.Assign) and (_spans(node, line) or _is_plain(node.value, carriers)):
            parts = (part for target in node.targets for part in getattr(target, "elts", [target]))
            carriers |= {each.id for each in parts if isinstance(each, ast.Name)}
    return _spans(store, line) or not carriers.isdisjoint(_words(store))


def _is_plain(value: ast.expr, carriers: set[str]) -> bool:
    """Whether it only passes one of them on, alone or in a container."""
    return isinstance(value, ast.Name | ast.Tuple | ast.List | ast.Dict) and not carriers.isdisjoint(
        _words(value)
    )


def _words(node: ast.AST) -> set[str]:
    parts = (getattr(each, field, None) for each in ast.walk(node) for field in ("id", "attr", "value"))
    return {each for each in parts if isinstance(each, str)}
