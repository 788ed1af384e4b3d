"""The changes that may get a JAX program past a failure of XLA."""

from __future__ import annotations

from pathlib import Path

from crashkit.abilities.remedies import Remedy
from crashkit_jax.workarounds import barriers, flags, one_jit


def remedies() -> list[Remedy]:
    return [
        Remedy(
            name="pass", summary="Disable the guilty pass", changes=flags.without_pass, needs_program=False
        ),
        Remedy(
            name="pass-in-one-jit", summary="Disable the guilty pass for one jit", changes=one_jit.changes
        ),
        Remedy(name="barrier", summary="Add an optimization barrier", changes=barriers.changes),
        Remedy(
            name="flag", summary="Set another flag of the back end", changes=flags.others, needs_program=False
        ),
        Remedy(name="no-jit", summary="Run without jit", changes=flags.without_jit, is_last_resort=True),
    ]


def witness() -> Path:
    return Path(__file__).parent.parent / "probe" / "witness"
