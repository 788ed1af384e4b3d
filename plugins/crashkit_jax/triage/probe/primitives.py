"""The common primitives in NumPy, where each would otherwise cost a compilation. Keys are opaque bytes here."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable, Sequence

import numpy as np

import jax

from . import versions

_LIKE_NUMPY = {
    **{
        name: name
        for name in ("add", "abs", "exp", "exp2", "log", "log1p", "expm1", "sqrt", "sin", "cos", "tan")
    },
    **{name: name for name in ("tanh", "sinh", "cosh", "sign", "floor", "ceil", "square")},
    "add_any": "add",
    "sub": "subtract",
    "mul": "multiply",
    "neg": "negative",
    "pow": "power",
    "rem": "fmod",
    "max": "maximum",
    "min": "minimum",
    "is_finite": "isfinite",
    "not": "invert",
    "atan2": "arctan2",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "acos": "arccos",
    "asin": "arcsin",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "eq": "equal",
    "ne": "not_equal",
}
_REDUCTIONS = {"sum": "sum", "prod": "prod", "max": "max", "min": "min", "and": "all", "or": "any"}
_UNCHANGED = (
    *("copy", "stop_gradient", "name", "device_put", "sharding_constraint", "reshard", "mesh_cast"),
    *("optimization_barrier", "random_clone", "convert_element_type"),
)


def is_key(dtype: Any) -> bool:
    return bool(jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key))


@functools.lru_cache(maxsize=None)
def is_float(dtype: Any) -> bool:
    return bool(jax.dtypes.issubdtype(dtype, np.inexact))


def to_host(value: Any, dtype: Any = None) -> Any:
    if hasattr(value, "_base_array"):
        return _packed(np.asarray(value._base_array))
    return np.asarray(value, dtype)


def to_device(data: Any, aval: Any) -> Any:
    return jax.random.wrap_key_data(_unpacked(data), impl=aval.dtype._impl) if is_key(aval.dtype) else data


def evaluate(equation: Any, operands: Sequence[Any]) -> list[Any]:
    name, avals = equation.primitive.name, [each.aval for each in equation.outvars]
    if name in _UNCHANGED:
        results = list(operands)
    elif name in _RULES and not (name == "reshape" and equation.params["dimensions"]):
        results = [_RULES[name](*operands, **equation.params)]
    else:
        given = [to_device(data, each.aval) for data, each in zip(operands, equation.invars)]
        return [to_host(each) for each in versions.bind(equation, given)]
    return [_as_xla_would(np.asarray(each), aval.dtype) for each, aval in zip(results, avals)]


def _as_xla_would(data: Any, dtype: Any) -> Any:
    if is_key(dtype):
        return data
    data = data.astype(dtype, copy=False)
    # XLA flushes subnormal numbers to zero, and what follows may divide by that.
    return np.where(abs(data) < np.finfo(dtype).tiny, 0 * data, data) if dtype == np.float32 else data


def _packed(words: Any) -> Any:
    return np.ascontiguousarray(words).view(f"V{4 * words.shape[-1]}")[..., 0]


def _unpacked(keys: Any) -> Any:
    return np.ascontiguousarray(keys[..., None]).view(np.uint32)


def _broadcast(x: Any, *, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: Any) -> Any:
    sizes = dict(zip(broadcast_dimensions, x.shape))
    return np.broadcast_to(x.reshape([sizes.get(axis, 1) for axis in range(len(shape))]), shape)


def _dot(x: Any, y: Any, *, dimension_numbers: Any, **_: Any) -> Any:
    def arranged(array: Any, summed: Sequence[int], batch: Sequence[int]) -> tuple[Any, list[int]]:
        free = [axis for axis in range(array.ndim) if axis not in (*summed, *batch)]
        groups = [[array.shape[axis] for axis in axes] for axes in (batch, free, summed)]
        wide = array.astype(np.float32) if is_float(array.dtype) and array.itemsize < 4 else array
        return wide.transpose([*batch, *free, *summed]).reshape(
            [int(np.prod(each)) for each in groups]
        ), groups[1]

    summed, batch = dimension_numbers
    (left, rows), (right, columns) = arranged(x, summed[0], batch[0]), arranged(y, summed[1], batch[1])
    return (left @ right.swapaxes(1, 2)).reshape([*(x.shape[axis] for axis in batch[0]), *rows, *columns])


def _divide(x: Any, y: Any, **_: Any) -> Any:
    return x / y if is_float(x.dtype) else (x - np.fmod(x, y)) // y


def _select(which: Any, *cases: Any, **_: Any) -> Any:
    result = cases[0]
    for index, case in enumerate(cases[1:], 1):
        result = np.where(which == index, case, result)
    return result


def _window(shape: Sequence[int], starts: Sequence[Any], sizes: Sequence[int]) -> tuple[Any, ...]:
    clamped = (min(max(int(start), 0), whole - size) for start, whole, size in zip(starts, shape, sizes))
    return (*(slice(start, start + size) for start, size in zip(clamped, sizes)), ...)


def _update(x: Any, update: Any, *starts: Any) -> Any:
    result = x.copy()
    result[_window(x.shape, starts, update.shape)] = update
    return result


def _slice(x: Any, *, start_indices: Any, limit_indices: Any, strides: Any) -> Any:
    return x[(*map(slice, start_indices, limit_indices, strides or [1] * x.ndim), ...)]


def _elementwise(function: Any) -> Callable[..., Any]:
    return lambda *operands, **_: function(*operands)


def _reduction(function: Any) -> Callable[..., Any]:
    def reduce(x: Any, *, axes: Sequence[int], **_: Any) -> Any:
        return function(x.astype(np.float32) if is_float(x.dtype) and x.itemsize < 4 else x, axis=tuple(axes))

    return reduce


_RULES: dict[str, Callable[..., Any]] = {
    **{name: _elementwise(getattr(np, numpy)) for name, numpy in _LIKE_NUMPY.items()},
    **{f"reduce_{name}": _reduction(getattr(np, numpy)) for name, numpy in _REDUCTIONS.items()},
    "eq": _elementwise(operator.eq),
    "ne": _elementwise(operator.ne),
    "rsqrt": lambda x, **_: 1 / np.sqrt(x),
    "logistic": lambda x, **_: 1 / (1 + np.exp(-x)),
    "integer_pow": lambda x, *, y: x**y,
    "div": _divide,
    "select_n": _select,
    "dot_general": _dot,
    "broadcast_in_dim": _broadcast,
    "reshape": lambda x, *, new_sizes, **_: x.reshape(new_sizes),
    "squeeze": lambda x, *, dimensions: x.squeeze(tuple(dimensions)),
    "transpose": lambda x, *, permutation: x.transpose(permutation),
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "iota": lambda *, shape, dimension, **_: _broadcast(
        np.arange(shape[dimension]), shape=shape, broadcast_dimensions=[dimension]
    ),
    "slice": _slice,
    "dynamic_slice": lambda x, *starts, slice_sizes: x[_window(x.shape, starts, slice_sizes)],
    "dynamic_update_slice": _update,
    "random_wrap": lambda words, **_: _packed(words),
    "random_unwrap": _unpacked,
}
