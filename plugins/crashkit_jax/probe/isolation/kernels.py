"""NumPy's answer for the operations whose meaning leaves no room for doubt. It owes nothing to XLA.

A kernel gives None where it is not sure, such as for a division by zero, and XLA then runs the operation alone.
"""

from __future__ import annotations

import functools
import math
import re
from typing import Any, Callable, Sequence

import numpy as np

from .graph import Node, is_annotation

_PLAIN = re.compile(r"bool|u?int(8|16|32|64)|b?float(16|32|64)|complex\d+")
_UFUNCS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "negate": np.negative,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "floor": np.floor,
    "ceil": np.ceil,
    "is_finite": np.isfinite,
}
_COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


@functools.lru_cache(maxsize=None)
def is_float(dtype: Any) -> bool:
    """Real or complex, of any width."""
    return "float" in dtype.name or dtype.kind == "c"


def widened(array: Any) -> Any:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def dimensions(node: Node, name: str) -> list[int]:
    found = re.search(rf"{name} = \[([^\]]*)\]", node.attributes["dot_dimension_numbers"])
    return [int(each) for each in found[1].split(",") if each] if found else []


def evaluate(node: Node, operands: Sequence[Any]) -> list[Any] | None:
    if node.kind == "optimization_barrier" or is_annotation(node):
        return list(operands)
    kernel = _kernel_of(node)
    result = kernel and kernel(node, *operands)
    if result is None:
        return None
    return [np.asarray(result).astype(node.results[0].dtype, copy=False).reshape(node.results[0].shape)]


@functools.lru_cache(maxsize=1 << 16)
def _kernel_of(node: Node) -> Callable[..., Any] | None:
    if not node.name.startswith("stablehlo.") or len(node.results) != 1:
        return None
    if node.kind in _MOVES:
        return _MOVES[node.kind]
    dtypes = [each.dtype for each in (*node.operands, *node.results)]
    if not all(_PLAIN.fullmatch(each.name) for each in dtypes):
        return None
    if any(each.kind == "c" for each in dtypes) and node.kind not in ("add", "subtract", "dot_general"):
        return None
    return _elementwise if node.kind in _UFUNCS else _ARITHMETIC.get(node.kind)


def _constant(node: Node) -> Any:
    value, text = node.results[0], node.attributes["value"]
    if not text.startswith("dense<") or not _PLAIN.fullmatch(value.dtype.name):
        return None
    literal = text[len("dense<") : text.rindex("> : ")]
    if literal.startswith('"'):
        raw = bytes.fromhex(literal[3:-1])
        is_whole = len(raw) == value.size * value.dtype.itemsize  # Some releases pack truth values as bits.
        return np.frombuffer(raw, value.dtype) if is_whole else None
    part = np.zeros((), value.dtype).real.dtype

    def number(word: str) -> Any:
        if word.startswith("0x"):
            return np.array(int(word, 16), f"u{part.itemsize}").view(part)
        return word == "true" if part.kind == "b" else float(word) if is_float(part) else int(word)

    listed = np.array([number(each) for each in re.findall(r"[\w.+-]+", literal)], part).view(value.dtype)
    return np.broadcast_to(listed[0], value.shape) if len(listed) == 1 else listed


def _broadcast(node: Node, operand: Any) -> Any:
    targets, shape = node.numbers("broadcast_dimensions"), node.results[0].shape
    sizes = dict(zip(targets, operand.shape))
    ordered = operand.transpose(sorted(range(len(targets)), key=targets.__getitem__))
    return np.broadcast_to(ordered.reshape([sizes.get(axis, 1) for axis in range(len(shape))]), shape)


def _slice(node: Node, operand: Any) -> Any:
    return operand[tuple(map(slice, *map(node.numbers, ("start_indices", "limit_indices", "strides"))))]


def _window(operand: Any, starts: Sequence[Any], sizes: Sequence[int]) -> tuple[slice, ...]:
    clamped = [
        min(max(int(start), 0), whole - size) for start, whole, size in zip(starts, operand.shape, sizes)
    ]
    return tuple(slice(start, start + size) for start, size in zip(clamped, sizes))


def _updated(node: Node, operand: Any, update: Any, *starts: Any) -> Any:
    copy = np.array(operand)
    copy[_window(operand, starts, update.shape)] = update
    return copy


def _iota(node: Node) -> Any:
    (axis,), value = node.numbers("iota_dimension"), node.results[0]
    if is_float(value.dtype) and value.dtype.itemsize < 4:
        return None
    steps = np.arange(value.shape[axis]).astype(value.dtype)
    return (
        np.broadcast_to(steps.reshape([-1] + [1] * (len(value.shape) - axis - 1)), value.shape)
        if steps.size
        else None
    )


def _elementwise(node: Node, *operands: Any) -> Any:
    if operands[0].dtype.kind == "b" and node.kind not in ("and", "or", "xor", "not"):
        return None
    return _UFUNCS[node.kind](*operands)


def _compare(node: Node, left: Any, right: Any) -> Any:
    if "TOTALORDER" in node.attributes.get("compare_type", ""):
        return None
    return _COMPARISONS[node.attributes["comparison_direction"].rstrip(">")[-2:]](left, right)


def _convert(node: Node, operand: Any) -> Any:
    dtype = node.results[0].dtype
    if is_float(operand.dtype) and dtype.kind in "iu":
        wide, bounds = widened(operand), np.iinfo(dtype)
        return wide if np.all((wide >= bounds.min) & (wide < bounds.max)) else None
    return operand


def _shift(node: Node, operand: Any, amount: Any) -> Any:
    unsigned = f"u{operand.dtype.itemsize}"
    bits, count = operand.astype(unsigned), amount.astype(unsigned)
    shifted = bits << count if node.kind == "shift_left" else bits >> count
    return np.where(count < 8 * operand.dtype.itemsize, shifted, np.zeros((), unsigned))


def _accumulating(array: Any) -> Any:
    return widened(array) if is_float(array.dtype) else array.astype(np.int64)


def _dot(node: Node, left: Any, right: Any) -> Any:
    dtypes = {left.dtype, right.dtype, node.results[0].dtype}
    if "algorithm" in node.attributes or not (
        all(map(is_float, dtypes)) or (len(dtypes) == 1 and left.dtype != bool)
    ):
        return None

    def as_matrices(array: Any, side: str) -> Any:
        batch, summed = (
            dimensions(node, f"{side}_{each}_dimensions") for each in ("batching", "contracting")
        )
        free = [axis for axis in range(array.ndim) if axis not in batch + summed]
        sizes = [math.prod(array.shape[axis] for axis in group) for group in (batch, free, summed)]
        return _accumulating(array).transpose(batch + free + summed).reshape(sizes)

    return as_matrices(left, "lhs") @ as_matrices(right, "rhs").swapaxes(1, 2)


def _reduce(node: Node, operand: Any, start: Any) -> Any:
    (block,), axes = node.blocks, tuple(node.numbers("dimensions"))
    if len(block.nodes) != 1 or set(block.nodes[0].operands) != set(block.arguments):
        return None
    kind = block.nodes[0].kind
    if (
        kind == "add" and operand.dtype != bool and start == 0
    ):  # Another start may be added any number of times.
        return _accumulating(operand).sum(axes)
    if kind in ("maximum", "minimum", "and", "or"):
        return _UFUNCS[kind].reduce(operand, axes, initial=start[()])
    return None


_MOVES: dict[str, Callable[..., Any]] = {
    "constant": _constant,
    "broadcast_in_dim": _broadcast,
    "reshape": lambda node, operand: operand,
    "transpose": lambda node, operand: operand.transpose(node.numbers("permutation")),
    "reverse": lambda node, operand: np.flip(operand, node.numbers("dimensions")),
    "concatenate": lambda node, *operands: np.concatenate(operands, node.numbers("dimension")[0]),
    "slice": _slice,
    "dynamic_slice": lambda node, operand, *starts: operand[_window(operand, starts, node.results[0].shape)],
    "dynamic_update_slice": _updated,
    "select": lambda node, *operands: np.where(*operands),
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "iota": _iota,
    "compare": _compare,
    "convert": _convert,
    "divide": lambda node, left, right: left / right if is_float(left.dtype) else None,
    "shift_left": _shift,
    "shift_right_logical": _shift,
    "dot_general": _dot,
    "reduce": _reduce,
}
