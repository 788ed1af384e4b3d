"""Another simulator, or the same one with its wires stated."""

from __future__ import annotations

import re
from collections.abc import Iterator

from crashkit.abilities.remedies import Case, Change
from crashkit.analysis.workarounds.python_file import applied, keyword_of, literal_of
from crashkit.analysis.workarounds.python_program import PythonProgram, Use, places
from crashkit_catalyst.workarounds.involved import module_of

_SIMULATORS = {
    "lightning.qubit": ("pennylane-lightning", "LightningSimulator"),
    "lightning.kokkos": ("pennylane-lightning-kokkos", "LightningKokkosSimulator"),
}
"""With the package that has each, and its name in a module."""
_KEPT = ("null.qubit", "default.qubit", "default.mixed")
"""The first computes nothing, so that no other can stand for it. Catalyst does not compile for the others."""


def changes(case: Case) -> list[Change]:
    module, uses = module_of(case), PythonProgram(case.sources).uses(r"pennylane\.device")
    if module and "quantum.device" not in module:
        return []
    return [*_with_wires(module, uses), *_swapped(case, module, uses)]


def _name_of(use: Use) -> object:
    return literal_of(use.arguments[0] if use.arguments else keyword_of(use.call, "name"))


def _with_wires(module: str, uses: list[Use]) -> Iterator[Change]:
    bare = [each for each in uses if not each.arguments[1:] and keyword_of(each.call, "wires") is None]
    # The frontend computes even a fixed wire from a constant, and prints its own operations in the generic form.
    defined = dict(re.findall(r'(%\w+) = (?:\w+\.constant dense<|"?tensor\.extract(?:"\(| ))(%?\w+)', module))
    indices = re.findall(r'quantum\.extract(?: %[\w#]+\[ *|"\(%[\w#]+(?:, |\) .*idx_attr = ))(%?\w+)', module)
    wires = [defined.get(defined.get(each, ""), each) for each in indices]
    if bare and wires and all(map(str.isdecimal, wires)):
        count = max(map(int, wires)) + 1
        yield Change(
            summary=f"Give the device its wires at {places(bare)}",
            cost=f"The device has {count} from the start, and a circuit can use no more.",
            files=applied(edit for use in bare for edit in use.with_keyword("wires", str(count))),
        )


def _swapped(case: Case, module: str, uses: list[Use]) -> Iterator[Change]:
    for name, (package, in_module) in _SIMULATORS.items():
        others = [each for each in uses if _name_of(each) not in (name, *_KEPT)]
        given = (
            (each, each.arguments[0] if each.arguments else keyword_of(each.call, "name")) for each in others
        )
        edits = [edit for use, node in given if node for edit in use.file.replace(node, f'"{name}"')]
        if edits and package in case.versions and f'"{in_module}"' not in module:
            yield Change(
                summary=f"Use the device {name} at {places(others)}",
                cost="It is a simulator on the CPU, and its speed differs with the number of wires and threads.",
                files=applied(edits),
            )
