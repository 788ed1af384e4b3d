"""What the reducer of Python programs should know about Catalyst."""

from __future__ import annotations

import re

from crashkit import Crash
from crashkit.abilities.source import PythonHints

_QJIT, _CATALYST = 'MODULE("pennylane").qjit', 'MODULE("catalyst")'
_CIRCUIT = re.compile(r"\bquantum\.device\b(?!_)")
_MEASUREMENT = re.compile(r"\bquantum\.(expval|var|probs|sample|counts|state)\b")


def python_hints(crash: Crash) -> PythonHints:
    return PythonHints(
        preload=("pennylane", "catalyst", "pennylane_lightning.lightning_qubit"),
        aliases={"pennylane": "qml"},
        compiled_calls=(
            f"{_QJIT}(FUNCTION)(*ARGUMENTS)",
            f"{_QJIT}({_CATALYST}.grad(FUNCTION))(*ARGUMENTS)",
            f"{_QJIT}({_CATALYST}.jacobian(FUNCTION))(*ARGUMENTS)",
        ),
        plainer=dict.fromkeys(("lightning.kokkos", "lightning.gpu"), "lightning.qubit"),
        shortcuts={"LLVM_DISABLE_SYMBOLIZATION": "1"},
        is_run_awaited=True,
    )


def has_drifted(original: str, candidate: str) -> bool:
    """A circuit may go as a whole. One that measures nothing trips checks on its results for a reason of its own."""
    return _silent_circuits(candidate) > _silent_circuits(original)


def _silent_circuits(module: str) -> int:
    functions = re.split(r"\bfunc\.func\b", module)
    return sum(bool(_CIRCUIT.search(each)) and not _MEASUREMENT.search(each) for each in functions)
