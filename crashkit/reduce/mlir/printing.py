"""Writes MLIR's generic syntax. Values are numbered afresh, so equal modules have equal text."""

from __future__ import annotations

from collections.abc import Sequence

from crashkit.reduce.mlir.ir import Attributes, Block, Op


def function_type(inputs: Sequence[str], results: Sequence[str]) -> str:
    is_bare = len(results) == 1 and not results[0].startswith("(")
    return f"({', '.join(inputs)}) -> " + (results[0] if is_bare else f"({', '.join(results)})")


def render(root: Op, *, located: bool) -> str:
    lines: list[str] = []
    numbers: dict[int, str] = {}

    def name(value_id: int) -> str:
        return numbers.get(value_id) or numbers.setdefault(value_id, f"%{len(numbers)}")

    def write_block(block: Block, indent: str, *, is_first: bool) -> None:
        if block.arguments or not is_first or not block.ops:
            arguments = ", ".join([f"{name(each.id)}: {each.type}" for each in block.arguments])
            lines.append(f"{indent}{block.label}({arguments}):" if arguments else f"{indent}{block.label}:")
        for op in block.ops:
            write(op, indent + "  ")

    def write(op: Op, indent: str) -> None:
        results = ", ".join([name(each.id) for each in op.results])
        operands = ", ".join([name(each.id) for each in op.operands])
        line = f'{indent}{results}{results and " = "}"{op.name}"({operands}){op.successors}'
        if op.properties:
            line += f" <{_dictionary(op.properties)}>"
        for number, region in enumerate(op.regions):
            lines.append(f"{indent}}}, {{" if number else f"{line} ({{")
            for index, block in enumerate(region):
                write_block(block, indent, is_first=index == 0)
        if op.regions:
            line = f"{indent}}})"
        if op.attributes:
            line += f" {_dictionary(op.attributes)}"
        line += " : " + function_type([each.type for each in op.operands], [each.type for each in op.results])
        lines.append(f"{line} {op.location}" if located and op.location else line)

    write(root, "")
    return "\n".join(lines) + "\n"


def _dictionary(entries: Attributes) -> str:
    return "{" + ", ".join([name if value is None else f"{name} = {value}" for name, value in entries]) + "}"
