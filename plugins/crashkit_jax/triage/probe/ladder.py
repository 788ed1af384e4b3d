"""Runs a JAX function eagerly, then adds jit, grad, vmap and sharding, up to the first step that goes wrong.

    from ladder import climb
    climb(loss, params, batch, static=["depth"])

This file needs only JAX. Each step is named before it runs, so the last line tells which one killed the process.
"""

from __future__ import annotations

import contextlib
import inspect
import sys
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jax

_ARRAYS = (jax.Array, np.ndarray, np.generic, float, int, complex)


class Step(NamedTuple):
    name: str
    outcome: str
    detail: str = ""


class Changed(Exception):
    pass


class Skipped(Exception):
    pass


class Call:
    """A call as a function of the arrays among its arguments. All else in them is static."""

    def __init__(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], static: Sequence[str | int] = ()
    ) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self.as_recorded: Callable[[], Any] | None = None
        """The call with the shardings that a program gave it."""
        names = _parameters(function, args, kwargs)
        if unknown := [each for each in static if isinstance(each, str) and each not in (*names, *kwargs)]:
            raise TypeError(f"{self.name} is given no argument {unknown[0]} that could be static")
        options = function.__getstate__() if type(function).__name__ == "PjitFunction" else {}
        fixed = {*static, *options.get("static_argnums", ()), *options.get("static_argnames", ())}
        given = [
            (value, name in fixed or index in fixed or index - len(args) in fixed)
            for index, (name, value) in enumerate(zip(names, args))
        ] + [(value, name in fixed) for name, value in kwargs.items()]
        leaves, tree = jax.tree_util.tree_flatten(
            [None if is_static else value for value, is_static in given]
        )
        traced = [index for index, each in enumerate(leaves) if isinstance(each, _ARRAYS)]
        self.arrays = [leaves[index] for index in traced]
        self.description = ", ".join(
            repr(value)[:40] if is_static else _types(value) for value, is_static in given
        )

        def run(*arrays: Any) -> Any:
            filled = {**dict(enumerate(leaves)), **dict(zip(traced, arrays))}
            parts = zip(given, tree.unflatten(list(filled.values())))
            values = [value if is_static else part for (value, is_static), part in parts]
            return function(*values[: len(args)], **dict(zip(kwargs, values[len(args) :])))

        self.run = run


class _Climber:
    def __init__(self, call: Call) -> None:
        self._call, self._arrays, self._function = call, call.arrays, call.run
        self._value: Any = None

    def eager(self) -> str:
        with jax.disable_jit():
            self._value = jax.block_until_ready(self._call.run(*self._fresh()))
        return _types(self._value) + ("" if _is_finite(self._value) else ", not finite")

    def jit(self) -> str:
        _compare(self._value, jax.jit(self._function)(*self._fresh()), "eagerly")
        return ""

    def grad(self) -> str:
        floats = tuple(index for index, each in enumerate(self._arrays) if _is_float(each))
        if not floats or not any(map(_is_float, jax.tree_util.tree_leaves(self._value))):
            raise Skipped("it takes or returns no floats")

        def total(*arrays: Any) -> Any:
            value = self._call.run(*arrays)
            return sum(
                jnp.sum(jnp.real(each)) for each in jax.tree_util.tree_leaves(value) if _is_float(each)
            ), value

        def both(*arrays: Any) -> Any:
            gradient, value = jax.grad(total, floats, has_aux=True)(*arrays)
            return {"value": value, "gradient": gradient}

        compiled = jax.jit(both)(*self._fresh())
        _compare(self._value, compiled["value"], "without grad")
        if _is_finite(self._value) and not _is_finite(compiled["gradient"]):
            raise Changed("the value is finite, and its gradient is not")
        with jax.disable_jit():
            _compare(both(*self._fresh()), compiled, "eagerly")
        self._function = both
        return ""

    def vmap(self) -> str:
        if not self._arrays:
            raise Skipped("it takes no arrays")
        rows = [jax.jit(self._function)(*self._fresh(scale)) for scale in (1, 0.75)]
        _compare(
            jax.tree_util.tree_map(_stack, *rows),
            jax.jit(jax.vmap(self._function))(*self._batch()),
            "one by one",
        )
        return ""

    def sharding(self) -> str:
        if self._call.as_recorded is not None:
            _compare(self._value, self._call.as_recorded(), "on one device")
            return "as the program shards it"
        if not self._arrays or jax.local_device_count() < 2:
            raise Skipped("there is only one device" if self._arrays else "it takes no arrays")
        mesh = Mesh(np.array(jax.local_devices()[:2]), ("ladder",))

        def spread(array: Any) -> Any:
            is_even = np.ndim(array) > 0 and len(array) % 2 == 0
            return jax.device_put(array, NamedSharding(mesh, PartitionSpec(*["ladder"] * is_even)))

        for function, make in ((self._function, self._fresh), (jax.vmap(self._function), self._batch)):
            _compare(jax.jit(function)(*make()), jax.jit(function)(*map(spread, make())), "on one device")
        return "first axes over two devices"

    def _fresh(self, scale: float = 1) -> list[Any]:
        """Copies, since the function may donate its arguments. A Python number stays one."""
        copies = [
            each if isinstance(each, (int, float, complex)) else jnp.array(each) for each in self._arrays
        ]
        return [each * scale if scale != 1 and _is_float(each) else each for each in copies]

    def _batch(self) -> list[Any]:
        return list(map(_stack, self._fresh(), self._fresh(0.75)))


def steps_of(call: Call, announce: Callable[[str], object] = str, *, catch: bool = True) -> Iterator[Step]:
    climber = _Climber(call)
    for step in (climber.eager, climber.jit, climber.grad, climber.vmap, climber.sharding):
        announce(step.__name__)
        try:
            yield Step(step.__name__, "ok", step())
        except Skipped as reason:
            yield Step(step.__name__, "skipped", str(reason))
        except Exception as error:
            if not catch and not isinstance(error, Changed):
                raise
            said = str(error).strip().partition("\n")[0]
            is_changed = isinstance(error, Changed)
            yield Step(
                step.__name__,
                *(("changed", said) if is_changed else ("raised", f"{type(error).__name__}: {said}")),
            )
            return


def climb(
    function: Callable[..., Any], /, *args: Any, static: Sequence[str] = (), **kwargs: Any
) -> list[Step]:
    """Print each step to standard error, and return them."""

    def say(text: str) -> None:
        sys.stderr.write(text)
        sys.stderr.flush()

    steps = []
    for step in steps_of(Call(function, args, kwargs, static), lambda name: say(f"{name:>10}  ")):
        say(step.outcome + (step.detail and f": {step.detail}") + "\n")
        steps.append(step)
    return steps


def _parameters(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[str]:
    names: list[str] = []
    with contextlib.suppress(ValueError):
        signature = inspect.signature(function)
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{getattr(function, '__name__', 'the function')}{signature}: {error}") from None
        names = [
            each.name for each in signature.parameters.values() if each.kind <= each.POSITIONAL_OR_KEYWORD
        ]
    return names + [""] * (len(args) - len(names))


def _compare(expected: Any, got: Any, how: str) -> None:
    """Structure, shapes and types come before any value."""
    (before, old), (after, new) = map(jax.tree_util.tree_flatten_with_path, (expected, got))
    if old != new:
        raise Changed(f"the structure is {new}, and {old} {how}")
    pairs = [
        (f"result{jax.tree_util.keystr(path)}", one, other) for (path, one), (_, other) in zip(before, after)
    ]
    for name, one, other in pairs:
        if _types(one) != _types(other):
            raise Changed(f"{name} is {_types(other)}, and {_types(one)} {how}")
    for name, one, other in pairs:
        is_key = jax.dtypes.issubdtype(jnp.asarray(one).dtype, jax.dtypes.prng_key)
        left, right = (np.asarray(jax.random.key_data(each) if is_key else each) for each in (one, other))
        if _is_float(one):
            share = float(jnp.finfo(jnp.asarray(one).dtype).eps) ** 0.5 * 3
            wide, other_wide = left.astype(complex), right.astype(complex)
            scale = max(np.abs(wide[np.isfinite(wide)]).max(initial=0), share)
            apart = ~np.isclose(other_wide, wide, rtol=0, atol=share * scale, equal_nan=True)
        else:
            apart = left != right
        if apart.any():
            index = tuple(map(int, np.unravel_index(apart.argmax(), apart.shape)))
            raise Changed(f"{name}{list(index) or ''} is {right[index]!s}, and {left[index]!s} {how}")


def _types(tree: Any) -> str:
    def of(leaf: Any) -> str:
        if not isinstance(leaf, _ARRAYS):
            return repr(leaf)[:40]
        dtype = (
            leaf.dtype
            if isinstance(leaf, jax.Array)
            else jax.dtypes.canonicalize_dtype(np.asarray(leaf).dtype)
        )
        return f"{dtype}{list(np.shape(leaf))}".replace(" ", "")

    leaves = jax.tree_util.tree_leaves(tree)
    text = ", ".join([*map(of, leaves[:4]), *["..."] * (len(leaves) > 4)])
    return text if len(leaves) == 1 else f"({text})"


def _is_float(value: Any) -> bool:
    is_array = isinstance(value, _ARRAYS)
    return is_array and bool(jax.dtypes.issubdtype(getattr(value, "dtype", None) or type(value), np.inexact))


def _is_finite(tree: Any) -> bool:
    return all(
        np.isfinite(np.asarray(each)).all() for each in jax.tree_util.tree_leaves(tree) if _is_float(each)
    )


def _stack(*rows: Any) -> Any:
    return jnp.stack([jnp.asarray(each) for each in rows])
