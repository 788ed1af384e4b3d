"""A pipeline without one optional pass: one of Catalyst's own, or one that the program asks for."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator

from crashkit import Phase, Verdict
from crashkit.abilities.remedies import Case, Change
from crashkit.analysis.workarounds.python_file import Edit, applied, keyword_of
from crashkit.analysis.workarounds.python_program import PythonProgram, Use, places
from crashkit.lab import Experiment
from crashkit_catalyst import experiments
from crashkit_catalyst.workarounds.involved import CATALYST, choices, module_of

_QJIT = rf"(?:{CATALYST}|pennylane)\.qjit"
_OPTIONAL = {
    "promote-buffers-to-stack": "Small temporaries go on the heap, which slows tight loops.",
    "buffer-hoisting": "Temporaries are allocated where they are used, which may be slower.",
    "buffer-loop-hoisting": "Temporaries are allocated in each round of a loop, which is slower.",
    "eliminate-empty-tensors": "Some arrays are copied that need not be.",
    "cse": "Repeated classical work is no longer shared.",
}
"""Those that only optimise. Most of the pipeline lowers, and nothing compiles without it."""


def changes(case: Case) -> list[Change]:
    return [*_without_requested(case), *_without_own(case)]


def _without_requested(case: Case) -> Iterator[Change]:
    program = PythonProgram(case.sources)
    names = dict.fromkeys(
        re.findall(r'apply_registered_pass(?: |".*pass_name = )"([\w-]+)"', module_of(case))
    )
    blamed = re.sub(r"\W|pass$", "", (case.bundle.crash.pass_ or "").lower())
    for name in sorted(names, key=lambda each: each.replace("-", "") != blamed):
        uses = program.uses(rf"(?:{CATALYST}|pennylane(?:\.transforms)?)\.{name.replace('-', '_')}")
        if uses:
            yield Change(
                summary=f"Leave out the pass {name} at {places(uses)}",
                cost=f"The circuit is compiled as it is written, without what {name} does to it.",
                files=applied(edit for use in uses for edit in _removed(use)),
            )


def _removed(use: Use) -> list[Edit]:
    if use.decorated:
        return use.file.remove_decorator(use.node)
    if not use.arguments:
        return use.file.replace(use.node, "(lambda circuit: circuit)")
    circuit = use.arguments[0]
    text = use.file.source(circuit)
    return use.file.replace(
        use.node, text if isinstance(circuit, ast.Name | ast.Call | ast.Attribute) else f"({text})"
    )


def _without_own(case: Case) -> Iterator[Change]:
    uses = next(choices(case, _QJIT), None)
    lab, module = case.lab, case.bundle.ir()
    if uses is None or lab is None or module is None:
        return
    steps = experiments.steps_of(lab)

    def without(names: list[str]) -> Experiment:
        return experiments.without_symbolizer(
            experiments.through([each for each in steps if each.name not in names])
        )

    present = {each.name for each in steps}
    optional = [name for name in _OPTIONAL if name in present]
    cures_any = (
        case.bundle.crash.phase == Phase.RUN or lab.run(without(optional), module).verdict != Verdict.SAME
    )
    # Whether the guilty pass is optional, the module and then the comparison will show.
    guilty = [[name] for name in case.suspects() if name in present and name not in optional]
    for group in filter(None, guilty + ([[name] for name in optional] if cures_any else [optional])):
        texts = tuple(dict.fromkeys(each.text for each in steps if each.name in group))
        what = f"the optional passes ({', '.join(group)})" if group[1:] else f"the pass {group[0]}"
        yield Change(
            summary=f"Compile without {what} at {places(uses)}",
            cost=_OPTIONAL.get(
                group[0], "The function may run slower, and a later edit to it may need the pass."
            ),
            files=applied(edit for use in uses for edit in _with_pipelines(use, texts)),
            screen=without(group),
        )


def _with_pipelines(use: Use, texts: tuple[str, ...]) -> list[Edit]:
    options, imports = use.file.spell("catalyst.CompileOptions", use.node)
    own = keyword_of(use.call, "pipelines")
    stages = f"{options}().get_stages()" if own is None else use.file.source(own)
    test = f"not in {json.dumps(texts)}" if texts[1:] else f"!= {json.dumps(texts[0])}"
    value = f"[(stage, [p for p in passes if p {test}]) for stage, passes in {stages}]"
    edits = (
        use.with_keyword("pipelines", value)
        if use.call
        else use.file.surround(use.node, "", f"(pipelines={value})")
    )
    return [*(imports if own is None else ()), *edits]
