"""The packages that a back end's compiler comes in. CUDA's libraries are not among them: only running needs those."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Mapping

from crashkit import Bundle
from crashkit.abilities.backends import Needs
from crashkit_jax.target import DEVICE_NAMES, Target

_COMPILERS = {"tpu": "libtpu*", "cuda": "jax-cuda*-pjrt", "rocm": "jax-rocm*-pjrt"}
_PACKAGES = {
    "tpu": ("libtpu*",),
    "cuda": ("jax-cuda*", "nvidia-cuda-nvcc*"),
    "rocm": ("jax-rocm*",),
}
_PTXAS = {"12": "nvidia-cuda-nvcc-cu12", "13": "nvidia-cuda-nvcc"}


def of_backend(platform: str, packages: Mapping[str, str]) -> dict[str, str]:
    patterns = _PACKAGES.get(platform, ())
    return {name: packages[name] for pattern in patterns for name in fnmatch.filter(packages, pattern)}


def needs(bundle: Bundle) -> Needs:
    environment, target = bundle.crash.environment, Target.of(bundle)
    platform = environment.target.platform if environment.target else target.platform if target else "cpu"
    pins = {pin.partition("==")[0]: pin for pin in environment.compiler_requirements}
    others = {name for each in _PACKAGES.keys() - {platform} for name in of_backend(each, pins)}
    requirements = [pin for name, pin in pins.items() if name not in others]
    recorded, release = of_backend(platform, environment.packages), environment.packages.get("jax")
    has_compiler = bool(fnmatch.filter(recorded, _COMPILERS.get(platform, "")))
    # A compiler that was no package, as under TPU_LIBRARY_PATH, can be found only by trying.
    is_unpackaged = release and not has_compiler and not (target and target.moved_from)
    if platform not in ("tpu", "cuda") or is_unpackaged:
        return Needs(requirements=tuple(requirements), versions=recorded)
    version = (
        f"=={release}" if release and re.fullmatch(r"[\w.!+]+", release) else ""
    )  # A stranger's, perhaps.
    if platform == "tpu":
        install = [f"jax[tpu]{version}"]
        lacking = [] if has_compiler else install
    else:
        major = "13" if "jax-cuda13-pjrt" in recorded else "12"
        install = [f"jax-cuda{major}-plugin{version}", _PTXAS[major]]
        lacking = [each for each in install if each.partition("==")[0] not in pins]
    return Needs(
        requirements=(*requirements, *lacking) if requirements else (),
        versions=recorded,
        packages=(_COMPILERS[platform],),
        name=f"{DEVICE_NAMES[platform]} compiler",
        install=" ".join(f"'{each}'" if "[" in each else each for each in install),
    )
