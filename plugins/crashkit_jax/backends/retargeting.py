"""Gives a module to another back end than the one that it was lowered for."""

from __future__ import annotations

import math
import re
import shutil
from pathlib import Path

import msgspec

from crashkit import Bundle, CrashkitError, NoReplay
from crashkit.bundle import IR
from crashkit.crash import IRFile
from crashkit_jax.backends.recording import target_of
from crashkit_jax.gpus import GPUS
from crashkit_jax.target import FILE, GPU_DESCRIPTION, MAX_DEVICES, Target, Topology, is_cubic

_TPUS = ("v2", "v3", "v4", "v5e", "v5p", "v6e", "tpu7x")
_ALIASES = {
    "gpu": "cuda",
    "v5litepod": "v5e",
    "v5lite": "v5e",
    "trillium": "v6e",
    "7x": "tpu7x",
    "v7x": "tpu7x",
    "v7": "tpu7x",
    "ironwood": "tpu7x",
    **{gpu.name.lower(): chip for chip, gpu in GPUS.items()},
    **{alias: chip for chip in GPUS for alias in (f"{chip}a", chip.replace("_", ""))},
}
_DEFAULTS = {"tpu": "v5e", "cuda": "sm_80"}
_TWO_DEVICES_A_CHIP = ("v2", "v3", "tpu7x")
_CALL = re.compile(
    rb'custom_call @"?([\w$.]+)|(?:call_target_name = |custom_call_target=)"([\w$.]+)"'
    rb"|(tpu_custom_call|mosaic_gpu\w*|__gpu\$xla\.gpu\.triton)"  # As they stand in a proto.
)
_NATIVE_CALLS = {
    r"tpu_custom_call": ("tpu", "a Mosaic kernel"),
    r"mosaic_gpu\w*": ("cuda", "a Mosaic GPU kernel"),
    r"__gpu\$xla\.gpu\.triton|triton_kernel_call\w*": ("cuda", "a Triton kernel"),
    r"__cu\S+|cu(solver|blas|sparse|dnn)?_\w+": ("cuda", "a call to a CUDA library"),
    r"(lapack|blas)_\w+|(dynamic_)?ducc_fft": ("cpu", "a call to a CPU library"),
    r"xla_\w*python_cpu_callback": ("cpu", "a Python callback"),
    r"xla_\w*python_gpu_callback": ("cuda", "a Python callback"),
}


def retargeted(bundle: Bundle, name: str, folder: Path) -> Bundle | NoReplay:
    platform, chip, shape = _parse(name)
    recorded, module = Target.of(bundle), bundle.ir()
    if recorded is None or module is None:
        return NoReplay("this failure has no module to give to another back end")
    if obstacle := _native_call(module.read_bytes(), platform):
        return NoReplay(obstacle)
    own = recorded.topology if recorded.platform == platform else None
    is_own = platform == recorded.platform == "cpu" or (
        own is not None and chip in (None, own.chip) and shape in (None, own.shape)
    )
    count = len(recorded.devices)
    target = msgspec.structs.replace(recorded, moved_from=recorded.platform, compile_only=platform != "cpu")
    if not is_own or platform == "cpu":
        target = msgspec.structs.replace(
            target,
            platform=platform,
            devices=tuple(range(count)),
            topology=None
            if platform == "cpu"
            else _topology(platform, chip or _DEFAULTS[platform], shape, count),
            device_kind=None,
            build=None,
            process=None,
            processes=None,
        )
    dropped = (FILE.role, *(() if is_own else (GPU_DESCRIPTION.role,)))
    files = [each for each in bundle.crash.ir if each.role not in dropped]
    copies = [IRFile(f"{IR}/{Path(each.path).name}", each.format, each.role) for each in (*files, FILE)]
    (folder / IR).mkdir()
    for original, copy in zip(files, copies, strict=False):
        shutil.copyfile(bundle.file(original.path), folder / copy.path)
    (folder / copies[-1].path).write_bytes(target.to_json())
    moved = Bundle(
        folder, msgspec.structs.replace(bundle.crash, ir=tuple(copies), ir_verdict=None, program=None)
    )
    environment = msgspec.structs.replace(moved.crash.environment, devices=None, target=target_of(moved, {}))
    return Bundle(folder, msgspec.structs.replace(moved.crash, environment=environment))


def _parse(name: str) -> tuple[str, str | None, str | None]:
    words = [_ALIASES.get(word, word) for word in name.strip().lower().split(":")]
    platform, chip, shape = (*words, None, None)[:3]
    known = {"cpu": (), "tpu": _TPUS, "cuda": tuple(GPUS)}
    if platform not in known or len(words) > (3 if platform == "tpu" else 2 if platform == "cuda" else 1):
        raise CrashkitError(
            f"unknown target {name!r}. Give cpu, tpu:CHIP[:TOPOLOGY] or cuda:CHIP, such as tpu:v5e or cuda:sm_80."
        )
    if chip is not None and chip not in known[platform]:
        raise CrashkitError(f"unknown chip in {name!r}. Those for {platform}: {', '.join(known[platform])}.")
    is_shape = re.fullmatch(r"[1-9]\d{0,3}(x[1-9]\d{0,3}){1,2}", shape or "")
    if shape is not None and not (is_shape and math.prod(map(int, shape.split("x"))) <= MAX_DEVICES):
        raise CrashkitError(f"{shape!r} is not a TPU topology. Give one such as 2x4 or 4x4x4.")
    return platform, chip, shape


def _native_call(module: bytes, platform: str) -> str | None:
    for name in dict.fromkeys(b"".join(groups).decode() for groups in _CALL.findall(module)):
        for pattern, (home, what) in _NATIVE_CALLS.items():
            if home != platform and re.fullmatch(pattern, name):
                return f"the module has {what} ({name}), which only the {home} back end compiles"
    return None


def _topology(platform: str, chip: str, shape: str | None, devices: int) -> Topology:
    """The smallest with that many devices, unless the user has chosen."""
    if platform == "cuda":
        return Topology(chip=chip, shape=f"1x1x{devices}")
    bounds = list(map(int, shape.split("x"))) if shape else [2, 2, 1] if is_cubic(chip) else [2, 2]
    while not shape and math.prod(bounds) * (2 if chip in _TWO_DEVICES_A_CHIP else 1) < devices:
        bounds[max(index for index, size in enumerate(bounds) if size == min(bounds))] *= 2
    return Topology(
        chip=chip,
        shape="x".join(map(str, bounds)),
        chips_per_host_bounds=(min(bounds[0], 2), min(bounds[1], 2), 1),
    ).of_tpu()
