"""Leads from the operations of a reduced module back to the expressions of the user's that made them."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from crashkit.abilities.remedies import Case
from crashkit.analysis.workarounds.python_file import PythonFile
from crashkit.analysis.workarounds.python_program import PythonProgram
from crashkit.reduce.mlir.ir import Op
from crashkit.reduce.mlir.module import Module

_ALIAS = re.compile(r"#loc\d*\b")
_PLACE = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):(\d+)(?: to (\d*):(\d+))?')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_COMPUTING = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.Attribute)
_SYNONYMS = {
    "dot_general": "dot|matmul|einsum|@",
    "transpose": r"transpose|swapaxes|moveaxis|\.m?T$",
    "convert": "astype|convert",
    "reduce": "sum|max|min|mean|prod|reduce",
}
_MAX_DEPTH = 400


@dataclass(frozen=True)
class Origin:
    file: PythonFile
    node: ast.expr


def origins_of(op: Op, module: Module, case: Case, program: PythonProgram) -> list[Origin]:
    """One expression where the location has columns, and else all on its line that may be the one."""
    for path, line, column, end_line, end_column in _PLACE.findall(_expanded(op.location, module)):
        name = case.source_named(_unescaped(path))
        if name in program.files:
            end = (int(end_line or line), int(end_column)) if end_column else None
            file = program.files[name]
            return [Origin(file, each) for each in _expressions(file, int(line), int(column), end, op.name)]
    return []


def _expanded(location: str, module: Module) -> str:
    """The innermost frame comes first."""
    parts: list[str] = []
    pending = [location]
    while pending and len(parts) < _MAX_DEPTH:
        parts.append(pending.pop())
        pending += [module.locations.get(each, "") for each in reversed(_ALIAS.findall(parts[-1]))]
    return " ".join(parts)


def _unescaped(path: str) -> str:
    plain = _ESCAPE.sub(
        lambda found: bytes.fromhex(found[1].decode()) if found[1][1:] else found[1], path.encode()
    )
    return plain.decode(errors="surrogateescape")


def _expressions(
    file: PythonFile, line: int, column: int, end: tuple[int, int] | None, op: str
) -> list[ast.expr]:
    nodes: list[ast.expr] = [
        each
        for each in ast.walk(file.tree)
        if isinstance(each, _COMPUTING)
        and each.lineno <= line <= (each.end_lineno or 0)
        and _is_value(file, each)
    ]
    if end is not None:
        ending = [each for each in nodes if (each.end_lineno, each.end_col_offset) == end]
        # For a method on a later line of a chain, Python gives the start of its name.
        around = [each for each in ending if (each.lineno, each.col_offset) <= (line, column)]
        if around:
            return [max(around, key=lambda each: (each.lineno, each.col_offset))]
    nodes = [each for each in nodes if line in (each.lineno, _head(each).end_lineno)]
    nodes = [each for each in nodes if (each.lineno, each.col_offset) == (line, column) and column] or nodes
    word = op.rpartition(".")[2]
    named = [each for each in nodes if re.search(_SYNONYMS.get(word, word), _label(each))]
    return named or nodes[:1]


def _is_value(file: PythonFile, node: ast.expr) -> bool:
    parent = file.parents[node]
    is_callee = isinstance(parent, ast.Call) and parent.func is node
    return not is_callee and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


def _head(node: ast.expr) -> ast.expr:
    return node.func if isinstance(node, ast.Call) else node


def _label(node: ast.expr) -> str:
    head = _head(node)
    if isinstance(head, ast.BinOp):
        return {ast.MatMult: "@", ast.Mult: "multiply", ast.Add: "add"}.get(type(head.op), "")
    return f".{head.attr}" if isinstance(head, ast.Attribute) else getattr(head, "id", "")
