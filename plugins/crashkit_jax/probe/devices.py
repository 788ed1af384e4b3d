"""Describes a client's devices so that one which only compiles can be made for them, and makes that.

A real client and a compile-only one are read alike: through their devices and their topology's attributes.
"""

from __future__ import annotations

import os
import re
import sys
from typing import Any

from . import versions


class Description:
    """Of all the devices of one client."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend  # So that no other gets its id.
        platform = versions.platform_of(backend)
        self.target: dict[str, Any] = {"platform": platform}
        self.summary = versions.describe_devices(backend, platform)
        self.gpu_config: str | None = None

    def add_accelerator(self) -> None:
        backend, devices, platform = self.backend, self.backend.devices(), self.target["platform"]
        is_compile_only = "CompileOnly" in type(backend).__name__
        self.target.update(
            device_kind=devices[0].device_kind,
            build=" ".join(backend.platform_version.replace("PJRT C API", "").split()),
            compile_only=is_compile_only,
            process=None if is_compile_only else backend.process_index(),
            processes=len({device.process_index for device in devices}),
        )
        if platform == "tpu" and hasattr(devices[0], "coords"):
            self.target["topology"] = _tpu_topology(devices)
        elif platform == "cuda" and hasattr(devices[0], "compute_capability"):
            self.target["topology"] = _gpu_topology(devices)
            self.gpu_config = _attribute(devices, "target_config")


def tpu_log_folder() -> str:
    return os.path.abspath(os.environ.get("TPU_LOG_DIR") or "/tmp/tpu_logs")


def compile_only_devices(platform: str, topology: dict[str, Any], description: str | None) -> list[Any]:
    from jax.experimental import topologies

    options = dict(topology)
    chip, shape = options.pop("chip"), options.pop("shape")
    try:
        if platform == "tpu":
            return list(topologies.get_topology_desc(f"{chip}:{shape}", "tpu", **options).devices)
        return list(
            topologies.get_topology_desc(chip, platform, target_config=description, topology=shape).devices
        )
    except (RuntimeError, ValueError) as error:
        said = " ".join(str(error).split())[:300]
        if re.search("TPU support not installed|topology not implemented", said):
            sys.exit(f"cannot replay: this interpreter has no compiler for {platform}")
        sys.exit(f"cannot replay: this compiler does not take the target {platform}:{chip}:{shape}: {said}")


def _attribute(devices: list[Any], name: str) -> Any:
    from jax._src.lib import xla_client

    try:
        return getattr(xla_client.get_topology_for_devices(devices), name, None)
    except (RuntimeError, AttributeError):  # Not every client has a topology.
        return None


def _bounds(devices: list[Any]) -> list[int]:
    return [max(axis) - min(axis) + 1 for axis in zip(*(device.coords for device in devices))]


def _tpu_topology(devices: list[Any]) -> dict[str, Any]:
    slices = {getattr(device, "slice_index", 0) for device in devices}
    in_slice = [each for each in devices if getattr(each, "slice_index", 0) == min(slices)]
    on_host = [each for each in in_slice if each.process_index == in_slice[0].process_index]
    wrap = _attribute(devices, "wrap")
    topology = {
        "chip": devices[0].device_kind,
        "shape": "x".join(map(str, _bounds(in_slice))),
        "chips_per_host_bounds": _bounds(on_host),
        "chip_config_name": "legacy" if any(device.core_on_chip for device in devices) else None,
        "wrap": wrap and [bool(each) for each in wrap],
        "num_slices": len(slices) if len(slices) > 1 else None,
    }
    return {name: value for name, value in topology.items() if value}


def _gpu_topology(devices: list[Any]) -> dict[str, Any]:
    hosts = len({device.process_index for device in devices})
    partitions = len({getattr(each, "partition_index", getattr(each, "slice_index", 0)) for each in devices})
    if hosts % partitions:
        partitions = 1
    return {
        "chip": "sm_" + re.sub(r"\D", "", devices[0].compute_capability),
        "shape": f"{partitions}x{hosts // partitions}x{-(-len(devices) // hosts)}",
    }
