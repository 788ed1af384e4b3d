"""In a trial of a workaround, compares the computation that failed with the same one run without `jit`."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from crashkit.probe import Probe
    from crashkit.probe.witness import current
else:
    from crashkit_probe_witness import current


def attach(probe: Probe) -> None:
    def on_pjit(module: Any) -> None:
        probe.intercept(module, "_pjit_call_impl_python", _call)
        if current().phase == "run":
            probe.intercept(module, "_get_fastpath_data", _keep_calls_in_python)

    probe.after_import("jax._src.pjit", on_pjit)
    probe.after_import(
        "jax._src.interpreters.pxla",
        lambda module: probe.intercept(module.ExecuteReplicated, "__call__", _wait),
    )


def _keep_calls_in_python(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """So that each can be counted: a failure at run time may come at the hundredth."""
    return None if current().is_watching else original(*args, **kwargs)


def _wait(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A computation that has only been launched has not got past anything."""
    results = original(*args, **kwargs)
    if current().is_watching:
        for each in results:
            if hasattr(each, "block_until_ready"):
                each.block_until_ready()
    return results


def _call(original: Callable[..., Any], *args: Any, **params: Any) -> Any:
    witness = current()
    if not witness.wants(f"jit_{params.get('name')}"):
        return original(*args, **params)
    from . import unjitted

    with witness.aside():
        donated = params.get("donated_invars") or [False] * len(args)
        kept = [each.copy() if gone and hasattr(each, "copy") else each for each, gone in zip(args, donated)]
    returned = original(*args, **params)
    witness.compare(functools.partial(unjitted.judge, params["jaxpr"], kept, returned[0]))
    return returned
