"""Plans the replay of a module: StableHLO from a capture, or HLO from a dump."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Literal

import msgspec

from crashkit import CrashkitError, ModuleReplay, NoReplay, Phase, ReplayRequest, RunPlan
from crashkit_jax import accelerators

_DRIVER = Path(__file__).parent / "probe" / "driver.py"
_PLAIN_FLAG = re.compile(r"--xla_(?!dump|force_host_platform_device_count)\w+(=[\w,=+-]*)?")
"""A flag that can name no file: a bundle may be a stranger's."""
_MAX_DEVICES = 4096


class Target(msgspec.Struct, frozen=True):
    """`ir/target.json`: what the module was compiled for."""

    platform: str
    devices: tuple[int, ...]
    host_callbacks: bool = False
    replicas: int = 1
    """This and the fields below stand in for the compile options of a module from a dump."""
    flags: tuple[str, ...] = ()
    propagation: dict[Literal["output", "parameters"], tuple[bool, ...]] = {}


def plan(request: ReplayRequest) -> ModuleReplay | NoReplay:
    bundle = request.bundle
    described, options = bundle.ir("target"), bundle.ir("options")
    module = bundle.crash.ir_with_role("input")
    is_from_dump = module is not None and module.format in ("hlo", "hlo-proto")
    if described is None or (options is None and not is_from_dump):
        return NoReplay("the module has no compile options with it")
    try:
        target = msgspec.convert(json.loads(described.read_bytes()), Target)
    except ValueError as error:
        raise CrashkitError(f"the bundle {bundle.path} is damaged: in {described.name}, {error}.") from error
    execute = bundle.crash.phase == Phase.RUN
    if not accelerators.is_present(target.platform):
        return NoReplay(f"the module was compiled for {target.platform}, which this machine does not have")
    if execute and target.host_callbacks:
        return NoReplay("the module calls back into the program")
    if not target.devices or not 0 <= min(target.devices) <= max(target.devices) < _MAX_DEVICES:
        return NoReplay("the module was compiled for devices of several processes")
    if not 0 < target.replicas <= len(target.devices):
        return NoReplay("the module has more replicas than devices")

    recorded = [*bundle.crash.environment.variables.get("XLA_FLAGS", "").split(), *target.flags]
    flags = [
        *filter(_PLAIN_FLAG.fullmatch, recorded),
        f"--xla_force_host_platform_device_count={max(target.devices) + 1}",
    ]
    job = {
        **msgspec.to_builtins(target),
        "unit": bundle.crash.unit,
        "module": str(request.module),
        "options": options and str(options),
        "execute": execute,
        "same_release": request.is_same_compiler,
        "dump": request.dump and str(request.dump),
    }
    return ModuleReplay(
        plan=RunPlan(
            command=(str(request.interpreter), str(_DRIVER), json.dumps(job)),
            cwd=request.scratch,
            variables={"XLA_FLAGS": " ".join(flags)},
        ),
        makes_dump=True,
        invalid_if=r"^cannot replay: (.+)|(Unknown flags? in XLA_FLAGS.*)",
    )
