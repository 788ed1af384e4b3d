"""Makes a `miscompile` bundle of findings, and has the oracle confirm each and the plugin blame a pass."""

from __future__ import annotations

import contextlib
import dataclasses
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from crashkit import plugins
from crashkit.abilities.isolation import Comparison, Finding, Isolator, Runners
from crashkit.analysis.oracle import Oracle
from crashkit.analysis.results import ResultFolder
from crashkit.analysis.workbench import Workbench
from crashkit.bundle import IR, ISOLATED, Bundle
from crashkit.crash import Failure, IRFile, Kind, Phase, Verdict
from crashkit.diagnostics.isolation.record import folder_for
from crashkit.lab import Blamer, ScriptWriter
from crashkit.logs.signature import signed
from crashkit.run.environments import Progress

MAX_FINDINGS = 12


def distinct(comparisons: Sequence[Comparison]) -> list[Finding]:
    """Each line and group of operations once, and those first that change a result."""
    found = sorted(
        (each for one in comparisons for each in one.findings), key=lambda each: not each.changes_result
    )
    first: dict[object, Finding] = {}
    for each in found:
        first.setdefault((each.operation, each.user_location), each)
    return list(first.values())


def failure_of(finding: Finding, frontend: str | None) -> Failure:
    return signed(
        Failure(
            frontend=frontend,
            kind=Kind.MISCOMPILE,
            phase=Phase.RUN,
            message=finding.message,
            user_location=finding.user_location,
            pass_=finding.pass_,
            operation=finding.operation,
            unit=finding.unit,
        )
    )


def complete(
    oracle: Oracle, isolator: Isolator, findings: Sequence[Finding], runners: Runners, progress: Progress
) -> tuple[Bundle, tuple[Finding, ...]]:
    """The oracle's bundle has the program and the environment. This adds all else but the seal."""
    bundle, files = oracle.bundle, isolator.finding_files()
    folder = ResultFolder.of(bundle, ISOLATED, None)
    kept: list[Finding] = []
    verdicts = []
    with (
        tempfile.TemporaryDirectory(prefix="crashkit-", ignore_cleanup_errors=True) as scratch,
        contextlib.closing(Workbench(oracle, Path(scratch).resolve(), progress)) as bench,
    ):
        for number, finding in enumerate(findings[:MAX_FINDINGS], 1):
            own = folder_for(number, folder)
            for each in files:
                shutil.move(Path(finding.path).with_name(each.path), own.path)
            finding = msgspec.structs.replace(finding, path=str(own.path / Path(finding.path).name))
            verdict = None
            try:
                if not bench.cancelled.is_set():
                    finding, verdict = _explained(bench, finding, _moved(files, f"{ISOLATED}/{number}"), own)
            except KeyboardInterrupt:  # The findings stand without their passes.
                bench.cancelled.set()
            kept.append(finding)
            verdicts.append(verdict)

    (bundle.path / IR).mkdir(exist_ok=True)
    for each in files:
        shutil.copyfile(Path(kept[0].path).with_name(each.path), bundle.path / IR / each.path)
    first, *others = (failure_of(each, bundle.crash.frontend) for each in kept)
    program = bundle.crash.program
    watching = isolator.watching_variables(runners, kept[0])
    bundle = bundle.save(
        **msgspec.structs.asdict(first),
        ir=_moved(files, IR),
        ir_verdict=verdicts[0],
        other_failures=tuple(
            {each.signature: each for each in others if each.signature != first.signature}.values()
        ),
        program=program and msgspec.structs.replace(program, variables={**program.variables, **watching}),
    )
    return bundle, tuple(kept)


def _moved(files: Sequence[IRFile], folder: str) -> tuple[IRFile, ...]:
    return tuple(msgspec.structs.replace(each, path=f"{folder}/{each.path}") for each in files)


def _explained(
    bench: Workbench, finding: Finding, files: tuple[IRFile, ...], folder: ResultFolder
) -> tuple[Finding, Verdict | None]:
    """The bench is shown the bundle as it would be with this finding alone."""

    def show(finding: Finding) -> None:
        fields = msgspec.structs.asdict(failure_of(finding, bench.bundle.crash.frontend))
        crash = msgspec.structs.replace(bench.bundle.crash, **fields, ir=files)
        bench.oracle = dataclasses.replace(bench.oracle, bundle=Bundle(bench.bundle.path, crash))

    show(finding)
    frontend, module = plugins.find_frontend(bench.bundle.crash.frontend), Path(finding.path)
    if not isinstance(frontend, Blamer):
        return finding, None
    culprit = frontend.blame(bench, module, shorten=False)
    if culprit is None:
        evidence = ("the module did not go wrong again in a process of its own",)
        return msgspec.structs.replace(finding, evidence=evidence), Verdict.PASSES
    finding = msgspec.structs.replace(finding, pass_=culprit.pass_, evidence=culprit.evidence)
    if isinstance(frontend, ScriptWriter):
        show(finding)
        standalone, trial = frontend.standalone(bench, module.name), ResultFolder(bench.new_folder())
        for name, content in {**standalone.files, module.name: module.read_bytes()}.items():
            trial.write(name, content)
        if bench.run(standalone.experiment, trial.path / standalone.script).is_same:
            for name, content in standalone.files.items():
                folder.write(name, content)
            finding = msgspec.structs.replace(finding, script=str(folder.path / standalone.script))
    return finding, Verdict.SAME
