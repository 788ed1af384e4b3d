"""What cannot be reproduced without the device: execution, and a GPU's autotuning."""

from __future__ import annotations

import re
from pathlib import Path

from crashkit import Bundle, Phase, Verdict
from crashkit.abilities.backends import Caveat
from crashkit_jax import accelerators
from crashkit_jax.target import DEVICE_NAMES, Target

_AUTOTUNING = re.compile(r"autotun|AlgorithmPicker|algorithm_picker|profil\w+ failed", re.IGNORECASE)


def missing_device(bundle: Bundle) -> str | None:
    platform = accelerators.platform_of(bundle.crash.environment)
    if accelerators.is_present(platform):
        return None
    return f"the program ran on a {DEVICE_NAMES.get(platform, platform)}, and this machine has none"


def caveat(bundle: Bundle, verdict: Verdict, interpreter: Path) -> Caveat | None:
    crash, target = bundle.crash, Target.of(bundle)
    if target is None or verdict not in (Verdict.PASSES, Verdict.DIFFERENT):
        return None
    said = []
    if not target.uses_devices(crash.phase, interpreter):
        device = DEVICE_NAMES[target.platform]
        if crash.phase == Phase.RUN and verdict == Verdict.PASSES:
            return Caveat(f"it compiles, but it failed while it ran, and running it takes a {device}", True)
        if target.platform == "cuda" and (target.moved_from or not target.compile_only):
            place = crash.compiler_location.file if crash.compiler_location else ""
            if verdict == Verdict.PASSES and _AUTOTUNING.search(
                " ".join((crash.message, place, *crash.frames))
            ):
                return Caveat("it compiles, but it failed in autotuning, which runs kernels on a GPU", True)
            said.append("without a GPU nothing is autotuned, so a real one may get other kernels")
    if target.moved_from and target.moved_from != target.platform:
        said.append(f"the module is as JAX lowered it for {target.moved_from}")
    if target.moved_from and verdict == Verdict.PASSES and crash.phase != Phase.RUN:
        said.insert(0, "it was compiled, and not run")
    return Caveat("; ".join(said)) if said else None
