"""Finds the instructions of a module that crash the compiler alone, or else the fewest that do so together."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from crashkit import plugins
from crashkit.abilities.isolation import Computation, Finding
from crashkit.analysis.results import ResultFolder
from crashkit.analysis.workbench import NoModuleError, Settings, Workbench, open_workbench
from crashkit.bundle import ISOLATED, Bundle
from crashkit.crash import Location, Verdict
from crashkit.diagnostics.isolation.record import Isolation, folder_for, keep
from crashkit.lab import Blamer, MlirCompiler
from crashkit.reduce.ir import reduce_ir
from crashkit.reduce.mlir.edits import returned_by, swept, with_interface
from crashkit.reduce.mlir.ir import Op, walk
from crashkit.reduce.mlir.module import Module
from crashkit.run.environments import Progress

MAX_FINDINGS = 12
_MAX_NESTED = 12
"""An operation with more than this inside it is a part of the program, and no instruction."""


def isolate_crash(
    bundle: Bundle, settings: Settings, *, output: Path | None, progress: Progress
) -> Isolation:
    """Raises `NoModuleError` for a failure that takes the program."""
    frontend, path = plugins.find_frontend(bundle.crash.frontend), bundle.ir()
    with open_workbench(bundle, settings, progress) as bench:
        if path is None or not isinstance(frontend, MlirCompiler):
            raise NoModuleError(f"no installed plugin edits {bundle.crash.frontend} modules")
        folder = ResultFolder.of(bundle, ISOLATED, output)
        experiment = frontend.whole_test(bench)
        if not bench.run(experiment, path).is_same:
            return Isolation(bundle=str(bundle.path), notes=("The module does not fail the same way here.",))
        module = Module.parse(frontend.generic_form(bench, path))
        verdicts: dict[str, bool] = {}
        guilty: dict[object, tuple[Module, Location | None]] = {}
        instructions = list(_instructions(module))
        progress(f"Trying each of {len(instructions):,} instructions alone")
        for op, alone in instructions:
            text = alone.render(located=False)
            if text not in verdicts:
                verdicts[text] = bench.test(experiment, "module.mlir", text).verdict == Verdict.SAME
            if verdicts[text]:
                place = next(iter(module.with_root(op).user_locations()), bundle.crash.user_location)
                guilty.setdefault((op.name, place), (alone, place))
        findings, notes = [], []
        for number, (alone, place) in enumerate(list(guilty.values())[:MAX_FINDINGS], 1):
            generic = bench.write("module.mlir", alone.text)
            forms = (
                each for each in frontend.printed_forms(bench, generic) if bench.run(experiment, each).is_same
            )
            findings.append(_finding(bench, alone, next(forms, generic), place, folder_for(number, folder)))
        if not findings:
            notes.append(
                "No instruction fails this way alone, so the module was reduced to those that do together."
            )
            reduction = reduce_ir(
                bundle, settings, output=output, jobs=None, time_limit=None, progress=progress
            )
            if reduction.path is None:
                notes.append(f"The reduction did not start: {reduction.reason}.")
            else:
                reduced, place = Path(reduction.path), next(reversed(reduction.user_locations), None)
                group = Module.parse(frontend.generic_form(bench, reduced))
                findings.append(_finding(bench, group, reduced, place, folder_for(1, folder)))
    computation = Computation(unit=bundle.crash.unit, operations=len(instructions))
    result = Isolation(
        findings=tuple(findings), bundle=str(bundle.path), computations=(computation,), notes=tuple(notes)
    )
    keep(result, folder)
    return result


def _is_instruction(op: Op) -> bool:
    return bool(op.results) and not op.name.endswith((".constant", ".call"))


def _outermost(root: Op) -> Iterator[Op]:
    """The instructions, without what is inside one, such as the addition of a sum."""
    for op in (each for block in root.blocks for each in block.ops):
        if _is_instruction(op):
            yield op
        if not op.results or len(list(walk(op))) > _MAX_NESTED:
            yield from _outermost(op)


def _instructions(module: Module) -> Iterator[tuple[Op, Module]]:
    """Each as a module of its own. Constants stay what they are, and all other operands become parameters."""
    main = next((each for each in module.functions if each.symbol == "main" and returned_by(each)), None)
    constants = {op.results[0]: op for op in module.ops if op.name.endswith(".constant")}
    rest = [op for op in module.root.entry.ops if op is not main]
    for op in filter(_is_instruction, module.ops if main else ()):
        assert main is not None
        inside = list(walk(op))
        defined = {value for each in inside for value in each.results}
        defined.update(value for each in inside for block in each.blocks for value in block.arguments)
        free = dict.fromkeys(value for each in inside for value in each.operands if value not in defined)
        if len(inside) <= _MAX_NESTED and all(each.is_tensor for each in (*free, *op.results)):
            body = [*(constants[each] for each in free if each in constants), op]
            function = with_interface(
                main, [each for each in free if each not in constants], body, op.results
            )
            yield op, swept(module, module.root.with_entry(module.root.entry._replace(ops=(function, *rest))))


def _finding(
    bench: Workbench, module: Module, path: Path, place: Location | None, folder: ResultFolder
) -> Finding:
    crash = bench.bundle.crash
    frontend = plugins.find_frontend(crash.frontend)
    culprit = frontend.blame(bench, path, shorten=False) if isinstance(frontend, Blamer) else None
    return Finding(
        ops=tuple(re.sub(r"^mhlo\.", "stablehlo.", op.name) for op in _outermost(module.root)),
        user_location=place or crash.user_location,
        path=str(folder.write(f"module{path.suffix}", path.read_bytes())),
        message=crash.message,
        unit=crash.unit,
        pass_=culprit and culprit.pass_,
        evidence=culprit.evidence if culprit else (),
    )
