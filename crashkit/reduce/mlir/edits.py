"""The edits from which passes are made. Each keeps types, dominance and function signatures right."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from crashkit.reduce.mlir import syntax
from crashkit.reduce.mlir.ir import Block, Op, Value, new_id, types_of, walk
from crashkit.reduce.mlir.module import Module, references
from crashkit.reduce.mlir.printing import function_type

T = TypeVar("T")


def rewrite(root: Op, ops: Mapping[int, Sequence[Op]], values: Mapping[Value, Value] | None = None) -> Op:
    """Put operations in the place of those with the given ids, and values in the place of others' uses."""
    substitutes = values or {}

    def resolve(value: Value) -> Value:
        for _ in substitutes:
            if value not in substitutes:
                break
            value = substitutes[value]
        return value

    def visit_block(block: Block) -> Block:
        return block._replace(ops=tuple([visit(new) for old in block.ops for new in ops.get(old.id, (old,))]))

    def visit(op: Op) -> Op:
        if substitutes and not substitutes.keys().isdisjoint(op.operands):
            op = op._replace(operands=tuple(map(resolve, op.operands)))
        if op.regions:
            op = op._replace(regions=tuple(tuple(map(visit_block, region)) for region in op.regions))
        return op

    return visit(ops.get(root.id, (root,))[0])


def swept(before: Module, root: Op) -> Module:
    """The edited module without what the edit left unused. What was unused before may be there for its effect."""
    after = before.with_root(root)
    uses = Counter(after.uses)
    named = Counter(name for op in after.ops for name in references(op))
    dead: dict[int, Sequence[Op]] = {}
    inside_dead: set[int] = set()

    def is_dead(op: Op) -> bool:
        if op.results:
            return not any(uses[each] for each in op.results) and any(
                before.uses[each] for each in op.results
            )
        name = op.symbol
        return name is not None and name in before.users and not named[name] and op is not root

    count = -1
    while count != len(dead):
        count = len(dead)
        for op in reversed(after.ops):
            if op.id not in inside_dead and is_dead(op):
                dead[op.id] = ()
                for each in walk(op):
                    if each.id not in inside_dead:
                        inside_dead.add(each.id)
                        uses.subtract(each.operands)
                        named.subtract(references(each))
    return before.with_root(rewrite(root, dead)) if dead else after


def cloned(ops: Iterable[Op], values: dict[Value, Value]) -> list[Op]:
    """Copies with new ids. `values` gives what their inputs become, and gains their results."""

    def fresh(defined: tuple[Value, ...]) -> tuple[Value, ...]:
        values.update({each: Value(new_id(), each.type) for each in defined})
        return tuple(values[each] for each in defined)

    def copy(block: Block) -> Block:
        return Block(block.label, fresh(block.arguments), tuple(cloned(block.ops, values)))

    return [
        op._replace(
            id=new_id(),
            operands=tuple(values.get(each, each) for each in op.operands),
            regions=tuple(tuple(map(copy, region)) for region in op.regions),
            results=fresh(op.results),
        )
        for op in ops
    ]


def without(items: Sequence[T], indices: Collection[int]) -> tuple[T, ...]:
    return tuple(item for index, item in enumerate(items) if index not in indices)


def returned_by(function: Op) -> Op | None:
    """The terminator of a function of one block."""
    ops = function.entry.ops
    if len(function.regions[0]) != 1 or not ops or ops[-1].results or ops[-1].regions:
        return None
    results = syntax.signature(function.get("function_type") or "")[1]
    return ops[-1] if tuple(types_of(ops[-1].operands)) == results else None


def with_interface(
    function: Op, arguments: Sequence[Value], body: Sequence[Op], results: Sequence[Value]
) -> Op:
    """A function of one block with all three changed. Arguments and results that stay keep their attributes."""
    old, end = function.entry, function.entry.ops[-1]
    for name, before, after in (
        ("arg_attrs", old.arguments, arguments),
        ("res_attrs", end.operands, results),
    ):
        if (listed := function.get(name)) is not None:
            known = dict(zip(before, syntax.split(listed[1:-1]), strict=False))
            kept = [known.get(each, "{}") for each in after]
            function = function.set(name, f"[{', '.join(kept)}]" if set(kept) - {"{}"} else None)
    block = Block(old.label, tuple(arguments), (*body, end._replace(operands=tuple(results))))
    type_ = function_type(types_of(block.arguments), types_of(tuple(results)))
    return function.with_entry(block).set("function_type", type_)


def is_call(op: Op, function: Op) -> bool:
    """Whether an operation that names the function has its type too."""
    inputs, results = syntax.signature(function.get("function_type") or "")
    return (tuple(types_of(op.operands)), tuple(types_of(op.results))) == (inputs, results) and not op.regions


def can_move(module: Module, function: Op) -> bool:
    """What a function of a nested module names may be out of reach from anywhere else."""
    is_on_top = any(op is function for op in module.root.entry.ops)
    return is_on_top or not any(name for op in walk(function) for name in references(op))


def open_functions(module: Module) -> list[Op]:
    """The functions whose type can change freely, since nothing names them."""
    return [
        each
        for each in module.functions
        if returned_by(each)
        and not module.users_of(each)
        and not any(v.is_opaque for v in each.entry.arguments)
    ]
