"""`ir/target.json`: what a module was compiled for, and whether this machine's devices can stand for that."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from crashkit import Bundle, CrashkitError, Phase
from crashkit.crash import IRFile
from crashkit.run import environments
from crashkit_jax import accelerators

FILE = IRFile("target.json", "json", "target")
GPU_DESCRIPTION = IRFile("gpu_target_config.pbtxt", "gpu-target-config", "device")
MAX_DEVICES = 1 << 16
DEVICE_NAMES = {"tpu": "TPU", "cuda": "GPU", "rocm": "GPU"}

_Word = Annotated[str, msgspec.Meta(pattern=r"^\w{1,40}\Z")]
_Count = Annotated[int, msgspec.Meta(gt=0, le=MAX_DEVICES)]
_SHAPE = r"^[1-9]\d{0,4}(x[1-9]\d{0,4}){1,2}\Z"


class Topology(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Devices, in the terms of `jax.experimental.topologies`."""

    chip: Annotated[str, msgspec.Meta(pattern=r"^[\w ]{1,40}\Z")]
    shape: Annotated[str, msgspec.Meta(pattern=_SHAPE)]
    """Of a TPU slice, in chips. For GPUs: partitions, hosts in each, and devices in each of those."""
    chips_per_host_bounds: tuple[_Count, _Count, _Count] | None = None
    chip_config_name: _Word | None = None
    wrap: tuple[bool, bool, bool] | None = None
    num_slices: _Count | None = None

    def of_tpu(self) -> Topology:
        """With the names that people use: `TPU v5 lite:2x2x1` is `v5e:2x2`, and `TPU v5` is a `v5p`."""
        chip = re.sub(r"^tpu (?=v)| ", "", re.sub(r"(?<=[5-9]) ?lite", "e", self.chip.lower()))
        chip = "v5p" if chip == "v5" else chip
        return msgspec.structs.replace(
            self,
            chip=chip,
            shape=self.shape if is_cubic(chip) else "x".join(self.shape.split("x")[:2]),
            # Their two cores act as one device, unless the program has split them.
            chip_config_name=(self.chip_config_name or "megacore") if chip in ("v4", "v5p") else None,
        )


class Target(msgspec.Struct, frozen=True, omit_defaults=True):
    platform: str
    devices: tuple[int, ...]
    host_callbacks: bool = False
    topology: Topology | None = None
    device_kind: str | None = None
    build: str | None = None
    """The back end's own account of its version."""
    compile_only: bool = False
    process: int | None = None
    processes: int | None = None
    moved_from: str | None = None
    """The platform that the module was lowered for, if this is a target that the user chose for it."""
    replicas: int = 1
    """This and the fields below stand in for the compile options of a module from a dump."""
    flags: tuple[str, ...] = ()
    libtpu_flags: tuple[str, ...] = ()
    propagation: dict[Literal["output", "parameters"], tuple[bool, ...]] = {}

    @classmethod
    def of(cls, bundle: Bundle) -> Target | None:
        path = bundle.ir(FILE.role)
        try:
            return cls.read(json.loads(path.read_bytes())) if path else None
        except (ValueError, RecursionError) as error:
            raise CrashkitError(f"the bundle {bundle.path} is damaged: in {FILE.path}, {error}.") from error

    @classmethod
    def read(cls, described: object) -> Target:
        target = msgspec.convert(described, cls)
        if target.platform == "tpu" and target.topology:
            return msgspec.structs.replace(target, topology=target.topology.of_tpu())
        return target

    def to_json(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self), indent=2).encode()

    def uses_devices(self, phase: Phase | None, interpreter: Path) -> bool:
        """Whether a replay takes this machine's devices, and not a client that only compiles."""
        if self.platform == "cpu":
            return True
        if self.compile_only or (self.processes or 1) > 1 or not accelerators.is_present(self.platform):
            return False
        if self.topology is None or phase == Phase.RUN:
            return True
        # A TPU adds nothing to a compilation, and serves one process at a time. A GPU adds autotuning.
        return self.platform == "cuda" and not _lacks_cuda_libraries(interpreter)


def is_cubic(chip: str) -> bool:
    """Whether a TPU's slices have three dimensions."""
    return not (chip in ("v2", "v3") or chip.endswith("e"))


def _lacks_cuda_libraries(interpreter: Path) -> bool:
    """An environment that crashkit built for a module has the compiler alone."""
    is_built = interpreter.is_relative_to(environments.root())
    return is_built and not any(interpreter.parent.parent.glob("lib/*/site-packages/nvidia/cudnn"))
