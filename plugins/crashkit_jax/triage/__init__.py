"""Triage, the ladder and the compile probe. Advice needs none of them, so each is imported when it is called."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from crashkit.abilities.triage import Climb, Compiles, Ladder, Triage
    from crashkit.abilities.trials import Bench, Observation

PROBE = Path(__file__).parent / "probe"

_PLUGINS = {"cuda": "jax-cuda", "rocm": "jax-rocm", "tpu": "libtpu"}


def devices_for(packages: Mapping[str, str], variables: Mapping[str, str]) -> str | None:
    """Where the packages are not known, a device that is there is taken to have its plugin."""
    from crashkit_jax import accelerators

    asked = variables.get("JAX_PLATFORMS", "").replace("gpu", "cuda,rocm")
    for platform in asked.split(",") if asked else _PLUGINS:
        has_plugin = not packages or any(name.startswith(_PLUGINS.get(platform, "")) for name in packages)
        if accelerators.is_present(platform) and (asked or has_plugin):
            return platform
    return None


def triage(bench: Bench, plain: Observation | None, *, thorough: bool) -> Triage:
    from crashkit_jax.triage.routine import Routine

    return Routine(bench, thorough).run(plain)


def compiles(bench: Bench, shown: Sequence[str]) -> Compiles:
    from crashkit_jax.triage import recompilation

    return recompilation.compiles(bench, shown)


def ladder(bench: Bench, climb: Climb) -> Ladder:
    from crashkit_jax.triage import climbing

    return climbing.ladder(bench, climb)


def ladder_here(
    function: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    static: Sequence[str],
) -> Ladder:
    from crashkit_jax.triage import climbing

    return climbing.ladder_here(function, args, kwargs, static)


def ladder_script() -> Path:
    return PROBE / "ladder.py"
