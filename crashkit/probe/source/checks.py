"""Tells one error of the program's own from another in the same words.

Nearly any edit makes `assert close(got, want)` fail, and `raise` needs no program at all. So an error is known by
where it came from, and one that the program raised by the condition that it tested and the values in that.
"""

from __future__ import annotations

import ast
import dis
import linecache
import traceback
import zlib
from types import FrameType
from typing import Any

_MAX_ITEMS = 1000


def describe(error: BaseException, scratch: str, is_exact: bool) -> dict[str, Any]:
    """`is_exact` asks for the elements of arrays too, and not only for their shapes."""
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [each for each in frames if each[0].f_code.co_filename.startswith(scratch)]
    if not own:
        return {}
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    assert last is not None
    code = last.tb_frame.f_code
    is_own = last.tb_frame is own[-1][0]
    origin = dis.opname[code.co_code[last.tb_lasti]] if is_own else code.co_name
    condition = (
        _condition(*own[-1], isinstance(error, AssertionError))
        if is_own or isinstance(error, AssertionError)
        else None
    )
    leaves = _Leaves(own[-1][0], is_exact)
    check = "" if condition is None else ast.dump(leaves.visit(condition))
    return {"line": last.tb_lineno, "name": origin, "check": check, "values": leaves.values}


def _condition(frame: FrameType, line: int, is_assertion: bool) -> ast.AST | None:
    found: ast.AST | None = None
    guard: ast.AST | None = None
    for node in ast.walk(ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))):
        if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0):
            found = node  # The walk goes by depth, so the last is the innermost.
            guard = (
                node.test
                if isinstance(node, ast.If)
                else None
                if isinstance(node, ast.FunctionDef)
                else guard
            )
    if isinstance(found, ast.Assert):
        return found.test
    if isinstance(found, ast.Raise):
        return guard
    return found if is_assertion else None


class _Leaves(ast.NodeTransformer):
    """Takes out variables, with their attributes, items and lengths, and keeps their values."""

    def __init__(self, frame: FrameType, is_exact: bool) -> None:
        self._frame, self._is_exact = frame, is_exact
        self.values: list[str] = []

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, ast.expr) or not _is_leaf(node):
            return self.generic_visit(node)
        try:
            value = eval(
                compile(ast.Expression(node), "<check>", "eval"), self._frame.f_globals, self._frame.f_locals
            )
            self.values.append(self._digest(value))
        except Exception:  # noqa: BLE001 - such as the variable of a comprehension
            self.values.append("")
        return ast.Name("_", ast.Load())

    def _digest(self, value: Any) -> str:
        if value is None or isinstance(value, (int, float, complex, str, bytes)):
            return f"{value!r:.200}"
        if isinstance(value, (list, tuple, dict)):
            items = list(value.items() if isinstance(value, dict) else value)[:_MAX_ITEMS]
            return f"{len(value)}:{zlib.crc32(ascii([self._digest(each) for each in items]).encode())}"
        if hasattr(value, "shape") and hasattr(value, "tobytes"):
            return f"{value.shape}:{zlib.crc32(value.tobytes()) if self._is_exact else ''}"
        return ""


def _is_leaf(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", None) == "len" and all(map(_is_leaf, node.args))
    if isinstance(node, (ast.Attribute, ast.Subscript)):
        return _is_leaf(node.value) and not any(isinstance(each, ast.Call) for each in ast.walk(node))
    return isinstance(node, ast.Name)
