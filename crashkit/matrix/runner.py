"""Runs cells. A case is put to the oracle as if it were a bundle, and its program as the candidate."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from crashkit.analysis.jobs import cores
from crashkit.analysis.oracle import Oracle, ProgramCandidate, limits_for
from crashkit.bundle import Bundle
from crashkit.crash import Crash, Kind, Program
from crashkit.errors import CrashkitError
from crashkit.matrix import provisioning
from crashkit.matrix.cells import NEWEST, Cell, CellResult, State
from crashkit.matrix.provisioning import Provision
from crashkit.run.environments import Progress, silent
from crashkit.run.sizes import parse_size
from crashkit.run.supervisor import stop_all

DEFAULT_SECONDS = 600.0


class Runner:
    """Gets each environment once, however many cells and threads want it."""

    def __init__(self, progress: Progress = silent) -> None:
        self._progress = progress
        self._locks: dict[object, threading.Lock] = {}
        self._provisions: dict[object, Provision | CrashkitError] = {}

    def run(self, cell: Cell) -> CellResult:
        """A case that allows several attempts is tried again only while it fails in a way that it does not expect."""
        for _ in range(cell.case.description.attempts - 1):
            if (result := self._attempt(cell)).state != State.CHANGED:
                return result
        return self._attempt(cell)

    def _attempt(self, cell: Cell) -> CellResult:
        about = cell.case.description
        try:
            provision = self._provide(cell)
            crash = Crash(
                frontend=about.frontend,
                kind=Kind.PROGRAM_ERROR,
                message="",
                environment=provision.environment,
                program=Program(
                    root=str(cell.case.folder.absolute()),
                    files=cell.case.files(),
                    cwd=about.cwd,
                    search_path=about.search_path,
                    arguments=cell.case.arguments,
                ),
            )
            memory = parse_size(about.memory) if about.memory else None
            limits = limits_for(crash, seconds=about.timeout or DEFAULT_SECONDS, memory=memory)
            oracle = Oracle(
                bundle=Bundle(cell.case.folder, crash), interpreter=provision.interpreter, limits=limits
            )
            started = time.monotonic()
            judgement = oracle.judge(ProgramCandidate(cell.case.folder, _variables(cell, provision)))
        except CrashkitError as error:
            return CellResult(cell=cell, environment=cell.environment, unavailable=str(error))
        return CellResult(
            cell=cell,
            environment=provision.name,
            failure=judgement.failure,
            output=judgement.output,
            seconds=time.monotonic() - started,
        )

    def run_all(
        self, cells: Sequence[Cell], jobs: int | None = None, done: Callable[[CellResult], None] | None = None
    ) -> list[CellResult]:
        """The results in the order of the cells. `done` hears of each as it ends."""
        pool = ThreadPoolExecutor(jobs or default_jobs())
        futures = [pool.submit(self.run, cell) for cell in cells]
        try:
            for future in as_completed(futures):
                if done is not None:
                    done(future.result())
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            while any(future.running() for future in futures):
                stop_all()
                time.sleep(0.05)
            raise
        pool.shutdown()
        return [future.result() for future in futures]

    def _provide(self, cell: Cell) -> Provision:
        case, name = cell.case, cell.environment
        definition = case.environments[case.by_release()[-1] if name == NEWEST else name]
        key = (name, definition, case.description.requirements)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._provisions:
                try:
                    self._provisions[key] = provisioning.provide(
                        name, definition, case.description.requirements, self._progress
                    )
                except CrashkitError as error:
                    self._provisions[key] = error
        found = self._provisions[key]
        if isinstance(found, CrashkitError):
            raise found
        return found


def _variables(cell: Cell, provision: Provision) -> dict[str, str]:
    path = (provision.tools, provision.interpreter.parent, os.environ.get("PATH"))
    return {"PATH": os.pathsep.join(map(str, filter(None, path))), **cell.case.description.variables}


def default_jobs() -> int:
    """Compilers use several threads each, and some cases a few gigabytes."""
    return min(cores(), 8)
