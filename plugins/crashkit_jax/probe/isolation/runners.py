"""The ways to compile and run a module: `[PLATFORM:]default`, `unoptimised` or `without=PASS+PASS`."""

from __future__ import annotations

import contextlib
import functools
import re
import zlib
from collections import OrderedDict
from typing import Any, Callable, ContextManager, Sequence

import numpy as np
from jax._src.lib import xla_client

import jax

from .. import driver, versions
from .graph import UncheckableError, Value

OPTIMISATIONS = (
    *("algsimp", "constant_folding", "cse", "fusion", "multi_output_fusion", "reshape-mover"),
    *("transpose-folding", "tree_reduction_rewriter", "simplify-while-loops", "simplify-conditional"),
    *("while-loop-constant-sinking", "while-loop-invariant-code-motion", "simplify-fp-conversions"),
    *("dot-library-rewriter", "onednn-matmul-rewriter", "onednn-contraction-rewriter", "onednn-ops-rewriter"),
)
"""Passes that a module can do without. XLA ignores the names that a release does not have."""

_KEPT_EXECUTABLES = 1500
_OLD_EMITTERS = ("xla_cpu_use_fusion_emitters", False)

Attempt = Callable[[str], ContextManager[object]]
"""Goes around each use of the compiler, which may not survive it. It raises for a key that is known to kill."""


@functools.lru_cache(maxsize=None)
def _has_old_emitters() -> bool:
    """Some releases have a second code generator for the CPU, which shares few faults with the first."""
    device, options = jax.devices("cpu")[0], xla_client.CompileOptions()
    options.env_option_overrides = [_OLD_EMITTERS]
    try:
        versions.compile_module(device.client, b"func.func @main() { return }", [device], options)
    except (RuntimeError, ValueError):
        return False
    return True


def fit_to_parts(options: Any) -> Any:
    """Two of a program's options have an entry for each parameter or result of the whole."""
    options.executable_build_options.allow_spmd_sharding_propagation_to_parameters = [False]
    options.executable_build_options.allow_spmd_sharding_propagation_to_output = [True]
    return options


class Runner:
    def __init__(self, name: str, job: dict[str, Any] | None, attempt: Attempt | None = None) -> None:
        """`job` tells how the program had the module compiled. Without one, the options are the usual ones."""
        platform, _, self._mode = name.rpartition(":")
        self.platform = platform or (job["platform"] if job else "cpu")
        self._job = job if job and job["platform"] == self.platform else None
        self._attempt = attempt or (lambda key: contextlib.nullcontext())
        try:
            found = jax.devices(self.platform)
        except RuntimeError:
            raise UncheckableError(f"this machine has no {self.platform} back end") from None
        by_id = {each.id: each for each in found}
        if self._job and not set(self._job["devices"]) <= set(by_id):
            raise UncheckableError(
                f"it needs {len(self._job['devices'])} devices, and there are {len(found)}"
            )
        self._devices = [by_id[each] for each in self._job["devices"]] if self._job else found[:1]
        self._executables: OrderedDict[str, Any] = OrderedDict()
        self.is_sharded = len(self._devices) > 1
        self.is_as_recorded = self._job is not None

    @staticmethod
    def first_to_run(
        runners: Sequence[Runner], text: str, inputs: list[Any], outputs: Sequence[Value]
    ) -> list[Any]:
        for runner in runners[:-1]:
            with contextlib.suppress(UncheckableError):
                return runner.run(text, inputs, outputs)
        return runners[-1].run(text, inputs, outputs)

    def run(
        self, text: str, inputs: list[Any], outputs: Sequence[Value], *, is_whole: bool = False
    ) -> list[Any]:
        with self._attempt(f"{self.platform}:{self._mode}:{len(text)}:{zlib.crc32(text.encode())}"):
            try:
                return self._execute(self._compiled(text, is_whole), inputs, outputs)
            except (RuntimeError, ValueError) as error:
                self._executables[text] = error
                raise UncheckableError(f"XLA says: {' '.join(str(error).split())[:200]}") from error

    def _compiled(self, text: str, is_whole: bool) -> Any:
        if text not in self._executables:
            driver.register_kernels(text.encode())
            client, options = self._devices[0].client, self._options(is_whole)
            self._executables[text] = versions.compile_module(client, text.encode(), self._devices, options)
            if len(self._executables) > _KEPT_EXECUTABLES:
                self._executables.popitem(last=False)
        self._executables.move_to_end(text)
        if isinstance(self._executables[text], Exception):
            raise self._executables[text].with_traceback(None)
        return self._executables[text]

    def _options(self, is_whole: bool) -> Any:
        is_unoptimised = self._mode == "unoptimised"
        disabled = OPTIMISATIONS if is_unoptimised else re.findall(r"[=+]([^+]+)", self._mode)
        if self._job is None:
            options = xla_client.CompileOptions()
            options.executable_build_options.debug_options.xla_dump_to = ""
            options.executable_build_options.debug_options.xla_disable_hlo_passes = ",".join(disabled)
        else:
            job = {**self._job, "disabled": [*self._job.get("disabled", ()), *disabled]}
            options = (
                driver.options_for(job)
                if is_whole
                else fit_to_parts(driver.options_for({**job, "dump": None}))
            )
        if is_unoptimised:
            debug = options.executable_build_options.debug_options
            debug.xla_backend_optimization_level = 0
            debug.xla_cpu_enable_fast_math = False
            if self.platform == "cpu" and _has_old_emitters():
                options.env_option_overrides = [*options.env_option_overrides, _OLD_EMITTERS]
        return options

    def _execute(self, executable: Any, inputs: list[Any], outputs: Sequence[Value]) -> list[Any]:
        def shardings(protos: Any, count: int) -> list[Any]:
            if protos:
                return [versions.sharding_of(self._devices, each) for each in protos]
            return [versions.sharding_of(self._devices, xla_client.OpSharding())] * count

        places = [self._devices[0]] * len(inputs)
        if self.is_sharded:
            places = shardings(executable.get_parameter_shardings(), len(inputs))
        # Copies, since a module may write to a buffer that it was donated.
        arrays = [jax.device_put(np.array(each, order="C"), place) for each, place in zip(inputs, places)]
        shards = executable.execute_sharded(arrays).disassemble_into_single_device_arrays()
        if not self.is_sharded:
            return [np.array(each[0]) for each in shards]
        return [
            np.array(jax.make_array_from_single_device_arrays(value.shape, sharding, each))
            for value, sharding, each in zip(
                outputs, shardings(executable.get_output_shardings(), len(shards)), shards
            )
        ]
