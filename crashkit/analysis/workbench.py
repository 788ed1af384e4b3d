"""The `Lab` that plugins are given: it runs their experiments on warm workers, and asks the oracle."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from crashkit import plugins, trust
from crashkit.analysis import targets
from crashkit.analysis.oracle import Judgement, Oracle, fails_alike, limits_for
from crashkit.analysis.replay import route_of
from crashkit.bundle import Bundle
from crashkit.crash import Failure, Verdict
from crashkit.errors import CrashkitError
from crashkit.evidence.diagnosis import diagnose
from crashkit.evidence.session import ProbeSession
from crashkit.frontend import ModuleReplay, NoReplay
from crashkit.lab import Experiment, Trial
from crashkit.language import Choice
from crashkit.logs.reader import read_failures
from crashkit.run.environments import Progress
from crashkit.run.plan import RunPlan
from crashkit.run.supervisor import DETACHED_LOG, effective_limits
from crashkit.run.workers import SERVER, WarmWorker

_MAX_STARTING = 64


class NoModuleError(CrashkitError):
    """The bundle's failure cannot be had from a module alone."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the user may choose about the runs of an analysis."""

    python: str | None = None
    choice: Choice | None = None
    timeout: float | None = None
    memory: int | None = None
    trusted: bool = False


@dataclass(frozen=True)
class _Station:
    """A worker, and the folder in which its forks keep their journals."""

    worker: WarmWorker
    session: ProbeSession


class Workbench:
    """Safe to use from several threads. Each gets a worker of its own."""

    def __init__(self, oracle: Oracle, folder: Path, progress: Progress) -> None:
        self.oracle = oracle
        self.folder = folder
        self.cancelled = threading.Event()
        """While it is set, every run on a worker ends at once, as a `timeout`."""
        self.runs = 0
        self.needs_seals = False
        """Whether modules are run as native code on the strength of the bundle's seal, which covers no result."""
        self._progress = progress
        self._serials = itertools.count()
        self._lock = threading.Lock()
        # A worker dies with the thread that started it, and a caller's thread may end before the work does.
        self._parents = ThreadPoolExecutor(_MAX_STARTING)
        self._idle: dict[object, list[_Station]] = {}

    @property
    def bundle(self) -> Bundle:
        return self.oracle.bundle

    @property
    def interpreter(self) -> Path:
        return self.oracle.interpreter

    def progress(self, step: str) -> None:
        self._progress(step)

    def write(self, name: str, text: str) -> Path:
        path = self.new_folder() / name
        path.write_text(text, encoding="utf-8", errors="surrogateescape")
        return path

    def new_folder(self) -> Path:
        folder = self.folder / str(next(self._serials))
        folder.mkdir()
        return folder

    def run(self, experiment: Experiment, module: Path, *, fresh: bool = False) -> Trial:
        """`fresh` starts a new process, as a replay does."""
        scratch, started = self.new_folder(), time.monotonic()
        work = scratch / "work"
        work.mkdir()
        replay = experiment.plan(self.oracle.request_for(module, work))
        if isinstance(replay, NoReplay):
            judgement = Judgement(Verdict.INVALID, reason=replay.reason)
        elif fresh or not self._can_fork(replay.plan):
            judgement = self.oracle.judge_replay(replay, scratch)
        else:
            judgement = self._fork(experiment, replay, scratch)
        with self._lock:
            self.runs += 1
        trial = Trial(
            verdict=judgement.verdict,
            failure=judgement.failure,
            reason=judgement.reason,
            folder=work,
            log=scratch / DETACHED_LOG,
            seconds=time.monotonic() - started,
        )
        if trial.is_same and isinstance(replay, ModuleReplay):
            rejection = re.search(replay.invalid_if, trial.output(), re.MULTILINE)
            return dataclasses.replace(trial, is_rejected=rejection is not None)
        return trial

    def test(self, experiment: Experiment, name: str, text: str, *, must_verify: bool = True) -> Judgement:
        """Run on a module given as text, and keep no file."""
        module = self.write(name, text)
        trial = self.run(experiment, module)
        for folder in (module.parent, trial.log.parent):
            shutil.rmtree(folder, ignore_errors=True)
        if must_verify and trial.is_rejected:
            return Judgement(Verdict.INVALID, trial.failure, "the module does not verify")
        return Judgement(trial.verdict, trial.failure, trial.reason)

    def close(self) -> None:
        while self._idle:
            for station in self._idle.popitem()[1]:
                station.worker.close()
        self._parents.shutdown()

    def _can_fork(self, plan: RunPlan) -> bool:
        return plan.command[0] == str(self.interpreter) and "".join(plan.command[1:2]).endswith(".py")

    def _fork(self, experiment: Experiment, replay: ModuleReplay, scratch: Path) -> Judgement:
        log = scratch / DETACHED_LOG
        early = _EarlyVerdict(log, experiment, self.bundle.crash)
        plan = dataclasses.replace(replay.plan, variables={"TMPDIR": str(scratch)}, limits=self.oracle.limits)
        with self._station(replay.plan, experiment.preload) as station:
            for journal in station.session.folder.glob("*-*"):
                shutil.rmtree(journal, ignore_errors=True)
            outcome = station.worker.run(
                plan, log, station.session, lambda: self.cancelled.is_set() or early.look() is not None
            )
            if judgement := early.look():  # Also if it ended before it was stopped: timing decides nothing.
                return judgement
            if outcome.interrupted:
                return Judgement(Verdict.TIMEOUT)
            diagnosis = diagnose(outcome, station.session.folder, effective_limits(plan.limits))
        return self.oracle.compare(diagnosis, scratch, replay.invalid_if)

    @contextlib.contextmanager
    def _station(self, plan: RunPlan, preload: tuple[str, ...]) -> Iterator[_Station]:
        """Frameworks read variables when they are imported, so a worker serves only plans with its own."""
        with self._lock:
            idle = self._idle.setdefault((preload, frozenset(plan.variables.items())), [])
            station = idle.pop() if idle else None
        if station is None:
            folder = self.new_folder()
            session = ProbeSession(folder / "journal")
            server = RunPlan(
                command=(str(self.interpreter), str(SERVER), *preload),
                cwd=folder,
                variables=self.oracle.variables_for(plan, folder),
                limits=self.oracle.limits,
            )
            worker = self._parents.submit(WarmWorker, session.instrument(server), folder / DETACHED_LOG)
            station = _Station(worker.result(), session)
        try:
            yield station
        except BaseException:
            station.worker.close()
            raise
        idle.append(station)


class _EarlyVerdict:
    """Reads a run's log as it grows, for what settles the verdict before the run has ended."""

    def __init__(self, log: Path, experiment: Experiment, original: Failure) -> None:
        self._log, self._experiment, self._original = log, experiment, original
        self._size = 0
        self._found: Judgement | None = None

    def look(self) -> Judgement | None:
        is_wanted = self._experiment.is_past or self._experiment.last_words
        if is_wanted and self._found is None and (size := self._log.stat().st_size) != self._size:
            self._size = size
            self._found = self._judge(self._log.read_text(errors="replace").rpartition("\n")[0])
        return self._found

    def _judge(self, output: str) -> Judgement | None:
        is_past, last_words = self._experiment.is_past, self._experiment.last_words
        if is_past and is_past(output):
            return Judgement(Verdict.PASSES)
        failure = told_by(last_words, output, self._original) if last_words else None
        return Judgement(Verdict.SAME, failure) if failure else None


def told_by(last_words: str, output: str, original: Failure) -> Failure | None:
    """The failure that the output shows from a process's last words on, if it is the original."""
    found = re.search(last_words, output, re.MULTILINE)
    failures = read_failures([output[found.start() :]], plugins.log_rules()) if found else ()
    return next((each for each in failures if fails_alike(original, each)), None)


@contextlib.contextmanager
def open_workbench(bundle: Bundle, settings: Settings, progress: Progress) -> Iterator[Workbench]:
    """Raises `NoModuleError` for a bundle that replays only as a program."""
    limits = limits_for(bundle.crash, seconds=settings.timeout, memory=settings.memory)
    route = route_of(Oracle(bundle=bundle, interpreter=Path("interpreter"), limits=limits), bundle.ir())
    if isinstance(route, NoReplay):
        raise NoModuleError(route.reason)
    if route.runs_code:
        trust.require(bundle, settings.trusted, "run its module as native code")
    target = _target(bundle, settings, progress)
    wanted = targets.compiler_versions(bundle)
    if language := targets.language_of(bundle, for_program=False):
        release = bundle.crash.environment.interpreter_of(language.name)
        wanted = {language.name: release.version if release else ""}
    is_same = not (settings.python or settings.choice) or target.has(wanted)
    oracle = Oracle(bundle=bundle, interpreter=target.interpreter, limits=limits, is_same_compiler=is_same)
    with (
        tempfile.TemporaryDirectory(prefix="crashkit-", ignore_cleanup_errors=True) as folder,
        contextlib.closing(Workbench(oracle, Path(folder).resolve(), progress)) as workbench,
    ):
        workbench.needs_seals = route.runs_code and not settings.trusted
        yield workbench


def _target(bundle: Bundle, settings: Settings, progress: Progress) -> targets.Target:
    language = targets.language_of(bundle, for_program=False)
    if settings.python and language:
        raise CrashkitError(f"the module needs no Python. Give --{language.name} instead of --python.")
    if settings.choice:
        return targets.chosen(bundle, settings.choice, progress)
    if settings.python:
        return targets.given(bundle, settings.python)
    if language:
        return targets.recorded_release(
            bundle, language, for_program=False, trusted=settings.trusted, progress=progress
        )
    return targets.recorded(bundle, for_program=False, trusted=settings.trusted, progress=progress)
