"""Keeps a reduction on the same bug where the message alone cannot.

A check such as "this function has two results" also fires for a function that no frontend would make: one that
measures nothing, or never frees what it allocates. What an operation on a dialect's own types means is unknown,
but its types tell its part. While a module has values of a dialect's types, it keeps at least one of each:

- observer, which takes such values and gives ordinary ones (a measurement);
- effect, which is of that dialect, gives nothing, and stands in a function with such values (a release).

Operations that make such values or hand them on (gates) are free to go. A function that had such values, and that
others name, is not hollowed out: it keeps some, or goes as a whole.

An operation that holds a compiled kernel keeps its types or goes, since the kernel has them too and is not edited.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from crashkit.reduce.mlir import syntax
from crashkit.reduce.mlir.ir import Op, types_of, walk
from crashkit.reduce.mlir.module import Module

_BYTECODE = re.compile(r"ML\\EFR|\\22TUzvU")
"""How MLIR's begins in a string, as it is and in base 64."""


def guard_for(original: Module, *, fixed_interface: bool) -> Callable[[Module], bool]:
    parts, interface = _parts(original), _interface(original)

    kernels = _kernels(original)
    stateful = {each.symbol for each in original.functions if _dialects(each) and original.users_of(each)}

    def is_allowed(candidate: Module) -> bool:
        if fixed_interface and _interface(candidate) != interface:
            return False
        if kernels and not _kernels(candidate) <= kernels:
            return False
        if not any(parts.values()):
            return True
        if any(each.symbol in stateful and not _dialects(each) for each in candidate.functions):
            return False
        now = _parts(candidate)
        return all(parts.get(dialect, set()) <= names for dialect, names in now.items())

    return is_allowed


def _kernels(module: Module) -> set[tuple[str, ...]]:
    """Each kernel's text, with the types that it is called with."""
    calls = (op for op in module.ops if op.name.endswith("custom_call"))
    return {
        (text, *types_of(op.operands), "->", *types_of(op.results))
        for op in calls
        for _, text in op.properties + op.attributes
        if text and _BYTECODE.search(text)
    }


def _parts(module: Module) -> dict[str, set[str]]:
    """The names of the observers and effects, for each dialect whose types are in use."""
    parts: dict[str, set[str]] = {}
    for function in module.functions:
        ops = list(walk(function))
        ends = {block.ops[-1].id for op in ops for block in op.blocks if block.ops}
        for dialect in _dialects(function):
            own = (op for op in ops if op.name.startswith(f"{dialect}.") and op.id not in ends)
            parts.setdefault(dialect, set()).update(op.name for op in own if _is_part(op))
    # Of several kinds of observer, any one will do.
    observers = {op.name for op in module.ops if op.results}
    return {
        key: {"observer" if name in observers else name for name in names} for key, names in parts.items()
    }


def _dialects(function: Op) -> set[str]:
    return {
        re.split("[.<]", each.type[1:])[0] for op in walk(function) for each in op.results if each.is_opaque
    }


def _is_part(op: Op) -> bool:
    takes, gives = (any(each.is_opaque for each in values) for values in (op.operands, op.results))
    return not op.regions and (not op.results or (takes and not gives))


def _interface(module: Module) -> dict[str | None, object]:
    public = (op for op in module.root.entry.ops if op.is_function and op.get("sym_visibility") == '"public"')
    return {
        op.symbol: syntax.signature(op.get("function_type") or "") for op in public if not module.users_of(op)
    }
