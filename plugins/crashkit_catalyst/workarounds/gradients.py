"""Other ways to differentiate: a QNode's `diff_method`, and the `method` of `grad` and its relatives."""

from __future__ import annotations

import re

from crashkit.abilities.remedies import Case, Change
from crashkit.analysis.workarounds.python_file import Edit, applied, keyword_of, literal_of
from crashkit.analysis.workarounds.python_program import Use, places
from crashkit_catalyst.workarounds.involved import CATALYST, choices, module_of

_QNODE = r"pennylane(?:\.workflow)?\.(?:qnode|QNode)"
_GRADIENT = rf"(?:{CATALYST}|pennylane)\.(?:grad|value_and_grad|jacobian|jvp|vjp)"
_INEXACT = "Finite differences run the function once more for each parameter, and keep about half the digits."
_DIFF_METHODS = {
    "parameter-shift": "It runs the circuit twice for each gate parameter, which is exact but slower than adjoint.",
    "adjoint": "It needs a simulator, and takes expectation values only.",
    "finite-diff": _INEXACT,
}


def of_qnodes(case: Case) -> list[Change]:
    module = module_of(case)
    if not _differentiates(case):
        return []
    present = set(re.findall(r'diff_method = "([\w-]+)"', module))
    # Where the program asks for the gradient itself, `method="fd"` is the plainer way to finite differences.
    passed_over = ["finite-diff"] if any(choices(case, _GRADIENT)) else []
    return [
        Change(
            summary=f'Use diff_method="{method}" at {places(uses)}',
            cost=cost,
            files=applied(edit for use in uses for edit in use.with_keyword("diff_method", f'"{method}"')),
        )
        for method, cost in _DIFF_METHODS.items()
        if {method} != present and method not in passed_over
        for uses in list(choices(case, _QNODE))[:1]
    ]


def of_calls(case: Case) -> list[Change]:
    changes = []
    for uses in choices(case, _GRADIENT) if _differentiates(case) else ():
        is_fd = all(literal_of(keyword_of(use.call, "method")) == "fd" for use in uses)
        method = "auto" if is_fd else "fd"
        changes.append(
            Change(
                summary=f'Use method="{method}"{"" if is_fd else " (finite differences)"} at {places(uses)}',
                cost="The QNodes must support their own diff_method." if is_fd else _INEXACT,
                files=applied(edit for use in uses for edit in _with_method(use, method)),
            )
        )
    return changes


def _differentiates(case: Case) -> bool:
    module = module_of(case)
    return "gradient." in module if module else any(choices(case, _GRADIENT))


def _with_method(use: Use, method: str) -> list[Edit]:
    step = keyword_of(use.call, "h")
    without_step = use.file.replace(step, "None") if step is not None and method == "auto" else []
    if use.call is None:
        return use.file.surround(use.node, "", f'(method="{method}")')
    return [*use.with_keyword("method", f'"{method}"'), *without_step]
