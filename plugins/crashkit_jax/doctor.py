"""Examines an installation of JAX: its plugins, the platforms that it is told to use, and a tiny compilation."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.specifiers import SpecifierSet

from crashkit.abilities.doctor import Attempt, Clinic, Examination, Problem, Trial, in_python
from crashkit.abilities.installation import Installation, requirement
from crashkit_jax import accelerators, toolkit

_PROBE = Path(__file__).parent / "probe" / "checkup.py"
_PROVIDERS = {"cuda": ("jax-cuda*",), "rocm": ("jax-rocm*",), "tpu": ("libtpu", "libtpu-nightly")}
_EXTRAS = {"cuda": "cuda12", "rocm": "rocm", "tpu": "tpu"}
_LEAVING_NO_TRACE = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "JAX_COMPILATION_CACHE_DIR": None,
    "JAX_DUMP_IR_TO": None,
}
"""A trial takes no GPU's whole memory, and adds nothing to the user's dumps and caches."""


def examine(clinic: Clinic) -> Examination | None:
    python = clinic.python
    if python is None or "jax" not in python.modules:
        return None
    trial = Trial(
        command=in_python(python, ("numpy", "jaxlib", "jax"), _PROBE),
        variables=_LEAVING_NO_TRACE,
        rewritten=_dumping_to(clinic.scratch),
        platform=_platform(python),
    )
    attempt = clinic.attempt(trial)
    cuda = toolkit.examine(clinic, python)
    names = ["jax", *python.matching("jaxlib"), *python.matching(*sum(_PROVIDERS.values(), ()), "numpy")]
    devices = {"devices": attempt.facts["devices"]} if "devices" in attempt.facts else {}
    return Examination(
        facts={"versions": ", ".join(map(python.label, names)), **devices, **cuda.facts},
        problems=[
            *_plugins(python),
            *_libtpu(python),
            *_platforms_asked_for(python),
            *cuda.problems,
            *clinic.diagnose(trial, attempt),
        ],
        notes=[*_notes(python, attempt), *cuda.notes],
        works=attempt.failure is None,
    )


def _dumping_to(scratch: Path) -> dict[str, str]:
    flags = re.sub(
        r"(--xla_dump_to=)\S+", lambda found: f"{found[1]}{scratch}", os.environ.get("XLA_FLAGS", "")
    )
    return {"XLA_FLAGS": flags} if flags else {}


def _asked_for() -> tuple[str, list[str]]:
    name = "JAX_PLATFORMS" if os.environ.get("JAX_PLATFORMS") else "JAX_PLATFORM_NAME"
    return name, [each for each in os.environ.get(name, "").split(",") if each]


def _is_provided(python: Installation, platform: str) -> bool:
    """conda's jaxlib has the plugin's files, and older ones the back end itself, without its metadata."""
    if python.matching(*_PROVIDERS[platform]) or platform in python.versions.get("jaxlib", ""):
        return True
    return "jaxlib" in python.versions and any(python.file("jaxlib", "jax_plugins").glob(f"*{platform}*"))


def _platform(python: Installation) -> str:
    """The one that JAX would choose."""
    asked = _asked_for()[1]
    hidden = ["cuda"] if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") else []
    usable = (
        each
        for each in _PROVIDERS
        if each not in hidden and _is_provided(python, each) and accelerators.is_present(each)
        if not asked or asked[0] == each or (asked[0] == "gpu" and each != "tpu")
    )
    return next(usable, "cpu")


def _platforms_asked_for(python: Installation) -> Iterator[Problem]:
    """No trial can show these, since each runs with `JAX_PLATFORMS` set to what this machine has."""
    variable, asked = _asked_for()
    has_others = any(each.entry_points.select(group="jax_plugins") for each in python.distributions.values())
    for name in asked:
        platform = ("rocm" if _is_provided(python, "rocm") else "cuda") if name == "gpu" else name
        cure = f"unset {variable}"
        if platform not in _PROVIDERS:
            if platform in ("cpu", "proxy") or has_others:
                continue
            reason = "JAX knows no such platform"
        elif not accelerators.is_present(platform):
            if platform == "cuda" and variable == "JAX_PLATFORMS" and "cpu" in asked:
                continue  # JAX passes over CUDA where it sees no GPU.
            reason = "this machine has no such device"
        elif not _is_provided(python, platform):
            reason, cure = (
                "its plugin is not installed",
                python.install(_with_extra(python, _EXTRAS[platform])),
            )
        else:
            continue
        yield Problem(check="platform", summary=f"{variable} asks for {name}, and {reason}", cure=cure)


def _with_extra(python: Installation, extra: str) -> str:
    return f"jax[{extra}]" + (f"=={python.versions['jax']}" if "jax" in python.versions else "")


def _plugins(python: Installation) -> Iterator[Problem]:
    parts = python.matching("jax-*-plugin", "jax-*-pjrt")
    families = sorted({each.split("-")[1] for each in parts if each.startswith(("jax-cuda", "jax-rocm"))})
    cuda = [each for each in families if each.startswith("cuda")]
    if len(cuda) > 1:
        kept = toolkit.best_of(cuda)
        others = [each for each in parts if each.split("-")[1] in cuda and each.split("-")[1] != kept]
        yield Problem(
            check="several-plugins",
            summary=f"the plugins for {' and '.join(cuda)} are installed at once, and only one can register",
            cure=python.uninstall(*others),
            is_fatal=True,
        )
        families = [each for each in families if each == kept or each not in cuda]
    # If jaxlib itself is the wrong one, its cure will bring it to the version of jax.
    is_sound = python.fits("jaxlib", python.requirements("jax").get("jaxlib", SpecifierSet()))
    anchor = "jaxlib" if is_sound else "jax"
    release = re.match(r"\d+\.\d+\.\d+", python.versions.get(anchor, ""))
    for family in families if release else ():
        pair = [f"jax-{family}-plugin", f"jax-{family}-pjrt"]
        wanted = f"=={release and release[0]}"
        if wrong := [each for each in pair if not python.fits(each, SpecifierSet(wanted))]:
            found = " and ".join(python.label(each) if each in parts else f"no {each}" for each in wrong)
            yield Problem(
                check="plugin",
                summary=f"{python.label(anchor)} needs plugins of its own version, and finds {found}",
                cure=python.install(*(each + wanted for each in pair)),
                is_fatal=True,
            )


def _libtpu(python: Installation) -> Iterator[Problem]:
    installed = python.matching(*_PROVIDERS["tpu"])
    wanted = {
        name: spec for name, spec in python.requirements("jax", "tpu").items() if name.startswith("libtpu")
    }
    if installed and wanted and not any(python.fits(name, spec) for name, spec in wanted.items()):
        needed = " ".join(requirement(name, spec) for name, spec in wanted.items())
        yield Problem(
            check="plugin",
            summary=f"{python.label('jax')} was released for {needed}, and finds {python.label(installed[0])}",
            cure=python.install(_with_extra(python, "tpu")),
            is_fatal=accelerators.is_present("tpu"),
        )


def _notes(python: Installation, attempt: Attempt) -> Iterator[str]:
    imported = attempt.facts.get("jax file")
    if imported and "jax" in python.versions and attempt.facts["jax version"] != python.versions["jax"]:
        yield f"`import jax` gives {attempt.facts['jax version']} from {imported}, not {python.label('jax')}."
    for platform, extra in _EXTRAS.items():
        is_provided, is_present = _is_provided(python, platform), accelerators.is_present(platform)
        if is_present and not is_provided:
            yield f"JAX cannot use this machine's {platform} device: {python.install(_with_extra(python, extra))}"
        elif is_provided and not is_present:
            yield f"JAX has its {platform} plugin, and this machine has no such device."
