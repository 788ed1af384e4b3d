"""Runs a traced computation one primitive at a time, as `jax.disable_jit` would, so that XLA can combine none.

It works from the jaxpr, because calling the user's function again would repeat its side effects.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Iterator, Sequence

import jax.numpy as jnp
import numpy as np

import jax

if TYPE_CHECKING:
    from crashkit.probe.witness import Agreement, NoReferenceError, Tolerance, agreement_of
else:
    from crashkit_probe_witness import Agreement, NoReferenceError, Tolerance, agreement_of

MAX_SECONDS = 30.0
"""Of CPU time, for one run of the reference."""

_CALLS = ("pjit", "jit", "closed_call", "core_call", "checkpoint", "remat", "remat2", "eval_jaxpr")
_CALLS_WITH_RULES = ("custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr")
_VARIATIONS = 2
_LAST_BITS = 4


def judge(jaxpr: Any, inputs: Sequence[Any], results: Sequence[Any]) -> Agreement:
    if any("IO" in type(each).__name__ for each in jaxpr.effects):
        raise NoReferenceError("the computation calls back into the program")
    first = _Interpreter()
    reference = _on_host(first.run(jaxpr, inputs))

    def variations() -> Iterator[list[Any]]:
        random = np.random.default_rng(0)
        for _ in range(_VARIATIONS):
            yield _on_host(_Interpreter().run(jaxpr, [_nudged(each, random) for each in inputs]))

    tolerance = Tolerance(first.epsilon**0.5)
    return agreement_of(_on_host(results), reference, variations(), tolerance, "those without jit")


def _on_host(values: Sequence[Any]) -> list[Any]:
    def plain(value: Any) -> Any:
        is_key = hasattr(value, "dtype") and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(value) if is_key else value)

    return [plain(each) for each in values]


def _epsilon(value: Any) -> float:
    dtype = getattr(value, "dtype", None)
    return float(jnp.finfo(dtype).eps) if dtype is not None and jnp.issubdtype(dtype, jnp.inexact) else 0.0


def _nudged(value: Any, random: Any) -> Any:
    if not _epsilon(value):
        return value
    factors = 1 + _epsilon(value) * random.integers(-_LAST_BITS, _LAST_BITS + 1, value.shape)
    return value * np.asarray(factors).astype(value.dtype)


class _Interpreter:
    def __init__(self) -> None:
        self.epsilon = float(np.finfo(float).eps)
        """Of the least precise type that the computation has used."""
        self._deadline = time.process_time() + MAX_SECONDS

    def run(self, closed: Any, inputs: Sequence[Any]) -> list[Any]:
        jaxpr = getattr(closed, "jaxpr", closed)
        values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*getattr(closed, "consts", ()), *inputs)))
        last_use = {id(var): each for each in jaxpr.eqns for var in each.invars}
        last_use.update((id(var), None) for var in jaxpr.outvars)

        def read(var: Any) -> Any:
            return var.val if hasattr(var, "val") else values[var]

        for equation in jaxpr.eqns:
            if time.process_time() > self._deadline:
                raise NoReferenceError(f"without jit the computation takes more than {MAX_SECONDS:g} s")
            outputs = self._apply(equation, [read(var) for var in equation.invars])
            self.epsilon = max([self.epsilon, *map(_epsilon, outputs)])
            values.update(zip(equation.outvars, outputs))
            for var in equation.invars:
                if last_use[id(var)] is equation and not hasattr(var, "val"):
                    values.pop(var, None)
        return [read(var) for var in jaxpr.outvars]

    def _apply(self, equation: Any, inputs: list[Any]) -> list[Any]:
        primitive, params = equation.primitive, equation.params
        if primitive.name in (*_CALLS, *_CALLS_WITH_RULES):
            inner = next(params[key] for key in ("jaxpr", "call_jaxpr", "fun_jaxpr") if key in params)
            return self.run(inner, inputs)
        if primitive.name == "cond" and params.get("branches_platforms") is None:
            return self.run(params["branches"][int(inputs[0])], inputs[1:])
        if (
            primitive.name == "while" and not params["cond_jaxpr"].out_avals[0].shape
        ):  # It has one under vmap.
            return self._loop(params, inputs)
        if primitive.name == "scan" and params["length"]:
            return self._scan(equation, inputs)
        bound = primitive.get_bind_params(params)
        functions, params = bound if isinstance(bound, tuple) else ((), bound)
        with equation.ctx.manager:
            outputs = primitive.bind(*functions, *inputs, **params)
        return list(outputs) if primitive.multiple_results else [outputs]

    def _loop(self, params: dict[str, Any], inputs: list[Any]) -> list[Any]:
        first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        state = inputs[second:]
        while self.run(params["cond_jaxpr"], [*inputs[:first], *state])[0]:
            state = self.run(params["body_jaxpr"], [*inputs[first:second], *state])
        return state

    def _scan(self, equation: Any, inputs: list[Any]) -> list[Any]:
        """What is scanned over, or stacked, has one axis more outside the body than inside."""
        params = equation.params
        body = getattr(params["jaxpr"], "jaxpr", params["jaxpr"])

        def unstacked(outer: Sequence[Any], inner: Sequence[Any]) -> int:
            return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outer, inner))

        fixed, carried = unstacked(equation.invars, body.invars), unstacked(equation.outvars, body.outvars)
        constants, state, rows = inputs[: fixed - carried], inputs[fixed - carried : fixed], []
        order = -1 if params["reverse"] else 1
        for index in range(params["length"])[::order]:
            items = [jax.lax.dynamic_index_in_dim(each, index, keepdims=False) for each in inputs[fixed:]]
            outputs = self.run(params["jaxpr"], [*constants, *state, *items])
            state = outputs[:carried]
            rows.append(outputs[carried:])
        return [*state, *(jnp.stack(column) for column in zip(*rows[::order]))]
