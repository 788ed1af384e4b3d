"""In a trial of a workaround, compares the compiled function that failed with the same one in plain PennyLane."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from crashkit.probe import Probe
    from crashkit.probe.witness import current
else:
    from crashkit_probe_witness import current


def attach(probe: Probe) -> None:
    probe.after_import("catalyst.jit", lambda module: probe.intercept(module.QJIT, "__call__", _call))


def _call(original: Callable[..., Any], function: Any, *args: Any, **kwargs: Any) -> Any:
    witness = current()
    if witness.is_aside:
        return function.original_function(*args, **kwargs)
    is_nested = sys.modules["catalyst.jit"].EvaluationContext.is_tracing()
    if is_nested or not witness.wants(getattr(function, "__name__", "unknown")):
        return original(function, *args, **kwargs)
    from . import uncompiled

    kept = uncompiled.snapshot((args, kwargs))
    results = original(function, *args, **kwargs)
    if kept is not None:
        witness.compare(functools.partial(uncompiled.judge, function, kept, results))
    return results
