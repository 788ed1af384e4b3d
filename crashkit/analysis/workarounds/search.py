"""Goes through a frontend's remedies, several at once, and keeps on disk what has been found so far."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import msgspec

from crashkit.abilities.remedies import Case, Change, Remedy
from crashkit.analysis.results import ResultFolder
from crashkit.analysis.workarounds import other_releases, patches, verdicts
from crashkit.analysis.workarounds.other_releases import Release
from crashkit.analysis.workarounds.records import RECORD, Attempt, Workaround, Workarounds
from crashkit.analysis.workarounds.trials import CancelledError, Trials, Variant
from crashkit.analysis.workbench import Workbench
from crashkit.bundle import to_json
from crashkit.crash import Verdict
from crashkit.run.environments import Progress

MAX_RUNS_PER_REMEDY = 5
"""Of the program. Trials of the module are not counted."""


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What can be run: the program, its module, or both."""

    trials: Trials | None
    bench: Workbench | None
    why_no_program: str | None


class Search:
    def __init__(self, subject: Subject, folder: ResultFolder, jobs: int, progress: Progress) -> None:
        self.cancelled = subject.trials.cancelled if subject.trials else threading.Event()
        self._subject, self._folder, self._jobs, self._progress = subject, folder, jobs, progress
        self._pool = ThreadPoolExecutor(jobs)
        self._pending: set[Future[None]] = set()
        self._lock = threading.RLock()
        self._found: dict[str, list[Workaround | Attempt]] = {}
        self._settled: list[str] = []
        self._started = time.monotonic()

    def resume(self, names: Sequence[str], earlier: Workarounds) -> None:
        """Keep what an earlier search had settled, and remove all else that it left in the folder."""
        results: list[Workaround | Attempt] = [*earlier.tried, *earlier.workarounds]
        for name in names:
            is_kept = name in earlier.settled
            self._found[name] = [each for each in results if each.name == name and is_kept]
            if is_kept:
                self._settled.append(name)
            else:
                patches.remove(self._folder, name)
        self.save(ended="interrupted")

    def try_remedy(self, remedy: Remedy, case: Case) -> None:
        if remedy.name in self._settled or (remedy.needs_program and self._subject.trials is None):
            return
        self.wait_for(0 if remedy.is_last_resort else self._jobs - 1)
        if remedy.is_last_resort and self.result().workarounds:
            return
        changes = remedy.changes(case)
        if self.cancelled.is_set():
            raise CancelledError
        if isinstance(changes, str):
            untried = Attempt(summary=remedy.summary, name=remedy.name, outcome="not-tried", why=changes)
            self._collect(remedy.name, [untried])
        else:
            results = self._results_of(remedy.name, changes, case)
            self._pending.add(self._pool.submit(self._collect, remedy.name, results))

    def try_releases(self, candidates: Iterable[Release | Attempt]) -> None:
        """In the caller's thread, where Ctrl-C can end an installation."""
        if other_releases.NAME not in self._settled and self._subject.trials is not None:
            self.wait_for(self._jobs - 1)
            self._collect(other_releases.NAME, map(self._result_of_release, candidates))

    def wait_for(self, pending: int) -> None:
        """Until no more than this many remedies are being tried."""
        while len(self._pending) > pending:
            done, self._pending = wait(self._pending, return_when=FIRST_COMPLETED)
            for each in done:
                each.result()
        if self.cancelled.is_set():
            raise CancelledError

    def cancel(self) -> None:
        self.cancelled.set()
        if self._subject.bench is not None:
            self._subject.bench.cancelled.set()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def result(self, **facts: object) -> Workarounds:
        with self._lock:
            found = [each for results in self._found.values() for each in results]
            trials, bench = self._subject.trials, self._subject.bench
            result = Workarounds(
                workarounds=tuple(each for each in found if isinstance(each, Workaround)),
                tried=tuple(each for each in found if isinstance(each, Attempt)),
                settled=tuple(self._settled),
                tests=(trials.count if trials else 0) + (bench.runs if bench else 0),
                seconds=round(time.monotonic() - self._started, 1),
            )
        return msgspec.structs.replace(result, **facts)

    def save(self, **facts: object) -> Workarounds:
        with self._lock:
            result = self.result(**facts)
            self._folder.write(
                RECORD, to_json(result.with_paths(lambda path: str(self._folder.relative(path))))
            )
        return result

    def _collect(self, name: str, results: Iterable[Workaround | Attempt]) -> None:
        """The runs are made as `results` is read, and so end with the first that works."""
        for each in results:
            with self._lock:
                self._found[name].append(each)
            if isinstance(each, Workaround):
                break
        with self._lock:
            self._settled.append(name)
            self.save(ended="interrupted")

    def _results_of(self, name: str, changes: Sequence[Change], case: Case) -> Iterable[Workaround | Attempt]:
        trials, bench, module = self._subject.trials, self._subject.bench, case.bundle.ir()
        runs = 0
        for change in changes:
            found: Workaround | Attempt | None = None
            self._progress(f"Trying: {change.summary}")
            if change.screen and bench and module:
                trial = bench.run(change.screen, module)
                if self.cancelled.is_set():
                    raise CancelledError
                if trial.verdict == Verdict.INVALID:  # This release has no such option.
                    continue
                found = verdicts.of_module(name, change, trial, self._subject.why_no_program)
            if trials and not isinstance(found, Attempt):
                if (runs := runs + 1) > MAX_RUNS_PER_REMEDY:
                    return
                run = trials.run(
                    Variant(files=change.files, variables=change.variables, options=change.options)
                )
                found = verdicts.of_program(name, change, run, trials)
            if isinstance(found, Workaround):
                yield patches.written(found, change, case, self._folder)
            elif found is not None:
                yield found

    def _result_of_release(self, release: Release | Attempt) -> Workaround | Attempt:
        trials = self._subject.trials
        if isinstance(release, Attempt):
            return release
        assert trials is not None
        self._progress(f"Trying: {release.change.summary}")
        found = verdicts.of_program(other_releases.NAME, release.change, trials.run(release.variant), trials)
        if isinstance(found, Attempt):
            return msgspec.structs.replace(found, release=release.version)
        return msgspec.structs.replace(
            found, kind="release", release=release.version, install=release.install
        )
