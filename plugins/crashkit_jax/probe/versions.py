"""What differs between JAX releases, chosen by feature."""

from __future__ import annotations

import re
from typing import Any

_CARRIED_OPTIONS = ("num_replicas", "num_partitions", "device_assignment", "parameter_is_tupled_arguments")
_CARRIED_BUILD_OPTIONS = (
    *("use_spmd_partitioning", "use_auto_spmd_partitioning", "use_shardy_partitioner"),
    *("allow_spmd_sharding_propagation_to_parameters", "allow_spmd_sharding_propagation_to_output"),
)


def unit_name(name: str) -> str:
    """Lowering calls a function `jit(f)` or `jit_f`, and its module is always `jit_f`."""
    return re.sub(r"[^\w.-]", "_", re.sub(r"^(\w+)\((.*)\)$", r"\1_\2", name))


def platform_of(backend: Any) -> str:
    if backend.platform != "gpu":
        return str(backend.platform)
    return "rocm" if "rocm" in backend.platform_version.lower() else "cuda"


def describe_devices(backend: Any, platform: str) -> str:
    devices = backend.devices()
    processes = len({device.process_index for device in devices})
    return f"{platform}: {len(devices)} x {devices[0].device_kind}, process count {processes}"


def compile_module(backend: Any, text: bytes, devices: list[Any], options: Any) -> Any:
    from jax._src.lib import xla_client

    if "CompileOnly" in type(backend).__name__ and "computation: object" in backend.compile.__doc__:
        from jax._src.interpreters import mlir

        with mlir.make_ir_context() as context:
            context.allow_unregistered_dialects = True
            return backend.compile(mlir.ir.Module.parse(text), xla_client.DeviceList(tuple(devices)), options)
    if hasattr(backend, "compile_and_load") and "CompileOnly" not in type(backend).__name__:
        return backend.compile_and_load(text, xla_client.DeviceList(tuple(devices)), options)
    if "executable_devices" in backend.compile.__doc__:
        return backend.compile(text, xla_client.DeviceList(tuple(devices)), options)
    return backend.compile(text, options)


def carry_over(recorded: Any, fresh: Any) -> Any:
    """Options freeze the defaults of their release. For another release, keep only what the program chose."""
    pairs = (
        (recorded, fresh, (*_CARRIED_OPTIONS, "env_option_overrides")),
        (recorded.executable_build_options, fresh.executable_build_options, _CARRIED_BUILD_OPTIONS),
    )
    for source, target, names in pairs:
        for name in names:
            if getattr(source, name, None) is not None:
                setattr(target, name, getattr(source, name))
    return fresh


def sharding_of(devices: list[Any], proto: Any) -> Any:
    from jax._src import sharding_impls

    return sharding_impls.GSPMDSharding(devices, proto)


def parse_hlo(text: str) -> bytes:
    """HLO text as a serialised module. The parser invents the values of elided constants."""
    from jax._src.lib import xla_client

    parse = getattr(xla_client._xla, "hlo_module_from_text", None) or xla_client.hlo.hlo_module_from_text
    return bytes(parse(text).as_serialized_hlo_module_proto())


def hlo_to_mlir(module: bytes) -> str:
    from jax._src.lib import xla_client

    return str(xla_client._xla.mlir.xla_computation_to_mlir_module(xla_client.XlaComputation(module)))


def choose_partitioner(options: Any, *, is_shardy: bool) -> None:
    build = options.executable_build_options
    build.use_spmd_partitioning = options.num_partitions > 1
    if hasattr(build, "use_shardy_partitioner"):
        build.use_shardy_partitioner = is_shardy
