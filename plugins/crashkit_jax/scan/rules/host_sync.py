from __future__ import annotations

import ast

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Call, Check, Frame, quote

_FETCHING = {"float", "int", "bool", "numpy.array", "numpy.asarray", "jax.device_get"}
_CLOCKS = ("time", "timeit", "perf_counter", "default_timer", "datetime", "google_benchmark", "benchmark")


class HostSync(Check):
    """Fetching now and then, or to decide whether to stop, is how such loops are meant to be written."""

    rule = Rule(
        code="JAX401",
        name="host-sync",
        summary="A result fetched from the device at every step of a loop",
        fix="Keep it on the device, and fetch it after the loop or every so many steps.",
        is_error=False,
    )

    def call(self, frame: Frame, call: Call) -> None:
        node = call.node
        if call.name == "jax.device_get" and node.args and call.positional[0].is_abstract:
            message = f"`device_get` fetches nothing, as {quote(node.args[0])} is traced {frame.under}"
            frame.report(self.flaw(node, message))
        if call.name in _FETCHING and call.positional and call.positional[0].computed:
            fetched = node.args[0]
        elif call.receiver.computed and isinstance(node.func, ast.Attribute) and _waits(call.method, frame):
            fetched = node.func.value
        else:
            return
        if not frame.is_deciding:
            message = f"each step of the loop waits for the device to deliver {quote(fetched)}"
            frame.report_if_repeated(self.flaw(node, message), needs_heat=True)


def _waits(method: str, frame: Frame) -> bool:
    """Whoever has a clock at hand waits in order to measure."""
    if method == "block_until_ready":
        return not any(map(frame.scope.find, _CLOCKS))
    return method in ("item", "tolist")
