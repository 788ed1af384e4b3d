"""Runs inside the user's interpreter, from the moment that the program imports `toyc`."""

from typing import Any, Callable

from crashkit_probe import Attachment, Module, Probe


def attach(probe: Probe) -> None:
    def compile(original: Callable[[str, str], Any], module: str, name: str = "main") -> Any:
        files = Module(lambda: [Attachment("input.toy", "toy", "input", module.encode())])
        with probe.activity("toy", "compile", name, files):
            return original(module, name)

    probe.after_import("toyc", lambda toyc: probe.intercept(toyc, "compile", compile))
