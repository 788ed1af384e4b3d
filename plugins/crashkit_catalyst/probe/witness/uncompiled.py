"""Runs a `qjit` function in plain PennyLane. There, Catalyst's `grad`, `vmap` and loops are JAX's and Python's."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
import threading
import time
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Iterator

import numpy as np
import pennylane as qml

import jax

if TYPE_CHECKING:
    from crashkit.probe.witness import Agreement, NoReferenceError, Tolerance, agreement_of, current
else:
    from crashkit_probe_witness import Agreement, NoReferenceError, Tolerance, agreement_of, current

MAX_SECONDS = 30.0
"""Of the calling thread's CPU time, for one run of the reference. A compiled loop may take hours in Python."""

_NAME = "those of plain PennyLane"
_EXACT = Tolerance(1e-6, 1e-9)
_APPROXIMATE = Tolerance(1e-3, 1e-5)
"""For finite differences, and for single precision."""
_FINITE_DIFFERENCES = re.compile(r'"fd"|"finite-diff"')
_VARIATIONS = 6
_CHEAP_GRADIENT = {"diff_method": "adjoint", "device_vjp": True}
"""One pass over the circuit, where the program's own method may take one for each parameter."""


def snapshot(call: Any) -> Any:
    """The arguments before the compiled code can write to them. None if JAX is tracing the call."""
    if any(isinstance(each, jax.core.Tracer) for each in jax.tree_util.tree_leaves(call)):
        return None
    return jax.tree_util.tree_map(lambda each: each.copy() if isinstance(each, np.ndarray) else each, call)


def judge(function: Any, call: Any, returned: Any) -> Agreement:
    results = _flat(returned)
    differences = _FINITE_DIFFERENCES.search(str(function.mlir_module)) is not None
    is_single = any(each.dtype.name in ("float32", "complex64") for each in results)
    tolerance = _APPROXIMATE if differences or is_single else _EXACT
    # An earlier trial's reference can show agreement. It cannot show the opposite: the inputs may be random.
    kept = os.path.join(current().shared, "reference.npz")
    with contextlib.suppress(Exception), np.load(kept) as earlier:
        found = agreement_of(results, list(earlier.values()), (), tolerance, _NAME)
        if found.agrees:
            return found
    plain = _Plain(function, call)
    try:
        reference = plain.run()
    except Exception:
        if not (differences and plain.is_sampled):
            raise
    if differences and plain.is_sampled:
        return Agreement(False, "finite differences of sampled values are noise")
    np.savez(f"{kept}.{os.getpid()}.npz", *reference)
    os.replace(f"{kept}.{os.getpid()}.npz", kept)
    variations = (plain.run() for _ in range(_VARIATIONS if plain.is_sampled else 1))
    return agreement_of(results, reference, variations, tolerance, _NAME)


def _flat(value: Any) -> list[Any]:
    return [np.asarray(each) for each in jax.tree_util.tree_leaves(value)]


def _for_jax(value: Any) -> Any:
    return jax.numpy.asarray(value) if isinstance(value, (np.ndarray, float)) else value


class _Plain:
    def __init__(self, function: Any, call: Any) -> None:
        self.is_sampled = False
        self._function, self._call = function, call
        self._settings: list[dict[str, Any]] = [_CHEAP_GRADIENT, {}]

    def run(self) -> list[Any]:
        args, kwargs = jax.tree_util.tree_map(_for_jax, self._call)
        while True:
            try:
                with self._without_catalyst(self._settings[0]), _within_limit():
                    return _flat(self._function.original_function(*args, **kwargs))
            except _OutOfTime:
                raise NoReferenceError(f"plain PennyLane takes more than {MAX_SECONDS:g} s") from None
            except Exception:
                if len(self._settings) == 1:
                    raise
                del self._settings[0]

    @contextlib.contextmanager
    def _without_catalyst(self, settings: dict[str, Any]) -> Iterator[None]:
        usual = qml.QNode.__call__

        def call(qnode: Any, *args: Any, **kwargs: Any) -> Any:
            shots = kwargs.get("shots") or getattr(qnode, "_shots", None) or qnode.device.shots
            self.is_sampled |= bool(shots)
            if qnode.diff_method == "finite-diff":
                qnode = qnode.update(diff_method="best")
            return usual(qnode.update(**settings) if settings else qnode, *args, **kwargs)

        with contextlib.ExitStack() as stack:
            stack.enter_context(_replaced(qml.QNode, "__call__", call))
            # `qml.grad` would turn to Autograd, which has other rules for what it differentiates.
            for name, module in list(sys.modules.items()):
                if name.startswith("pennylane._grad") and hasattr(module, "compiler"):
                    posing = SimpleNamespace(
                        **{**vars(module.compiler), "active_compiler": lambda: "catalyst"}
                    )
                    stack.enter_context(_replaced(module, "compiler", posing))
            if qml.capture.enabled():
                qml.capture.disable()
                stack.callback(qml.capture.enable)
            yield


class _OutOfTime(BaseException):
    """No handler in the program's function may take it for an error of its own."""


@contextlib.contextmanager
def _within_limit() -> Iterator[None]:
    """Only the main thread can be interrupted. For any other, the host ends the run."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    deadline = time.thread_time() + MAX_SECONDS

    def check(*_: object) -> None:
        if time.thread_time() > deadline:
            raise _OutOfTime

    before = signal.signal(signal.SIGVTALRM, check)
    signal.setitimer(signal.ITIMER_VIRTUAL, 1, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@contextlib.contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
