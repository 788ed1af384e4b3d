"""How far a correct compiler may move the result of each operation, and noise of that size.

A compiler may reassociate, contract to a fused multiply-add, keep excess precision, flush subnormal numbers
and approximate functions. No fixed tolerance allows for that after a cancellation, a comparison or a chaotic
loop. So the reference is run again with every inexact result disturbed, and the spread shows what is allowed.
"""

from __future__ import annotations

import functools
import math
import re
from typing import Any, Callable, Collection, Sequence

import ml_dtypes
import numpy as np

from .graph import Node, Value, is_annotation
from .kernels import dimensions, is_float, widened

_EXACT = {
    *("constant", "broadcast_in_dim", "broadcast", "reshape", "transpose", "reverse", "concatenate", "pad"),
    *("slice", "dynamic_slice", "dynamic_update_slice", "gather", "select", "clamp", "sort", "top_k", "copy"),
    *("maximum", "minimum", "negate", "sign", "floor", "ceil", "round_nearest_even", "round_nearest_afz"),
    *("compare", "and", "or", "not", "xor", "real", "imag", "complex", "conj", "bitcast_convert"),
    *("optimization_barrier", "reduce_precision", "next_after", "remainder"),
}
_BASIC = ("add", "subtract", "multiply", "divide", "square")
_SUMS = ("dot_general", "dot", "convolution", "reduce", "reduce_window", "scatter", "select_and_scatter")
_SENSITIVE = ("exponential", "exponential_minus_one", "logistic", "sinh", "cosh")
"""Their relative error grows with the argument."""


@functools.lru_cache(maxsize=None)
def limits_of(dtype: Any) -> tuple[float, float, float]:
    """The spacing at 1, the smallest normal number and the largest number."""
    info = ml_dtypes.finfo(dtype)
    return float(info.eps), float(info.tiny), float(info.max)


class Noise:
    """One disturbed run. Runs come in pairs of opposite sign, so that one of the two crosses any nearby edge.

    Noise would step over the one point at which two numbers are equal. So one pair has none, and instead takes
    what is nearly zero for zero, and what is nearly equal for equal.
    """

    def __init__(self, number: int, given: Collection[Value], platform: str) -> None:
        self._random = np.random.default_rng(number // 2)
        self._sign = 1 - 2 * (number % 2)
        self._is_biased = number // 2 == 1
        self._snaps = {4: 1, 5: 4}.get(number, 0)
        self._flushes = number % 4 in (1, 2)
        self._given, self._platform = given, platform

    def flushed(self, array: Any) -> Any:
        if not self._flushes or not is_float(array.dtype) or array.dtype.itemsize == 1:
            return array
        if array.dtype.kind == "c":
            copy = np.array(array)
            copy.real, copy.imag = self.flushed(array.real), self.flushed(array.imag)
            return copy
        return np.where(np.abs(widened(array)) < limits_of(array.dtype)[1], np.zeros((), array.dtype), array)

    def disturbed(
        self,
        node: Node,
        operands: Sequence[Any],
        results: list[Any],
        run: Callable[[Node, list[Any]], list[Any]],
    ) -> list[Any]:
        if self._snaps and node.kind == "compare" and any(map(self._is_computed, node.operands)):
            return run(node, [_snapped(operands[0], operands[1], self._snaps), operands[1]])
        if is_exact(node):
            return results
        totals = run(node, _magnitudes(node, operands)) if node.kind in _SUMS else results
        return [
            self._moved(result, self._error(node, operands, result, total))
            if is_float(result.dtype)
            else result
            for result, total in zip(results, totals)
        ]

    def _moved(self, result: Any, error: Any) -> Any:
        if error is None:
            return result

        def steps() -> Any:
            drawn = self._random.random(result.shape, np.float32) - 0.5
            return self._sign * (1.0 if self._is_biased else drawn + np.copysign(0.5, drawn))

        wide = widened(result)
        if self._snaps:
            moved = np.where(np.abs(wide) < self._snaps * error, 0, wide)
        else:
            moved = wide + error * (steps() + 1j * steps() if result.dtype.kind == "c" else steps())
        return self.flushed(np.where(np.isfinite(wide), moved, wide).astype(result.dtype))

    def _error(self, node: Node, operands: Sequence[Any], result: Any, total: Any) -> Any:
        """For each element. None if the result is exact."""
        kind, size = node.kind, np.abs(widened(result))
        eps = limits_of(result.dtype)[0]
        # A narrow type is computed in float32 and then rounded, so its own rounding is all that shows.
        fine = min(eps, limits_of(np.dtype(np.float32))[0]) * (1 if self._platform == "cpu" else 4)
        computed = [array for value, array in zip(node.operands, operands) if self._is_computed(value)]
        if kind in ("add", "subtract", "multiply", "convert", "iota") and _are_small_and_whole(
            result, *operands
        ):
            return None
        if kind == "convert":  # The rounding before a widening may be skipped.
            return max([eps, *(limits_of(each.dtype)[0] for each in computed if is_float(each.dtype))]) * size
        if kind in ("add", "subtract"):  # So may that of a product which is added.
            size = functools.reduce(np.maximum, (np.abs(widened(each)) for each in computed), size)
        if kind in _BASIC or kind in ("abs", "iota"):
            return (eps + fine * (4 if result.dtype.kind == "c" else 1)) * size
        if kind in _SUMS:
            return self._error_of_sum(node, size, np.maximum(np.abs(widened(total)), size), eps, fine)
        if kind in _SENSITIVE:
            return (eps + fine * (8 + np.minimum(np.abs(widened(operands[0])), 1e3))) * size
        if kind == "power":
            return (eps + fine * (8 + np.abs(np.log(size + (size == 0))))) * size
        if kind in ("sine", "cosine", "tan"):
            return (eps + 8 * fine) * size + fine * np.abs(widened(operands[0]))
        if kind in ("fft", "cholesky", "triangular_solve", "custom_call", "composite"):
            largest = np.max(size, where=np.isfinite(size), initial=0)
            return eps * size + 16 * fine * np.where(size > 0, largest, largest * (kind == "fft"))
        if node.name.startswith("chlo.") or kind == "log" or result.dtype.kind == "c":
            return eps * size + fine * (1 + 32 * size)  # Near a zero of the function, its error is absolute.
        return (eps + 16 * fine) * size

    def _is_computed(self, value: Value) -> bool:
        return value not in self._given and not value.constant

    def _error_of_sum(self, node: Node, size: Any, total: Any, eps: float, fine: float) -> Any:
        """Roundings of either sign grow with the root of the count, and those of a running sum with the count."""
        count, is_product = _terms(node), node.kind in ("dot_general", "dot", "convolution")
        dtype = node.results[0].dtype
        step = fine if is_product and dtype.name != "float16" else max(eps, fine)
        error = eps * size + step * ((2 + math.sqrt(count) / 2) * total + count / 16 * size)
        is_coarse = self._platform != "cpu" and "HIGHEST" not in node.attributes.get("precision_config", "")
        if is_product and (eps > fine or "algorithm" in node.attributes or (is_coarse and eps > 1e-10)):
            error = error + max(eps, 2.0**-7) * total / 4  # Accelerators round factors to bfloat16 or TF32.
        return np.where(total > limits_of(dtype)[2], np.inf, error)


@functools.lru_cache(maxsize=1 << 16)
def is_exact(node: Node) -> bool:
    if node.is_control:
        return all(map(is_exact, node.inner()))
    if not any(is_float(each.dtype) for each in node.results) or is_annotation(node):
        return True
    if node.kind in _SUMS and node.blocks:
        return all(map(is_exact, node.inner()))
    if node.kind in ("abs", "sign"):
        return bool(node.operands[0].dtype.kind != "c")
    return node.kind in _EXACT or bool(re.search(r"top_?k", node.target, re.IGNORECASE))


def _snapped(one: Any, other: Any, factor: int) -> Any:
    if not is_float(one.dtype) or _are_small_and_whole(one, other):
        return one
    steps = factor * (4 if one.dtype.itemsize > 2 else 1)
    is_near = np.abs(widened(one) - widened(other)) <= steps * limits_of(one.dtype)[0] * np.abs(widened(one))
    return np.where(is_near & np.isfinite(widened(one)), other, one)


def _are_small_and_whole(*arrays: Any) -> bool:
    for array in arrays:
        if is_float(array.dtype):
            wide, largest = widened(array), 1 / limits_of(array.dtype)[0]
            if not np.all((wide == np.round(wide)) & (np.abs(wide) <= largest)):
                return False
    return True


def _magnitudes(node: Node, operands: Sequence[Any]) -> list[Any]:
    chooses = node.kind == "select_and_scatter"
    return [
        np.asarray(np.abs(each)).astype(each.dtype)
        if is_float(each.dtype) and (index or not chooses)
        else each
        for index, each in enumerate(operands)
    ]


def _terms(node: Node) -> int:
    """How many numbers may go into one element of the result."""
    first = node.operands[0]
    if node.kind == "dot_general":
        return math.prod(first.shape[axis] for axis in dimensions(node, "lhs_contracting_dimensions"))
    if node.kind == "convolution":
        layout = re.search(r"\]x\[([^\]]*)\]", node.attributes["dimension_numbers"])
        names = layout[1].split(", ") if layout else [""] * len(first.shape)
        return math.prod(size for name, size in zip(names, node.operands[1].shape) if name != "o")
    if node.kind == "scatter":
        return node.operands[len(node.results)].size
    if node.kind == "reduce":
        return first.size // max(1, node.results[0].size)
    return math.prod(node.numbers("window_dimensions")) if node.blocks else math.prod(first.shape[-1:])
