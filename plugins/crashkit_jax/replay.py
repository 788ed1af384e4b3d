"""Plans the replay of a module: StableHLO from a capture, or HLO from a dump."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from crashkit import Bundle, Kind, ModuleReplay, NoReplay, Phase, ReplayRequest, RunPlan
from crashkit_jax import accelerators, gpus
from crashkit_jax.target import DEVICE_NAMES, MAX_DEVICES, Target

_DRIVER = Path(__file__).parent / "probe" / "driver.py"
_PLAIN_FLAG = re.compile(
    r"--(?!\w*dump|xla_force_host_platform_device_count)(xla|megascale)_\w+(=([\w,=+-]*|-?\d*\.\d+))?"
)
"""A flag that can name no file: a bundle may be a stranger's."""
_MAX_CPU_DEVICES = 4096
_NEVER_COMPILED = "|".join(
    (
        r"^cannot replay: (.+)",
        r"(Unknown flags? in XLA_FLAGS.*|Unknown command line flag .*|Illegal value .* for flag .*)",
        r"(No such compile option: .*|While setting option .*)",
        r"(The TPU is already in use.*)",
    )
)
_NO_SUCH_CALL = (
    r"(No (?:FFI handler registered|registered implementation) for .*|Custom emitter for \S+ not found)"
)


def plan(request: ReplayRequest) -> ModuleReplay | NoReplay:
    bundle = request.bundle
    target, options = Target.of(bundle), bundle.ir("options")
    module = bundle.crash.ir_with_role("input")
    is_from_dump = module is not None and module.format in ("hlo", "hlo-proto")
    if target is None or (options is None and not is_from_dump):
        return NoReplay("the module has no compile options with it")
    on_devices = target.uses_devices(bundle.crash.phase, request.interpreter)
    description = None
    if target.platform == "cuda" and target.topology:
        description = gpus.description_in(bundle, target.topology.chip)
        target = target if description else msgspec.structs.replace(target, topology=None)
    if obstacle := _obstacle(bundle, target, on_devices):
        return NoReplay(obstacle)
    job = {
        **msgspec.to_builtins(msgspec.structs.asdict(target)),
        "topology": None if on_devices else msgspec.to_builtins(target.topology),
        "fallback": msgspec.to_builtins(target.topology) if bundle.crash.phase != Phase.RUN else None,
        "description": description,
        "unit": bundle.crash.unit,
        "module": str(request.module),
        "options": options and str(options),
        "execute": on_devices and bundle.crash.phase == Phase.RUN,
        "same_release": request.is_same_compiler,
        "dump": request.dump and str(request.dump),
        "dump_kernels": request.dump is not None and "Mosaic" in bundle.crash.message,
    }
    usual = ModuleReplay(
        plan=RunPlan(
            command=(str(request.interpreter), str(_DRIVER), json.dumps(job)),
            cwd=request.scratch,
            variables=_variables(bundle, target, on_devices),
        ),
        makes_dump=True,
        invalid_if=_NEVER_COMPILED + (f"|{_NO_SUCH_CALL}" if target.moved_from else ""),
    )
    if bundle.crash.kind != Kind.MISCOMPILE:
        return usual
    from crashkit_jax.isolation.replay import comparing

    return comparing(bundle, usual) if on_devices else NoReplay("a wrong result takes a device to run on")


def _recorded_flags(bundle: Bundle, target: Target) -> dict[str, list[str]]:
    """By the variable that takes them. Those that could name a file are left out."""

    def plain(variable: str, dumped: Iterable[str]) -> list[str]:
        words = (*bundle.crash.environment.variables.get(variable, "").split(), *dumped)
        return list(filter(_PLAIN_FLAG.fullmatch, words))

    flags = {"XLA_FLAGS": plain("XLA_FLAGS", target.flags)}
    if target.platform == "tpu":
        flags["LIBTPU_INIT_ARGS"] = plain("LIBTPU_INIT_ARGS", target.libtpu_flags)
    return flags


def _obstacle(bundle: Bundle, target: Target, on_devices: bool) -> str | None:
    is_run = bundle.crash.phase == Phase.RUN
    device = DEVICE_NAMES.get(target.platform, target.platform)
    if not on_devices:
        if is_run and not target.moved_from:
            where = f"{target.processes} hosts" if (target.processes or 1) > 1 else f"the {device}"
            return f"the module failed while it ran, and running it takes {where}"
        if target.topology is None:
            return (
                f"the module was compiled for {target.platform}, which this machine does not have "
                "and the bundle does not describe"
            )
    elif is_run and target.host_callbacks:
        return "the module calls back into the program"
    if not 0 < len(target.devices) <= MAX_DEVICES or min(target.devices) < 0:
        return "the module names no devices that can exist"
    if target.platform == "cpu" and max(target.devices) >= _MAX_CPU_DEVICES:
        return "the module was compiled for devices of several processes"
    if not 0 < target.replicas <= len(target.devices):
        return "the module has more replicas than devices"
    return None


def _variables(bundle: Bundle, target: Target, on_devices: bool) -> dict[str, str]:
    flags = _recorded_flags(bundle, target)
    if target.platform == "cpu":
        flags["XLA_FLAGS"].append(f"--xla_force_host_platform_device_count={max(target.devices) + 1}")
    variables = {name: " ".join(words) for name, words in flags.items()}
    if not on_devices:  # Also on a machine that has them.
        return {**variables, **accelerators.variables_for("cpu")}
    if target.platform != "cpu":  # Each of several jobs would take most of a GPU's memory.
        variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    return variables
