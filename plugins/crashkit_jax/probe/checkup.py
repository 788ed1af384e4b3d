"""The doctor's trial: start the back end, compile a tiny function and check its value."""

from __future__ import annotations

from collections.abc import Callable


def check(tell: Callable[[str, object], None]) -> None:
    import numpy as np

    import jax

    tell("jax version", jax.__version__)
    tell("jax file", jax.__file__)
    tell("step", "starting the back end")
    devices = jax.devices()
    tell("devices", f"{devices[0].platform}: {len(devices)} x {devices[0].device_kind}")
    tell("step", "compiling a tiny function")
    square = np.ones((2, 2), np.float32)
    total = float(jax.jit(lambda x: jax.numpy.tanh(x @ x - 2).sum() + x.sum())(square))
    if total != 4:
        raise ArithmeticError(f"the result is {total}, not 4")
