"""Reads from a module's dumped files which accelerator it was compiled for, and with which flags."""

from __future__ import annotations

import re
from collections.abc import Callable

import msgspec

from crashkit_jax.target import Target, Topology

Reader = Callable[[str], str]
"""The text of the module's file whose name ends so, or nothing."""

_GENERATIONS = {
    "JELLYFISH": "TPU v2",
    "DRAGONFISH": "TPU v3",
    "PUFFERFISH": "TPU v4",
    "VIPERFISH": "TPU v5",
    "GHOSTLITE": "TPU v6",
}
_CHANGED = re.compile(
    r"^# (\w+) in the current tpu_comp_env has a non-default value\. Default flag value: ?(.*)\n"
    r'\1(?:: (.*)| \{\n *spec: "(.*)")?',
    re.MULTILINE,
)
_SWITCHES = {"ENABLED": "true", "DISABLED": "false", "AUTO": "auto"}
_SLICE_IDS = 100_000


def with_accelerator(target: Target, read: Reader, names: str) -> Target:
    """`names` are those of the module's files. A target that they describe badly stays without a topology."""
    if target.platform not in ("tpu", "cuda"):
        return target
    target = _with_assignment(target, read("execution_options.txt"))
    try:
        return _tpu(target, read) if target.platform == "tpu" else _gpu(target, read, names)
    except msgspec.ValidationError:
        return target


def _with_assignment(target: Target, options: str) -> Target:
    """On a TPU, the place of each device in the mesh decides how collectives are compiled."""
    blocks = re.findall(r"computation_devices \{([^}]*)\}", options)
    partitions = [map(int, re.findall(r"replica_device_ids: (\d{1,9})", block)) for block in blocks]
    devices = tuple(each for replica in zip(*partitions, strict=False) for each in replica)
    return msgspec.structs.replace(target, devices=devices) if len(devices) == len(target.devices) else target


def _tpu(target: Target, read: Reader) -> Target:
    arguments = read("target_arguments.txt")
    target = msgspec.structs.replace(
        target,
        # libtpu is another build of XLA than jaxlib, with other defaults for back ends that it does not have.
        flags=tuple(each for each in target.flags if not each.startswith(("--xla_cpu_", "--xla_gpu_"))),
        libtpu_flags=_libtpu_flags(read("tpu_comp_env.txt"), read("flagfile")),
    )
    described = (read("topology.textproto") or read("topology.pb")).replace("\\n", " ").replace("\n", " ")
    named = re.search(r"TFRT (TPU[\w ]{1,20}?) Built on [\w :()]{1,60} cl/\d+", described)
    generation = _GENERATIONS.get(_value(arguments, "version").removeprefix("TPU_VERSION_"))
    if generation and (_value(arguments, "variant") == "lite" or generation == "TPU v6"):
        generation += " lite"
    kind = named[1] if named else generation
    if kind is None:
        return target
    on_host, hosts = (
        [int(each) if each.isdecimal() else 1 for each in _axes(arguments, name)]
        for name in ("chips_per_host_bounds", "host_bounds")
    )
    bounds = [chips * count for chips, count in zip(on_host, hosts, strict=True)]
    slices = max(target.devices) // _SLICE_IDS
    topology = {
        "chip": kind,
        "shape": "x".join(map(str, bounds)),
        "chips_per_host_bounds": on_host,
        "chip_config_name": _value(arguments, "chip_config_name") or None,
        "wrap": [each == "true" for each in _axes(arguments, "wrap")],
        "num_slices": max(slices, 2) if slices else None,
    }
    return msgspec.structs.replace(
        target,
        topology=msgspec.convert(topology, Topology).of_tpu(),
        device_kind=kind,
        build=named[0] if named else None,
    )


def _libtpu_flags(environment: str, flagfile: str) -> tuple[str, ...]:
    """The environment marks those that differ from their defaults. One given as a flag is spelt in the flagfile."""
    given = dict(re.findall(r"^--(\w+)='?(.*?)'?$", flagfile, re.MULTILINE))
    flags = []
    for name, default, value, spec in _CHANGED.findall(environment):
        effective = _SWITCHES.get(value, value.strip('"')) or spec
        if chosen := given[name] if given.get(name, default) != default else effective:
            flags.append(f"--{name}={chosen}")
    return tuple(flags)


def _gpu(target: Target, read: Reader, names: str) -> Target:
    config = read("gpu_target_config.pbtxt")
    capability = _block(config, "cuda_compute_capability")
    named = re.search(r"\bsm_(\d+)\.(\d)", names)
    if major := _value(capability, "major"):
        chip = f"sm_{major}{_value(capability, 'minor') or 0}"
    elif named:
        chip = f"sm_{named[1]}{named[2]}"
    else:
        return target
    topology = msgspec.convert({"chip": chip, "shape": f"1x1x{len(target.devices)}"}, Topology)
    kind = _value(config, "device_description_str") or None
    return msgspec.structs.replace(target, topology=topology, device_kind=kind)


def _value(text: str, name: str) -> str:
    found = re.search(rf'\b{name}: *(?:"(.*?)"|(\w{{1,40}}))', text)
    return (found[1] or found[2] or "") if found else ""


def _block(text: str, name: str) -> str:
    found = re.search(rf"\b{name} *\{{([^}}]*)\}}", text)
    return found[1] if found else ""


def _axes(text: str, name: str) -> list[str]:
    return [_value(_block(text, name), axis) for axis in "xyz"]
