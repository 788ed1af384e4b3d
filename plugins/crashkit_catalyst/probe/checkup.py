"""The doctor's trial: compile, link and run a circuit of one gate."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def check(tell: Callable[[str, object], None]) -> None:
    import pennylane as qml

    def flip(angle: float) -> Any:
        qml.RX(angle, wires=0)
        return qml.expval(qml.PauliZ(0))

    tell("step", "loading lightning.qubit")
    circuit = qml.QNode(flip, qml.device("lightning.qubit", wires=1))
    tell("step", "compiling a tiny circuit")
    value = float(qml.qjit(circuit)(3.141592653589793))
    if not abs(value + 1) < 1e-6:
        raise ArithmeticError(f"the result is {value}, not -1")
