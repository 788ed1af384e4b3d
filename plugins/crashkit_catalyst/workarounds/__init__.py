"""The changes that may get a Catalyst program past a failure of its compiler."""

from __future__ import annotations

from pathlib import Path

from crashkit.abilities.remedies import Remedy
from crashkit_catalyst.workarounds import devices, gradients, passes


def remedies() -> list[Remedy]:
    return [
        Remedy(
            name="diff-method", summary="Differentiate the QNode in another way", changes=gradients.of_qnodes
        ),
        Remedy(
            name="gradient-method", summary="Take the gradient by another method", changes=gradients.of_calls
        ),
        Remedy(name="device", summary="Use another device", changes=devices.changes),
        Remedy(name="pipeline", summary="Compile without an optional pass", changes=passes.changes),
    ]


def witness() -> Path:
    return Path(__file__).parent.parent / "probe" / "witness"
