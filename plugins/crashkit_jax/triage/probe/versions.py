"""What differs between JAX releases, chosen by feature."""

from __future__ import annotations

import importlib
from typing import Any, Iterator, Sequence

from jax._src import core

import jax

CALLS = ("pjit", "jit", "closed_call", "core_call", "remat", "remat2", "checkpoint", "eval_jaxpr")
CALLS_WITH_RULES = ("custom_jvp_call", "custom_vjp_call", "custom_vjp_call_jaxpr")


def prng() -> Any:
    name = "jax._src.random.prng" if hasattr(jax._src.random, "__path__") else "jax._src.prng"
    return importlib.import_module(name)


def clone_primitive() -> Any:
    return getattr(jax._src.random, "random_clone_p", None) or jax._src.random.core.random_clone_p


def forget_dispatches() -> None:
    """It keeps all that was traced and compiled."""
    jax._src.lib.xla_client._xla.PjitFunctionCache.clear_all()


def opened(jaxpr: Any) -> Any:
    return getattr(jaxpr, "jaxpr", jaxpr)


def constants_of(jaxpr: Any) -> Sequence[Any]:
    return list(getattr(jaxpr, "consts", ()))


def as_function(jaxpr: Any) -> Any:
    return lambda *args: core.eval_jaxpr(opened(jaxpr), constants_of(jaxpr), *args)


def callee_of(equation: Any) -> Any:
    """The jaxpr of an equation that only calls one."""
    if equation.primitive.name not in CALLS + CALLS_WITH_RULES:
        return None
    return next(
        equation.params[name] for name in ("jaxpr", "call_jaxpr", "fun_jaxpr") if name in equation.params
    )


def inner_jaxprs(equation: Any) -> Iterator[Any]:
    for value in equation.params.values():
        for each in value if isinstance(value, (tuple, list)) else (value,):
            if isinstance(opened(each), core.Jaxpr):
                yield each


def scan_counts(equation: Any) -> tuple[int, int]:
    """How many of the operands are constants, and how many are carried."""
    if "num_carry" in equation.params:
        return equation.params["num_consts"], equation.params["num_carry"]
    constants, carried, _ = equation.params["ft_in"].update(equation.invars).unpack()
    return len(list(constants)), len(list(carried))


def bind(equation: Any, operands: Sequence[Any]) -> list[Any]:
    prepared = equation.primitive.get_bind_params(equation.params)
    functions, parameters = prepared if isinstance(prepared, tuple) else ((), prepared)
    with equation.ctx.manager:
        results = equation.primitive.bind(*functions, *operands, **parameters)
    return list(results) if equation.primitive.multiple_results else [results]


def type_of(value: Any) -> Any:
    return jax.typeof(value) if hasattr(jax, "typeof") else core.raise_to_shaped(core.get_aval(value))
