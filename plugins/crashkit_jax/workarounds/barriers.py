"""Puts `optimization_barrier` between the operations that XLA mishandles together, as the reduced module shows them."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from packaging.version import Version

from crashkit import Kind
from crashkit.abilities.remedies import Case, Change
from crashkit.analysis.workarounds.python_file import PythonFile, applied
from crashkit.analysis.workarounds.python_program import Function, PythonProgram
from crashkit.errors import CrashkitError
from crashkit.reduce.mlir.ir import Op
from crashkit.reduce.mlir.module import Module
from crashkit_jax.reduce import Reducing
from crashkit_jax.workarounds.origins import Origin, origins_of

_PUBLIC = "jax.lax.optimization_barrier"
_PRIVATE = "jax._src.ad_checkpoint._optimization_barrier"
_FIRST_WITH_PUBLIC = Version("0.4.33")
_COST = "XLA neither fuses nor simplifies across the barrier, which may cost some speed and memory there."
_NO_ARRAYS = (
    ast.Constant,
    ast.Tuple,
    ast.List,
    ast.Dict,
    ast.Lambda,
    ast.JoinedStr,
    ast.ListComp,
    ast.Starred,
)
_STATIC = ("shape", "ndim", "size", "dtype", "len", "range", "tuple", "list", "int", "partial")
_SHOWN, _NAMED = 48, 3
_FEW = 4


def changes(case: Case) -> list[Change] | str:
    try:
        found = _named_by_hang(case) or _reduced(case)
    except CrashkitError:
        found = None
    if found is None:
        return "there is no reduced module to show where it belongs"
    program = PythonProgram(case.sources)
    placements = dict.fromkeys(
        tuple(dict.fromkeys(each)) for each in _placements(*found, case, program) if each
    )
    is_public = Version(case.versions["jax"]) >= _FIRST_WITH_PUBLIC
    return [
        _change(each, is_public) for each in placements
    ] or "the reduced module points to no line of the program"


def _reduced(case: Case) -> tuple[Module, list[Op]] | None:
    module = Module.parse(text) if (text := case.reduced()) else None
    return (module, [op for op in module.ops if op.results]) if module else None


def _named_by_hang(case: Case) -> tuple[Module, list[Op]] | None:
    """Each test of a hang runs to the time limit, so an operation that XLA itself has named spares the reduction."""
    crash, path = case.bundle.crash, case.bundle.ir()
    if crash.kind != Kind.TIMEOUT or not crash.operation or case.lab is None or path is None:
        return None
    module = Module.parse(Reducing().generic_form(case.lab, path))
    ops = [op for op in module.ops if op.name.partition(".")[2] == crash.operation.replace("-", "_")]
    return (module, ops) if 0 < len(ops) <= _FEW else None


def _placements(
    module: Module, ops: list[Op], case: Case, program: PythonProgram
) -> Iterator[Sequence[Origin]]:
    """First between two operations, then on what goes into them: a constant has no place of its own."""
    origins = {op.id: origins_of(op, module, case, program) for op in ops}
    makers = {value: op for op in ops for value in op.results}
    inner = [
        origins[makers[value].id]
        for op in ops
        for value in op.operands
        if value in makers and origins[makers[value].id] != origins[op.id] and makers[value].operands
    ]
    inner = [each for each in inner if each]
    places = list(dict.fromkeys(each for op in reversed(ops) if op.operands for each in origins[op.id]))
    inputs = [[Origin(each.file, node) for node in _inputs(each, program)] for each in places]
    inputs = [each for each in inputs if each]
    yield from inner[:1] + inner[-1:]
    if inner:
        yield [each for group in inner for each in group]
    for group in inputs[:1]:
        yield group[:1]
        yield group[-1:]
        yield group
    yield [each for group in inputs for each in group]
    yield [each for op in ops for each in origins[op.id]]


def _inputs(origin: Origin, program: PythonProgram) -> list[ast.expr]:
    node = origin.node
    given: list[ast.expr] = []
    if isinstance(node, ast.Call):
        given = [node.func.value, *node.args] if isinstance(node.func, ast.Attribute) else node.args
    elif isinstance(node, ast.BinOp):
        given = [node.left, node.right]
    elif isinstance(node, ast.Compare):
        given = [node.left, *node.comparators]
    elif isinstance(node, ast.Subscript | ast.Attribute):
        given = [node.value]
    return [each for each in given if _may_be_array(origin.file, each, program)]


def _may_be_array(file: PythonFile, node: ast.expr, program: PythonProgram, depth: int = 0) -> bool:
    """A barrier would turn a shape, an axis or a function into something that the callee cannot take."""
    if isinstance(node, _NO_ARRAYS) or next(program.meanings(file, node), None) is not None:
        return False
    if isinstance(node, ast.UnaryOp | ast.Subscript):
        inner = node.operand if isinstance(node, ast.UnaryOp) else node.value
        return getattr(inner, "attr", None) != "at" and _may_be_array(file, inner, program, depth)
    if isinstance(node, ast.BinOp):
        return any(_may_be_array(file, each, program, depth) for each in (node.left, node.right))
    if isinstance(node, ast.Name):
        if any(isinstance(each, Function) and each.name == node.id for each in ast.walk(file.tree)):
            return False
        values = program.values_of(file, node.id) if depth < 2 else []
        return not values or any(_may_be_array(file, each, program, depth + 1) for each in values)
    head = node.func if isinstance(node, ast.Call) else node
    return getattr(head, "attr", None) not in _STATIC and getattr(head, "id", None) not in _STATIC


def _change(origins: Sequence[Origin], is_public: bool) -> Change:
    edits = []
    for each in origins:
        barrier, imports = each.file.spell(_PUBLIC if is_public else _PRIVATE, each.node)
        edits += [*imports, *each.file.surround(each.node, f"{barrier}(", ")")]
    first, named = origins[0], ", ".join(f"`{_quoted(each)}`" for each in origins[:_NAMED])
    more = f" and {len(origins) - _NAMED} more" if origins[_NAMED:] else ""
    return Change(
        summary=f"Put an optimization barrier on {named}{more} at {first.file.name}:{first.node.lineno}",
        cost=_COST
        if is_public
        else f"{_COST} In this release the function is private, and has no derivative.",
        files=applied(edits),
    )


def _quoted(origin: Origin) -> str:
    text = " ".join(origin.file.source(origin.node).split())
    return text if len(text) <= _SHOWN else f"{text[: _SHOWN - 3]}..."
