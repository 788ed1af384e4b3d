"""A search for workarounds from start to end: is there anything to work around, and what can be run?"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crashkit import plugins, trust
from crashkit.abilities.remedies import Case, Remedies
from crashkit.analysis import blame, targets
from crashkit.analysis.jobs import default_jobs
from crashkit.analysis.oracle import Oracle, limits_for
from crashkit.analysis.results import ResultFolder
from crashkit.analysis.workarounds import other_releases
from crashkit.analysis.workarounds.other_releases import Hints, OtherReleases
from crashkit.analysis.workarounds.records import RECORD, Workarounds
from crashkit.analysis.workarounds.search import Search, Subject
from crashkit.analysis.workarounds.trials import CancelledError, Trials
from crashkit.analysis.workbench import NoModuleError, Settings, Workbench, open_workbench
from crashkit.bundle import SOURCES, WORKAROUNDS, Bundle, to_json
from crashkit.crash import Crash, Kind
from crashkit.errors import CrashkitError, CrashkitWarning
from crashkit.frontend import Replayer
from crashkit.lab import Blamer, Experiment
from crashkit.run import confinement
from crashkit.run.environments import Progress

_MAX_DEFAULT_JOBS = 2
"""Each is a whole program, with all its memory and threads."""


@dataclass(frozen=True, kw_only=True)
class Request:
    settings: Settings
    output: Path | None
    jobs: int | None
    time_limit: float | None
    download: bool
    restart: bool
    hints: Hints
    reduced: Callable[[float | None], str | None]
    """The reduced module with its locations, made within these seconds if there is none yet."""


def search(bundle: Bundle, request: Request, progress: Progress) -> Workarounds:
    crash, settings = bundle.crash, request.settings
    deadline = request.time_limit and time.monotonic() + request.time_limit
    remedies = plugins.ability(plugins.find_frontend(crash.frontend), Remedies)
    reason = _nothing_to_work_around(crash)
    if reason or remedies is None:
        result = Workarounds(reason=reason or f"no installed plugin knows workarounds for {crash.frontend}")
        with contextlib.suppress(CrashkitError):  # The answer holds for a bundle that cannot be written.
            ResultFolder.of(bundle, WORKAROUNDS, request.output).write(RECORD, to_json(result))
        return result
    earlier = _earlier(bundle, request)
    if earlier.settled and earlier.ended == "finished":
        return msgspec.structs.replace(earlier, resumed=True)
    why_no_program = _why_no_program(bundle)
    sources = _sources(bundle) if crash.rerunnable_program else {}
    if why_no_program is None:
        trust.require(bundle, settings.trusted, "run its program")
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="crashkit-", ignore_cleanup_errors=True)
        )
        bench = stack.enter_context(_workbench(bundle, settings, progress))
        trials, versions = None, crash.environment.packages
        if why_no_program is None:
            oracle, versions = _oracle(bundle, settings, progress)
            trials = Trials(oracle, sources, remedies, Path(scratch).resolve(), settings.timeout)
        folder = ResultFolder.of(bundle, WORKAROUNDS, request.output)
        jobs = request.jobs or min(default_jobs(crash, for_program=True), _MAX_DEFAULT_JOBS)
        subject = Subject(trials=trials, bench=bench, why_no_program=why_no_program)
        found = Search(subject, folder, jobs, progress)
        names = [*(each.name for each in remedies.remedies()), other_releases.NAME]
        found.resume(names, earlier)

        @functools.cache
        def reduced() -> str | None:
            found.wait_for(0)  # The reduction takes all the jobs.
            return (
                request.reduced(deadline and max(1.0, (deadline - time.monotonic()) / 2)) if bench else None
            )

        case = Case(
            bundle=bundle,
            sources=sources,
            versions=versions,
            lab=bench,
            suspects=functools.cache(lambda: _suspects(bundle, bench)),
            reduced=reduced,
        )
        releases = OtherReleases(case, remedies, request.hints, progress)
        try:
            with _running(found, deadline):
                if reason := _control(subject, progress):
                    return found.save(reason=reason)
                for remedy in remedies.remedies():
                    found.try_remedy(remedy, case)
                found.try_releases(releases.candidates(download=request.download))
                found.wait_for(0)
        except CancelledError:
            return found.save(ended="time-limit")
        except KeyboardInterrupt:
            return found.save(ended="interrupted")
        return found.save()


def _earlier(bundle: Bundle, request: Request) -> Workarounds:
    """What an earlier search found, as far as it answers this request. A stranger's word for it does not count."""
    settings, folder = request.settings, ResultFolder(request.output or bundle.path / WORKAROUNDS)
    is_other = settings.python or settings.choice or settings.timeout or settings.memory
    if request.restart or is_other or not trust.is_own(bundle):
        return Workarounds()
    try:
        earlier = msgspec.convert(json.loads(folder.read(RECORD) or ""), Workarounds)
    except (ValueError, RecursionError, OSError):
        return Workarounds()
    earlier = earlier.with_paths(lambda path: str(folder.path.absolute() / path))
    if not all(os.path.isfile(each.program) for each in earlier.workarounds if each.program):
        return Workarounds()
    if request.download:
        settled = tuple(each for each in earlier.settled if each != other_releases.NAME)
        return msgspec.structs.replace(earlier, settled=settled, ended="interrupted")
    return earlier


@contextlib.contextmanager
def _running(found: Search, deadline: float | None) -> Iterator[None]:
    timer = threading.Timer(
        min(deadline - time.monotonic(), threading.TIMEOUT_MAX) if deadline else 0, found.cancel
    )
    if deadline:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
        found.cancel()
        found.close()


def _nothing_to_work_around(crash: Crash) -> str | None:
    if crash.kind == Kind.USER_ERROR:
        return "the program breaks a rule of the framework, so it is the program that must change"
    if crash.kind == Kind.ENVIRONMENT:
        return "the environment is broken, and no change to the program would mend it"
    # An assertion of the program's own may have caught a wrong result.
    is_check = crash.message.startswith("AssertionError")
    if crash.frontend is None or (crash.kind == Kind.PROGRAM_ERROR and not is_check):
        return "the program failed, and nothing points at a compiler"
    return None


def _why_no_program(bundle: Bundle) -> str | None:
    if bundle.crash.rerunnable_program is None:
        return "the bundle holds no program to run again"
    if not _sources(bundle) and bundle.crash.rerunnable_program.files:
        return f"the bundle lacks some of its {SOURCES}/"
    return targets.missing_device(bundle)


def _sources(bundle: Bundle) -> dict[str, bytes]:
    """All of them, or none."""
    names = bundle.crash.program.files if bundle.crash.program else ()
    if any(os.path.isabs(name) or os.pardir in Path(name).parts for name in names):
        raise CrashkitError(f"the bundle {bundle.path} is damaged: it names a source outside {SOURCES}/.")
    files = {name: bundle.file(f"{SOURCES}/{name}", must_exist=False) for name in names}
    is_whole = all(map(Path.is_file, files.values()))
    return {name: file.read_bytes() for name, file in files.items()} if is_whole else {}


@contextlib.contextmanager
def _workbench(bundle: Bundle, settings: Settings, progress: Progress) -> Iterator[Workbench | None]:
    with contextlib.ExitStack() as stack:
        bench = None
        if targets.language_of(bundle, for_program=False) is None:
            with contextlib.suppress(NoModuleError):
                bench = stack.enter_context(open_workbench(bundle, settings, progress))
        yield bench


def _oracle(bundle: Bundle, settings: Settings, progress: Progress) -> tuple[Oracle, dict[str, str]]:
    """For the program, with the versions that it then runs on."""
    environment, trusted = bundle.crash.environment, settings.trusted
    language = targets.language_of(bundle, for_program=True)
    if language and settings.python:
        raise CrashkitError(
            f"{bundle.path} did not run under Python. Give --{language.name} instead of --python."
        )
    if settings.choice and not language:
        raise CrashkitError(
            f"the program of {bundle.path} is Python. Leave out --{settings.choice.language}."
        )
    if settings.choice:
        target = targets.chosen(bundle, settings.choice, progress)
    elif language:
        target = targets.recorded_release(
            bundle, language, for_program=True, trusted=trusted, progress=progress
        )
    elif settings.python:
        target = targets.given(bundle, settings.python)
    else:
        target = targets.recorded(bundle, for_program=True, trusted=trusted, progress=progress)
    if warning := confinement.enforcement().warning:
        warnings.warn(warning, CrashkitWarning, 2)
    limits = limits_for(bundle.crash, seconds=settings.timeout, memory=settings.memory)
    embedded = {environment.embedded.language: environment.embedded.version} if environment.embedded else {}
    return Oracle(bundle=bundle, interpreter=target.interpreter, limits=limits), {
        **embedded,
        **target.versions,
    }


def _control(subject: Subject, progress: Progress) -> str | None:
    """A change shows nothing unless the failure is there without it."""
    if subject.trials is not None:
        progress("Checking that an unchanged copy of the program fails")
        return subject.trials.control()
    bench = subject.bench
    frontend, module = (
        bench and plugins.find_frontend(bench.bundle.crash.frontend),
        bench and bench.bundle.ir(),
    )
    if bench is None or module is None or not isinstance(frontend, Replayer):
        return f"{subject.why_no_program}, and there is no module that shows the failure"
    progress("Checking that the module fails")
    is_same = bench.run(Experiment(frontend.plan_replay), module).is_same
    if bench.cancelled.is_set():
        raise CancelledError
    return None if is_same else f"{subject.why_no_program}, and the module does not fail the same way here"


def _suspects(bundle: Bundle, bench: Workbench | None) -> list[str]:
    frontend, module = plugins.find_frontend(bundle.crash.frontend), bundle.ir()
    found = blame.stored(bundle)
    culprit = None
    if found is None and bench is not None and module is not None and isinstance(frontend, Blamer):
        culprit = frontend.blame(bench, module, shorten=False)
    known = found or culprit
    names = (*known.cured_by, known.pass_) if known else (bundle.crash.pass_,)
    return list(dict.fromkeys(filter(None, names)))
