"""Reduces a bundle's program: checks the original, searches, then confirms the result."""

from __future__ import annotations

import os
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from crashkit import plugins, trust
from crashkit.abilities.source import Project, SourceLanguage
from crashkit.analysis import targets
from crashkit.analysis.jobs import default_jobs
from crashkit.analysis.oracle import Oracle, limits_for
from crashkit.analysis.results import ResultFolder
from crashkit.analysis.workbench import Settings
from crashkit.bundle import REDUCED, Bundle
from crashkit.crash import Kind, Phase
from crashkit.errors import CrashkitError, CrashkitWarning
from crashkit.lab import shortest_failing_prefix
from crashkit.reduce.engine import Ending, OutOfTimeError
from crashkit.reduce.source import baseline
from crashkit.reduce.source.hints import Hints
from crashkit.reduce.source.keeping import Keeper
from crashkit.reduce.source.loading import NoProgramError, project_of
from crashkit.reduce.source.python import Python
from crashkit.reduce.source.record import FOLDER, SourceReduction, store
from crashkit.reduce.source.runner import Manner, Runner
from crashkit.reduce.source.search import Search
from crashkit.reduce.steadiness import FIRST_RUNS, NotReproducedError
from crashkit.run import confinement
from crashkit.run.environments import Progress

_LEAST_SECONDS = 20.0
_SLOWER_THAN_COLD = 5


def reduce_source(
    bundle: Bundle,
    settings: Settings,
    *,
    output: Path | None,
    jobs: int | None,
    time_limit: float | None,
    progress: Progress,
) -> SourceReduction:
    """Raises `NoProgramError` for a bundle without a program, or with one that does not parse."""
    started = time.monotonic()
    try:
        original = project_of(bundle)
        language = _language_of(bundle, original)
        trust.require(bundle, settings.trusted, "run its program")
        oracle = Oracle(
            bundle=bundle,
            interpreter=_interpreter(bundle, settings, progress),
            limits=limits_for(bundle.crash, seconds=settings.timeout, memory=settings.memory),
        )
        if output is None:
            ResultFolder.of(bundle, REDUCED, None)  # Neither it nor the folder in it may be a link.
        folder = ResultFolder.of(bundle, FOLDER, output)
        keeper = Keeper(folder, original)
        if warning := confinement.enforcement().warning:
            warnings.warn(warning, CrashkitWarning, 2)
        with (
            tempfile.TemporaryDirectory(prefix="crashkit-", ignore_cleanup_errors=True) as scratch,
            ThreadPoolExecutor(jobs := jobs or default_jobs(bundle.crash, for_program=True)) as executor,
        ):
            runner = Runner(
                oracle,
                Hints.of(bundle.crash),
                Path(scratch).resolve(),
                is_python=isinstance(language, Python),
            )
            try:
                progress("Checking that the program fails, and how often")
                found = baseline.measure(original, runner, language, has_timeout=settings.timeout is not None)
                search = Search(
                    original,
                    found,
                    runner=runner,
                    keeper=keeper,
                    executor=executor,
                    jobs=jobs,
                    progress=progress,
                )
                result = _reduce(
                    search, language, keeper, settings, time_limit and started + time_limit, progress
                )
            except NotReproducedError as error:
                result = SourceReduction(reason=targets.missing_device(bundle) or str(error))
            finally:
                runner.cancelled.set()
                executor.shutdown(cancel_futures=True)
                runner.close()
    except NoProgramError as error:
        raise NoProgramError(f"the program of {bundle.path} cannot be reduced: {error}.") from None
    result = msgspec.structs.replace(result, tests=runner.runs, seconds=round(time.monotonic() - started, 1))
    if result.path is not None:
        store(result, folder)
    return result


def _reduce(
    search: Search,
    language: SourceLanguage,
    keeper: Keeper,
    settings: Settings,
    deadline: float | None,
    progress: Progress,
) -> SourceReduction:
    original, steadiness = search.problem.best, search.baseline.steadiness
    if steadiness.failures < steadiness.runs:
        progress(
            f"It fails only sometimes, in {steadiness.failures} of {steadiness.runs} runs, so tests are repeated"
        )
    earlier = keeper.earlier(is_trusted=settings.trusted)
    is_resumed = (
        earlier is not None and (original.sees_data or not earlier.sees_data) and search.adopt(earlier)
    )
    if not is_resumed:
        keeper.save(original)
    search.problem.deadline = deadline
    while True:
        ended = _search(search, language)
        progress("Confirming the result in a fresh process")
        best = search.bests[-1]
        if final := _presented(search, language, keeper, best):
            break
        # A fork has taken for the failure what a fresh process does not show.
        bests = search.bests
        count = shortest_failing_prefix(len(bests) - 1, lambda index: not _confirms(search, bests[index]))  # noqa: B023
        if count == 0:
            raise NotReproducedError(
                "the program fails only sometimes: it did not when the result was to be confirmed"
            )
        can_go_on = ended == "finished" and search.baseline.warmths
        search.go_back(best := bests[count - 1])
        if not can_go_on:
            final = _presented(search, language, keeper, best) or best
            break
    cwd, files = keeper.show(final)
    search_path = os.pathsep.join(os.path.relpath(each, final.cwd) for each in final.search_path)
    return SourceReduction(
        path=str(files[0]),
        size_before=original.lines,
        size_after=final.lines,
        ended=ended,
        resumed=is_resumed,
        files=tuple(map(str, files)),
        files_before=len(original.files),
        cwd=str(cwd),
        arguments=final.arguments,
        variables={
            **final.variables,
            **({"PYTHONPATH": search_path} if search_path not in ("", ".") else {}),
        },
        needs_data=search.reads_data(best),
        forked=bool(search.baseline.warmths),
        confinement=" and ".join(confinement.enforcement().means) or None,
        verdicts=dict(search.verdicts),
        steadiness=steadiness,
        history=tuple(search.history),
    )


def _search(search: Search, language: SourceLanguage) -> Ending:
    try:
        search.shed_variables()
        search.shed_data()
        language.reduce(search)
        search.shed_data()
        search.shed_variables()
    except OutOfTimeError:
        return "time-limit"
    except KeyboardInterrupt:
        return "interrupted"
    finally:
        search.stop_tests()
    return "finished"


def _presented(search: Search, language: SourceLanguage, keeper: Keeper, best: Project) -> Project | None:
    forms = [*map(keeper.named, language.presentations(search, best)), keeper.named(best), best]
    distinct = {each.text: each for each in forms}
    return next((each for each in distinct.values() if _confirms(search, each)), None)


def _confirms(search: Search, project: Project) -> bool:
    """A failure at run time may be a race, so a program that is steady must show it every time."""
    found, crash = search.baseline, search.bundle.crash
    seconds = (
        None if crash.kind == Kind.TIMEOUT else max(_LEAST_SECONDS, _SLOWER_THAN_COLD * found.cold_seconds)
    )
    manner = Manner(is_bare=True, seconds=seconds)
    is_racy = crash.phase == Phase.RUN and crash.kind == Kind.SIGNAL and found.steadiness.attempts == 1
    count = FIRST_RUNS if is_racy else 2 * found.steadiness.attempts - 1
    return (all if is_racy else any)(
        found.guarded(search.runner.run(project, manner)).is_same for _ in range(count)
    )


def _language_of(bundle: Bundle, original: Project) -> SourceLanguage:
    """That of the program's own file, which an embedded language runs through Python."""
    other = next((each for each in plugins.languages() if original.entry.endswith(each.suffix)), None)
    other = targets.language_of(bundle, for_program=True) or other
    if other is None:
        return Python()
    found = plugins.ability(plugins.find_frontend(other.name), SourceLanguage)
    if found is None:
        raise NoProgramError(f"no installed plugin edits {other.name} programs")
    return found


def _interpreter(bundle: Bundle, settings: Settings, progress: Progress) -> Path:
    language = targets.language_of(bundle, for_program=True)
    if language is None and settings.choice:
        raise CrashkitError(f"the program runs under Python. Leave out --{settings.choice.language}.")
    if language is not None and settings.python:
        raise CrashkitError(
            f"{bundle.path} did not run under Python. Give --{language.name} instead of --python."
        )
    if settings.python:
        return targets.given(bundle, settings.python).interpreter
    if settings.choice:
        return targets.chosen(bundle, settings.choice, progress).interpreter
    if language is None:
        return targets.recorded(
            bundle, for_program=True, trusted=settings.trusted, progress=progress
        ).interpreter
    found = targets.recorded_release(
        bundle, language, for_program=True, trusted=settings.trusted, progress=progress
    )
    return found.interpreter
