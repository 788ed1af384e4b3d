"""Stand-ins for JAX's values in a reduced program. It reads no array, since that would wait for a computation."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crashkit.probe.source.mocks import Mocker

_JAX, _NUMPY, _SHARDING = 'MODULE("jax")', 'MODULE("jax.numpy")', 'MODULE("jax.sharding")'

_shardings: dict[object, Any] = {}
"""By shape and type. A tracer does not tell its sharding, and is likely to have that of the last array like it."""


def mock(value: Any, mocker: Mocker) -> str | None:
    jax: Any = sys.modules.get("jax")
    if not hasattr(jax, "numpy") or not hasattr(jax, "core"):
        return None
    if isinstance(value, (jax.Array, jax.core.Tracer)):
        mocker.has_arrays = True
        is_traced = isinstance(value, jax.core.Tracer)
        mocker.is_traced |= is_traced
        code, key = _array(jax, value, mocker), (tuple(value.shape), value.dtype)
        if not is_traced:
            _shardings[key] = value.sharding
        return _placed(jax, _shardings.get(key), code)
    if isinstance(value, type(jax.numpy.float32)):
        return f"{_NUMPY}.{value.__name__}"
    if type(value).__name__ == "FrozenDict":
        return mocker.of(dict(value))
    return None


def _array(jax: Any, value: Any, mocker: Mocker) -> str:
    shape, dtype = tuple(value.shape), value.dtype
    if jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key):
        key = f"{_JAX}.random.key(0)"
        return f"{_JAX}.random.split({key}, {mocker.shape(shape)})" if shape else key
    if shape == (2,) and dtype.name == "uint32":
        return f"{_JAX}.random.PRNGKey(0)"
    is_float = jax.numpy.issubdtype(dtype, jax.numpy.floating)
    if not shape and getattr(value.aval, "weak_type", False) and not mocker.is_varied:
        return "1.0" if is_float else "1j" if dtype.kind == "c" else "1"
    name = "bool" if dtype.kind == "b" else f"{_NUMPY}.{dtype.name}"
    typed = "" if dtype == jax.dtypes.canonicalize_dtype(float) else f", {name}"
    if mocker.is_varied and is_float:
        return f"{_JAX}.random.normal({_JAX}.random.key(0), {tuple(map(int, shape))}{typed})"
    return f"{_NUMPY}.{'zeros' if mocker.is_varied else 'ones'}({mocker.shape(shape)}{typed})"


def _placed(jax: Any, sharding: Any, code: str) -> str:
    if not isinstance(sharding, jax.sharding.NamedSharding) or sharding.mesh.size == 1:
        return code
    mesh = sharding.mesh
    devices = f'MODULE("numpy").array({_JAX}.devices()[:{mesh.size}]).reshape{mesh.devices.shape}'
    spec = f"{_SHARDING}.PartitionSpec({', '.join(map(repr, sharding.spec))})"
    placed = f"{_SHARDING}.NamedSharding({_SHARDING}.Mesh({devices}, {mesh.axis_names}), {spec})"
    return f"{_JAX}.device_put({code}, {placed})"
