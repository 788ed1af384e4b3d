"""Compiles a captured module, and runs it on generated inputs if it failed at run time.

Usage: python driver.py JOB, where JOB is the JSON that `crashkit_jax.replay` makes.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from jax._src import lib
from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jaxlib.mlir import ir

import jax

if TYPE_CHECKING:
    from crashkit.probe import current
    from crashkit_jax.probe import versions
    from crashkit_jax.probe.devices import compile_only_devices
else:
    from crashkit_probe import current
    from crashkit_probe_jax import versions
    from crashkit_probe_jax.devices import compile_only_devices

_PATH_OPTION = re.compile(r"dump|_dir$|_to$|_from$|_path$|_file")


def main(job: dict[str, Any]) -> None:
    with open(job["module"], "rb") as file:
        text = file.read()
    if job["module"].endswith((".hlo", ".hlo.pb")):
        text = from_hlo(text, is_proto=job["module"].endswith(".pb"))
    parameters = _parameter_types(text) if job["module"].endswith(".mlir") or job["execute"] else []
    options = options_for(job)
    jax.config.update("jax_enable_x64", True)  # So that 64-bit inputs stay so.
    if job.get("dump_kernels"):  # libtpu reads this when it is loaded, which is next.
        flag = f" --xla_mosaic_dump_to={os.path.relpath(os.path.join(job['dump'], 'mosaic'))}"
        os.environ["LIBTPU_INIT_ARGS"] = os.environ.get("LIBTPU_INIT_ARGS", "") + flag
    devices = _devices(job)
    if job.get("moved_from") or [device.id for device in devices] != job["devices"]:
        grid = np.array([device.id for device in devices]).reshape(options.num_replicas, -1)
        options.device_assignment = xla_client.DeviceAssignment.create(grid)
    register_kernels(text)
    with current().activity("jax", "compile", job["unit"]):
        executable = versions.compile_module(devices[0].client, text, devices, options)
    if job["execute"]:
        inputs = _inputs(parameters, executable, devices)
        with current().activity("jax", "run", job["unit"]):
            jax.block_until_ready(executable.execute_sharded(inputs).disassemble_into_single_device_arrays())


def _devices(job: dict[str, Any]) -> list[Any]:
    """Those with the recorded numbers, or else as many others in the same order."""
    wanted, topology = job["devices"], job.get("topology")
    if topology:
        jax.config.update("jax_platforms", "cpu")
        found = []
    else:
        found = jax.devices(job["platform"])
        if len(found) < len(wanted) or found[0].device_kind != job.get("device_kind"):
            topology = job.get("fallback")
    if topology:
        found = compile_only_devices(job["platform"], topology, job["description"])
    by_id = {device.id: device for device in found}
    if len(by_id) < len(wanted):
        sys.exit(f"cannot replay: the module needs {len(wanted)} devices, and there are {len(by_id)}")
    if not set(wanted) <= set(by_id):
        by_id = dict(zip(sorted(wanted), (by_id[each] for each in sorted(by_id))))
    return [by_id[each] for each in wanted]


def from_hlo(module: bytes, *, is_proto: bool) -> bytes:
    try:
        return versions.hlo_to_mlir(module if is_proto else versions.parse_hlo(module.decode())).encode()
    except (RuntimeError, ValueError) as error:
        sys.exit(f"cannot replay: this release does not read the HLO: {' '.join(str(error).split())[:300]}")


def _parameter_types(text: bytes) -> list[tuple[tuple[int, ...], Any] | None]:
    """Parsing also verifies the module. None stands for a type that no array has."""
    with mlir.make_ir_context() as context:
        context.allow_unregistered_dialects = True
        try:
            module = ir.Module.parse(text)
            function = ir.SymbolTable(module.operation)["main"]
        except (ir.MLIRError, KeyError) as error:
            sys.exit(f"cannot replay: {' '.join(str(error).split())[:300]}")
        dtypes = {}
        for dtype in map(np.dtype, jax._src.dtypes._jax_types):
            try:
                dtypes[str(mlir.dtype_to_ir_type(dtype))] = dtype
            except (TypeError, KeyError):
                continue
        tensors = [
            ir.RankedTensorType(each) if str(each).startswith("tensor") else None
            for each in function.type.inputs
        ]
        return [each and (tuple(each.shape), dtypes[str(each.element_type)]) for each in tensors]


def _recorded_options(job: dict[str, Any]) -> Any:
    with open(job["options"], "rb") as file:
        try:
            options = xla_client.CompileOptions.ParseFromString(file.read())
        except (RuntimeError, ValueError) as error:
            sys.exit(f"cannot replay: the compile options do not parse: {error}")
    return options if job["same_release"] else versions.carry_over(options, xla_client.CompileOptions())


def _options_of_dump(job: dict[str, Any]) -> Any:
    """A dump has no options. The module's header tells of those that matter to the partitioner."""
    from jax._src import compiler

    assignment = np.array(job["devices"]).reshape(job["replicas"], -1)
    options = compiler.get_compile_options(*assignment.shape, device_assignment=assignment)
    with open(job["module"], "rb") as file:
        versions.choose_partitioner(options, is_shardy=b"xla.sdy." in file.read())
    for name, allowed in job["propagation"].items():
        setattr(options.executable_build_options, f"allow_spmd_sharding_propagation_to_{name}", allowed)
    return options


def options_for(job: dict[str, Any]) -> Any:
    options = _recorded_options(job) if job["options"] else _options_of_dump(job)
    # The options froze the program's XLA_FLAGS. No path in them is ours to write to or to run tools from.
    overrides = {name: value for name, value in options.env_option_overrides if not _PATH_OPTION.search(name)}
    debug = options.executable_build_options.debug_options
    if job.get("moved_from") == "tpu" != job["platform"]:  # No other compiler knows libtpu's options.
        overrides = {name: value for name, value in overrides.items() if hasattr(debug, name)}
    overrides.update(job.get("overrides", {}))
    if job.get("disabled") and "xla_disable_hlo_passes" in overrides:
        debug.xla_disable_hlo_passes = overrides.pop("xla_disable_hlo_passes")
    options.env_option_overrides = list(overrides.items())
    defaults = xla_client.CompileOptions()
    for name in filter(_PATH_OPTION.search, dir(debug)):
        setattr(debug, name, getattr(defaults.executable_build_options.debug_options, name))
    if getattr(lib, "cuda_path", None):  # Where this interpreter has ptxas.
        debug.xla_gpu_cuda_data_dir = lib.cuda_path
    if job.get("disabled"):
        debug.xla_disable_hlo_passes = ",".join(
            filter(None, (debug.xla_disable_hlo_passes, *job["disabled"]))
        )
    if job.get("dump_passes"):
        debug.xla_dump_hlo_pass_re = job["dump_passes"]
    if job["dump"]:
        debug.xla_dump_to = job["dump"]
        debug.xla_dump_hlo_as_text = debug.xla_dump_hlo_as_proto = True
    return options


def register_kernels(text: bytes) -> None:
    """Some kernels are loaded by the lowering rules that call them, which a replay does not run."""
    if b"lapack_" in text or b"blas_" in text:
        lib.lapack._lapack.initialize()
    if b"mosaic_gpu" in text:
        importlib.import_module("jax.experimental.mosaic.gpu")


def _inputs(
    parameters: list[tuple[tuple[int, ...], Any] | None], executable: Any, devices: list[Any]
) -> list[Any]:
    random = np.random.default_rng(0)
    shardings = executable.get_parameter_shardings() if len(devices) > 1 else None
    inputs = []
    for index, parameter in enumerate(parameters):
        shape, dtype = parameter or ((0,), np.dtype(bool))  # JAX passes a token as an empty array.
        is_float = dtype.kind in "fc"
        value = (random.uniform(0.5, 1.5, shape) if is_float else np.ones(shape)).astype(dtype)
        inputs.append(
            jax.device_put(
                value, versions.sharding_of(devices, shardings[index]) if shardings else devices[0]
            )
        )
    return inputs


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
