"""Runs inside the user's interpreter, and writes down each module before JAX hands it to XLA.

It wraps JAX's functions as their modules are imported. It imports nothing of JAX's and starts no back end.
"""

from __future__ import annotations

import functools
import json
import os
import sys
import threading
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from crashkit.probe import Attachment, Module, Probe
else:
    from crashkit_probe import Attachment, Module

from . import devices, kernels, versions
from .launches import Computation, Launches

_GPU_DESCRIPTION = ("gpu_target_config.pbtxt", "gpu-target-config", "device")


def attach(probe: Probe) -> None:
    hooks = _Hooks(probe)
    probe.after_import("jax._src.traceback_util", hooks.on_traceback_util)
    probe.after_import("jax._src.source_info_util", _hide_probe_frames)
    probe.after_import("jax._src.interpreters.mlir", hooks.on_mlir)
    probe.after_import("jax._src.compiler", hooks.on_compiler)
    probe.after_import("jax._src.interpreters.pxla", hooks.on_pxla)
    probe.after_import("jax", hooks.on_jax)
    if os.environ.get("CRASHKIT_RECORD") or os.environ.get("CRASHKIT_COMPARE"):
        from .isolation import recorder

        recorder.attach(probe)


def _hide_probe_frames(module: Any) -> None:
    """JAX would take them for the user's, in tracebacks and in the locations that it puts in the IR."""
    for package in (__name__, "crashkit_probe"):
        module.register_exclusion(sys.modules[package].__path__[0] + os.sep)


def _as_text(module: Any, **options: bool) -> bytes:
    text: bytes = module.operation.get_asm(binary=True, enable_debug_info=True, **options)
    return text


class _Hooks:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._launches = Launches(probe)
        self._thread = threading.local()
        self._sees_compiler = False
        self._descriptions: dict[int, devices.Description] = {}

    def on_traceback_util(self, module: Any) -> None:
        _hide_probe_frames(module)
        self._probe.intercept(module, "filter_traceback", self._filter_traceback)

    def on_mlir(self, module: Any) -> None:
        self._probe.intercept(module, "lower_jaxpr_to_module", self._lower)
        self._probe.intercept(module, "dump_module_message", self._keep_invalid_module)

    def on_compiler(self, module: Any) -> None:
        # Above the persistent cache, so that a module which comes from there is known when it runs.
        self._probe.intercept(module, "compile_or_get_cached", self._compile)
        self._sees_compiler = True

    def on_pxla(self, module: Any) -> None:
        for name in ("UnloadedMeshExecutable", "UnloadedPmapExecutable"):
            if hasattr(module, name):
                self._probe.intercept(getattr(module, name), "load", self._load)
        self._probe.intercept(module.ExecuteReplicated, "__call__", self._launches.execute)

    def on_jax(self, module: Any) -> None:
        if not self._sees_compiler:
            release = getattr(module, "__version__", "unknown")
            self._probe.note(f"The probe could not attach to JAX {release}, so no module was captured.")

    def _filter_traceback(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        error = sys.exc_info()[1]
        if error is not None:
            self._probe.guard(lambda: self._probe.keep_origin(error))
        return original(*args, **kwargs)

    def _lower(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        name = args[0] if args else kwargs.get("module_name")
        if kwargs.get("backend") is not None:
            self._probe.guard(lambda: self._note_devices(kwargs["backend"]))
        outer = getattr(self._thread, "lowering", None)
        with self._probe.activity("jax", "lower", versions.unit_name(str(name))) as self._thread.lowering:
            try:
                return original(*args, **kwargs)
            except Exception as error:
                self._thread.lowering.locate(
                    self._probe.guard(functools.partial(kernels.failing_line, error))
                )
                raise
            finally:
                self._thread.lowering = outer

    def _keep_invalid_module(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        def keep() -> None:
            text = _as_text(args[0], print_generic_op_form=True)
            self._thread.lowering.extra[:] = [Attachment("input.mlir", "stablehlo", "input", text)]

        if getattr(self._thread, "lowering", None) is not None:
            self._probe.guard(keep)
        return original(*args, **kwargs)

    def _compile(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        computation = self._probe.guard(lambda: self._describe(*args, **kwargs))
        if computation is None:
            return original(*args, **kwargs)
        self._probe.guard(self._launches.forget_finished)
        with self._probe.activity("jax", "compile", computation.unit, computation.module):
            executable = original(*args, **kwargs)
        self._thread.compiled = (id(executable), computation)
        return executable

    def _describe(
        self,
        backend: Any,
        computation: Any,
        devices: Any,
        compile_options: Any,
        host_callbacks: Any,
        *_: Any,
        **__: Any,
    ) -> Computation:
        description = self._note_devices(backend)
        options = Attachment(
            "options.pb", "xla-compile-options", "options", compile_options.SerializeAsString()
        )
        target = {
            **description.target,
            "devices": [device.id for device in devices.flat],
            "host_callbacks": bool(host_callbacks),
        }

        config = description.gpu_config

        def serialise() -> list[Attachment]:
            text = _as_text(computation, assume_verified=True)
            return [
                Attachment("input.mlir", "stablehlo", "input", text),
                options,
                Attachment.json("target.json", "target", target),
                *([Attachment(*_GPU_DESCRIPTION, config.encode())] if config else []),
            ]

        name = str(computation.operation.attributes["sym_name"]).strip('"')
        return Computation(name, Module(serialise))

    def _note_devices(self, backend: Any) -> devices.Description:
        description = self._descriptions.get(id(backend))
        if description is None:
            description = self._descriptions[id(backend)] = devices.Description(backend)
            if description.target["platform"] != "cpu":
                self._probe.guard(description.add_accelerator)
            if description.target["platform"] == "tpu":
                self._probe.fact("tpu_logs", devices.tpu_log_folder())
        self._probe.fact("devices", description.summary)
        self._probe.fact("target", json.dumps(description.target))
        return description

    def _load(self, original: Callable[..., Any], unloaded: Any, *args: Any, **kwargs: Any) -> Any:
        compiled, self._thread.compiled = getattr(self._thread, "compiled", None), None
        loaded = original(unloaded, *args, **kwargs)
        if compiled is not None:
            self._probe.guard(lambda: self._launches.register(loaded, *compiled))
        return loaded
