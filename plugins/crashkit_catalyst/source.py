"""What the reducer of Python programs should know about Catalyst."""

from __future__ import annotations

import re

from crashkit import Crash
from crashkit.abilities.source import PythonHints

_QJIT, _CATALYST = 'MODULE("pennylane").qjit', 'MODULE("catalyst")'
_CIRCUIT = re.compile(r"\bquantum\.device\b(?!_)")
_MEASUREMENT = re.compile(r"\bquantum\.(expval|var|probs|sample|counts|state)\b")
# Operations are printed in their own syntax or in the generic one, depending on the release.
_ALLOCATION = re.compile(r'quantum\.alloc(?:\( *|"\(\) <?\{nqubits_attr = )(\d+)')
_CONSTANT = re.compile(r"(%\w+) = .*stablehlo\.constant.*dense<(\d+)> : tensor<i64>")
_SCALAR = re.compile(r'(%\w+) = "?tensor\.extract\W+?(%\w+)')
_EXTRACT = re.compile(r"quantum\.extract\W+?%\w+(?:(?:, |\[)(%\w+)|(?:\[ *|\) <?\{idx_attr = )(\d+))")


def python_hints(crash: Crash) -> PythonHints:
    return PythonHints(
        preload=("pennylane", "catalyst", "pennylane_lightning.lightning_qubit"),
        aliases={"pennylane": "qml"},
        compiled_calls={
            f"{_QJIT}(FUNCTION)(*ARGUMENTS)": "",
            f"{_QJIT}({_CATALYST}.grad(FUNCTION))(*ARGUMENTS)": "grad",
            f"{_QJIT}({_CATALYST}.jacobian(FUNCTION))(*ARGUMENTS)": "grad|jacobian|vjp|jvp",
        },
        plainer=dict.fromkeys(("lightning.kokkos", "lightning.gpu"), "lightning.qubit"),
        shortcuts={"LLVM_DISABLE_SYMBOLIZATION": "1"},
        is_run_awaited=True,
    )


def has_drifted(original: str, candidate: str) -> bool:
    """A circuit may go as a whole, but not become one that no release could run.

    One that measures nothing trips the checks on its results for a reason of its own. One that uses a wire which
    its device lacks shows the same bug, but would go on failing once that is fixed.
    """
    before, after = (
        [each for each in re.split(r"\bfunc\.func\b", module) if _CIRCUIT.search(each)]
        for module in (original, candidate)
    )
    return any(
        any(map(fault, after)) and not any(map(fault, before)) for fault in (_is_silent, _lacks_a_wire)
    )


def _is_silent(circuit: str) -> bool:
    return not _MEASUREMENT.search(circuit)


def _lacks_a_wire(circuit: str) -> bool:
    values = dict(_CONSTANT.findall(circuit))
    values |= {name: values[source] for name, source in _SCALAR.findall(circuit) if source in values}
    wires = [values.get(name, number) for name, number in _EXTRACT.findall(circuit)]
    count = sum(map(int, _ALLOCATION.findall(circuit)))
    return count > 0 and any(int(each) >= count for each in wires if each)
