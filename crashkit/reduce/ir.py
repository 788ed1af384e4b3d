"""Reduces a bundle's module: checks the original, searches, then confirms the result and what goes beside it."""

from __future__ import annotations

import dataclasses
import sys
import time
from pathlib import Path

import msgspec

from crashkit import plugins
from crashkit.analysis import blame
from crashkit.analysis.jobs import default_jobs
from crashkit.analysis.oracle import Judgement
from crashkit.analysis.results import ResultFolder, stored_path, stored_record
from crashkit.analysis.workbench import NoModuleError, Settings, Workbench, open_workbench
from crashkit.bundle import REDUCED, Bundle, to_json
from crashkit.crash import Kind, Location, Verdict
from crashkit.frontend import Replayer
from crashkit.lab import Blamer, Experiment, LlvmCompiler, MlirCompiler, ScriptWriter
from crashkit.reduce.engine import Ending, OutOfTimeError
from crashkit.reduce.llvm import LlvmSearch
from crashkit.reduce.mlir.search import MlirSearch
from crashkit.reduce.other_crashes import OtherCrashes
from crashkit.reduce.session import Session
from crashkit.reduce.steadiness import FIRST_RUNS, NotReproducedError, Steadiness
from crashkit.run.environments import Progress

RECORD = "reduction.json"
_LIMITS = (Kind.TIMEOUT, Kind.OUT_OF_MEMORY)
_LEAST_TEST_SECONDS = 20.0
_SLOWER_THAN_ORIGINAL = 10


class Reduction(msgspec.Struct, frozen=True, kw_only=True):
    """The result of `reduce --ir`. Sizes are in operations."""

    path: str | None = None
    """The module, seen to fail the same way in a fresh process under the real pipeline."""
    reason: str | None = None
    """Why `path` is null."""
    size_before: int | None = None
    size_after: int | None = None
    tests: int = 0
    """Every run of the compiler, those that checked the original and the result included."""
    seconds: float = 0.0
    ended: Ending = "finished"
    resumed: bool = False
    script: str | None = None
    """Runs the module with the framework alone. It too was seen to fail the same way."""
    cut: blame.Blame | None = None
    """The guilty pass for the reduced module, and the IR just before it."""
    user_locations: tuple[Location, ...] = ()
    other_crashes: tuple[str, ...] = ()
    verdicts: dict[Verdict, int] = {}
    """Of the candidates."""
    steadiness: Steadiness | None = None
    history: tuple[tuple[int, int], ...] = ()
    """Pairs of the number of tests and the size then."""


def reduce_ir(
    bundle: Bundle,
    settings: Settings,
    *,
    output: Path | None,
    jobs: int | None,
    time_limit: float | None,
    progress: Progress,
) -> Reduction:
    started = time.monotonic()
    try:
        with open_workbench(bundle, settings, progress) as bench:
            folder = ResultFolder.of(bundle, REDUCED, output)
            try:
                result = _reduce(bench, folder, settings, jobs, time_limit and started + time_limit)
            except NotReproducedError as error:
                result = Reduction(reason=str(error))
    except NoModuleError as error:
        raise NoModuleError(f"{bundle.path} has no IR to reduce: {error}.") from error
    result = msgspec.structs.replace(result, tests=bench.runs, seconds=round(time.monotonic() - started, 1))
    if result.path is not None:
        folder.write(RECORD, to_json(_relative(result, folder)))
    return result


def stored(bundle: Bundle) -> Reduction | None:
    found = stored_record(bundle, f"{REDUCED}/{RECORD}", Reduction)
    if found is None or (path := stored_path(bundle, REDUCED, found.path)) is None:
        return None
    return msgspec.structs.replace(
        found,
        path=path,
        script=stored_path(bundle, REDUCED, found.script),
        cut=found.cut and blame.located(found.cut, bundle, REDUCED),
        other_crashes=tuple(
            filter(None, (stored_path(bundle, REDUCED, each) for each in found.other_crashes))
        ),
    )


def _reduce(
    bench: Workbench, folder: ResultFolder, settings: Settings, jobs: int | None, deadline: float | None
) -> Reduction:
    crash, module = bench.bundle.crash, bench.bundle.ir()
    frontend = plugins.find_frontend(crash.frontend)
    if module is None or not isinstance(frontend, MlirCompiler | LlvmCompiler):
        raise NoModuleError(f"no installed plugin edits {crash.frontend} modules")
    assert isinstance(frontend, Replayer)
    real = Experiment(frontend.plan_replay)
    bench.progress("Checking that the module fails, and how often")
    experiment = frontend.quick_test(bench, module) if isinstance(frontend, MlirCompiler) else real
    steadiness, must_verify = _check_original(bench, experiment, module, settings)
    session = Session(
        bench=bench,
        folder=folder,
        name="module.mlir" if isinstance(frontend, MlirCompiler) else "module.ll",
        experiment=experiment,
        steadiness=steadiness,
        must_verify=must_verify,
        others=OtherCrashes(bench.bundle, folder.path),
        jobs=jobs or default_jobs(crash, for_program=False),
        deadline=deadline,
        show_every=0.1 if sys.stderr is not None and sys.stderr.isatty() else 5.0,
    )
    search = (
        MlirSearch(session, frontend, module)
        if isinstance(frontend, MlirCompiler)
        else LlvmSearch(session, frontend, module)
    )
    ended: Ending = "finished"
    try:
        search.run()
    except OutOfTimeError:
        ended = "time-limit"
    except KeyboardInterrupt:
        ended = "interrupted"

    bench.progress("Confirming the result in a fresh process")
    final = next((each for each in search.forms() if _fails(session, real, each, fresh=True)), None)
    if final is None:
        raise NotReproducedError(f"{folder.path / session.name} does not fail this way in a fresh process")
    path = folder.write(f"module{final.suffix}", final.read_bytes())
    script = _write_script(session, frontend, final) if isinstance(frontend, ScriptWriter) else None
    whole = frontend.whole_test(bench) if isinstance(frontend, MlirCompiler) else real
    others = session.others.save(session.name, lambda text: bench.test(whole, session.name, text))
    culprit = None
    if isinstance(frontend, Blamer) and ended == "finished":
        culprit = frontend.blame(bench, final, shorten=False)
    return Reduction(
        path=str(path),
        size_before=session.history[0][1],
        size_after=search.best.size[0],
        ended=ended,
        resumed=session.is_resumed,
        script=script,
        cut=culprit and blame.keep(culprit, folder, 0),
        user_locations=search.user_locations(),
        other_crashes=tuple(map(str, others)),
        verdicts=dict(session.verdicts),
        steadiness=session.steadiness,
        history=tuple(session.history),
    )


def _check_original(
    bench: Workbench, experiment: Experiment, module: Path, settings: Settings
) -> tuple[Steadiness, bool]:
    """How often it fails, and whether it verifies. Also limits tests to a multiple of the time that it takes."""
    trials = []

    def run() -> Judgement:
        trial = bench.run(experiment, module)
        trials.append(trial)
        return Judgement(trial.verdict, trial.failure, trial.reason)

    steadiness = Steadiness.measure(run)
    if settings.timeout is None and bench.bundle.crash.kind != Kind.TIMEOUT:
        seconds = max(_LEAST_TEST_SECONDS, _SLOWER_THAN_ORIGINAL * max(each.seconds for each in trials))
        limits = msgspec.structs.replace(bench.oracle.limits, seconds=seconds)
        bench.oracle = dataclasses.replace(bench.oracle, limits=limits)
    return steadiness, not any(each.is_rejected for each in trials)


def _fails(session: Session, experiment: Experiment, module: Path, *, fresh: bool) -> bool:
    attempts = range(max(FIRST_RUNS if fresh else 1, session.steadiness.attempts))
    return any(session.bench.run(experiment, module, fresh=fresh).is_same for _ in attempts)


def _write_script(session: Session, writer: ScriptWriter, module: Path) -> str | None:
    """None if the script does not show the failure."""
    name = f"module{module.suffix}"
    standalone = writer.standalone(session.bench, name)
    trial = session.bench.new_folder()
    for each, content in {**standalone.files, name: module.read_bytes()}.items():
        (trial / each).write_bytes(content)
    kind = session.bench.bundle.crash.kind
    if kind in _LIMITS:  # Their signatures hold the phase, which a script without the probe does not tell.
        failure = session.bench.run(standalone.experiment, trial / standalone.script).failure
        fails = failure is not None and failure.kind == kind
    else:
        fails = _fails(session, standalone.experiment, trial / standalone.script, fresh=False)
    if not fails:
        session.folder.remove(standalone.script)
        return None
    for each, content in standalone.files.items():
        session.folder.write(each, content)
    return str(session.folder.path / standalone.script)


def _relative(result: Reduction, folder: ResultFolder) -> Reduction:
    return msgspec.structs.replace(
        result,
        path=folder.relative(result.path),
        script=folder.relative(result.script),
        cut=result.cut and msgspec.structs.replace(result.cut, before=folder.relative(result.cut.before)),
        other_crashes=tuple(Path(each).name for each in result.other_crashes),
    )
