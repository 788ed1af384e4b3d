"""Runs inside the user's interpreter, and writes down each module before Catalyst compiles, links or runs it.

Catalyst hands its IR to a separate program and deletes the file when that fails. The text kept here is the
very string that goes into that file.
"""

from __future__ import annotations

import os
import sys
import threading
import weakref
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from crashkit.probe import Attachment, Module, Probe
else:
    from crashkit_probe import Attachment, Module

from . import versions

MAX_RECORDED_ELEMENTS = 64
"""Scalars, and integer arrays up to this size, steer loops and wires. Only their values are kept."""

Original = Callable[..., Any]


def attach(probe: Probe) -> None:
    hooks = _Hooks(probe)
    probe.after_import("catalyst.compiler", hooks.on_compiler)
    probe.after_import("catalyst.compiled_functions", hooks.on_compiled_functions)
    probe.after_import("catalyst.jit", hooks.on_jit)
    probe.after_import("catalyst", hooks.on_catalyst)


class _Hooks:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._thread = threading.local()
        self._libraries: weakref.WeakKeyDictionary[Any, tuple[str, Module]] = weakref.WeakKeyDictionary()
        self._sees_compiler = False

    def on_compiler(self, module: Any) -> None:
        self._compiler = module
        self._probe.intercept(module.Compiler, "run_from_ir", self._compile)
        self._sees_compiler = True
        self._probe.intercept(module.Compiler, "run", self._compile_module)
        self._probe.intercept(module.LinkerDriver, "run", self._link)
        self._probe.intercept(module, "_catalyst", self._compile_from_stdin)

    def on_compiled_functions(self, module: Any) -> None:
        self._probe.intercept(module.SharedObjectManager, "open", self._load)
        self._probe.intercept(module.CompiledFunction, "args_to_memref_descs", self._note_call)
        self._probe.intercept(module.CompiledFunction, "_exec", self._execute)

    def on_jit(self, module: Any) -> None:
        for method, phase in (("capture", "trace"), ("generate_ir", "lower")):
            self._probe.intercept(module.QJIT, method, self._step(phase))

    def on_catalyst(self, module: Any) -> None:
        if not self._sees_compiler:
            release = getattr(module, "__version__", "unknown")
            self._probe.note(f"The probe could not attach to Catalyst {release}, so no module was captured.")

    def _step(self, phase: str) -> Original:
        def step(original: Original, function: Any, *args: Any, **kwargs: Any) -> Any:
            with self._probe.activity("catalyst", phase, str(getattr(function, "__name__", "unknown"))):
                return original(function, *args, **kwargs)

        return step

    def _module(self, text: str | bytes, name: str, arguments: list[str]) -> Module:
        site_packages = os.path.dirname(sys.modules["catalyst"].__path__[0])
        options = {"name": name, "arguments": arguments, "site_packages": site_packages}
        return Module(
            lambda: [
                Attachment("input.mlir", "mlir", "input", text.encode() if isinstance(text, str) else text),
                Attachment.json("options.json", "options", options),
            ]
        )

    def _compile_module(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        self._thread.operation = getattr(args[1], "operation", None) if len(args) > 1 else None
        try:
            return original(*args, **kwargs)
        finally:
            self._thread.operation = None

    def _compile(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        def describe(compiler: Any, ir: str, module_name: str, *_: Any, **__: Any) -> tuple[str, Module, str]:
            arguments = versions.pipeline_arguments(self._compiler, compiler.options)
            return module_name, self._module(ir, module_name, arguments), ir

        described = self._probe.guard(lambda: describe(*args, **kwargs))
        self._thread.compiled = described and described[:2]
        if described is None:
            return original(*args, **kwargs)
        with self._probe.activity("catalyst", "compile", *described[:2]) as activity:
            try:
                return original(*args, **kwargs)
            except Exception:
                activity.extra += self._probe.guard(lambda: self._located(described[2])) or []
                raise

    def _located(self, text: str) -> list[Attachment]:
        """The same module with the user's lines in it, if it can be laid over the input line by line."""
        operation = getattr(self._thread, "operation", None)
        if operation is None:
            return []
        located = operation.get_asm(enable_debug_info=True, use_local_scope=True, assume_verified=True)
        if located.strip().count("\n") != text.strip().count("\n"):
            return []
        return [Attachment("located.mlir", "mlir", "located", located.encode())]

    def _compile_from_stdin(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        """`.mlir_opt` and its like."""
        text = kwargs.get("stdin")
        name = self._probe.guard(lambda: versions.module_name(text)) if text else None
        if not text or name is None:
            return original(*args, **kwargs)
        module = self._probe.guard(lambda: self._module(text, name, versions.flatten(args)))
        with self._probe.activity("catalyst", "compile", name, module):
            return original(*args, **kwargs)

    def _link(self, original: Original, *args: Any, **kwargs: Any) -> Any:
        with self._probe.activity("catalyst", "link", *(getattr(self._thread, "compiled", None) or (None,))):
            return original(*args, **kwargs)

    def _load(self, original: Original, library: Any, *args: Any, **kwargs: Any) -> Any:
        compiled, self._thread.compiled = getattr(self._thread, "compiled", None), None
        if compiled is not None:
            self._libraries.setdefault(library, compiled)
        with self._probe.activity("catalyst", "link", *self._libraries.get(library, (None,))):
            return original(library, *args, **kwargs)

    def _note_call(self, original: Original, function: Any, *args: Any, **kwargs: Any) -> Any:
        converted = original(function, *args, **kwargs)
        self._thread.call = self._probe.guard(lambda: _describe_call(function, converted[1]))
        return converted

    def _execute(self, original: Original, library: Any, *args: Any, **kwargs: Any) -> Any:
        call, self._thread.call = getattr(self._thread, "call", None), None
        unit, module = self._libraries.get(library, (None, None))
        with self._probe.activity("catalyst", "run", unit, module, [call] if call and module else []):
            return original(library, *args, **kwargs)


def _describe_call(function: Any, arrays: list[Any]) -> Attachment:
    def describe(array: Any) -> dict[str, Any]:
        limit = MAX_RECORDED_ELEMENTS if array.dtype.kind in "iub" else 1 if array.dtype.kind == "f" else 0
        values = array.ravel().tolist() if array.size <= limit else None
        return {"shape": array.shape, "dtype": array.dtype.name, "values": values}

    call = {
        "function": function.func_name,
        "results": [str(each) for each in function.restype or ()],
        "arguments": [describe(each) for each in arrays],
    }
    return Attachment.json("call.json", "call", call)
