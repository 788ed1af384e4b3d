"""The warm workers from which Python candidates fork."""

from __future__ import annotations

import contextlib
import dataclasses
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from crashkit import plugins
from crashkit.analysis.oracle import Oracle
from crashkit.evidence.session import ProbeSession
from crashkit.reduce.source.hints import Hints
from crashkit.reduce.source.reports import Run
from crashkit.run.plan import Confinement, RunPlan
from crashkit.run.supervisor import DETACHED_LOG
from crashkit.run.workers import SERVER, WarmWorker

_OWN_MODULES = ("crashkit_probe.source.candidate",)
_TEMPORARY = "tmp"
_KINDS_KEPT = 2
"""Workers are large, so those of all but the latest sets of variables are closed."""

Changes = Mapping[str, str | None]


@dataclass(frozen=True)
class Warmth:
    """What a worker imports ahead."""

    preload: tuple[str, ...]
    gates: frozenset[str]
    """The packages at whose import the variables that the program has set begin to count."""
    changes: Changes
    """Those that the original had set by then."""


def warmths(original: Run, hints: Hints, *, is_pytest: bool) -> list[Warmth]:
    """The cheapest first: all that the original imported, and then its framework alone."""
    imports = original.all("import")
    embedded = {getattr(each, "module", None) for each in plugins.languages()}
    if any(_package(each.name) in embedded for each in imports):
        return []  # The threads of another language's runtime do not survive a fork.
    first = next((index for index, each in enumerate(imports) if each.has_framework), 0)
    changes = imports[first].variables if imports else {}
    tools = ("pytest",) * is_pytest
    found = []
    for names in ((*hints.preload, *(each.name for each in imports)), hints.preload):
        early = {_package(each.name) for each in imports[:first]}
        gates = frozenset(map(_package, names)) - early - sys.stdlib_module_names - {"pytest"}
        found.append(Warmth(tuple(dict.fromkeys((*names, *tools))), gates, changes))
    return found[: 1 + (found[0].gates != found[1].gates)]


def _package(module: str) -> str:
    return module.partition(".")[0]


@dataclass(frozen=True)
class Station:
    worker: WarmWorker
    session: ProbeSession
    folder: Path
    """Its forks may write here too, since a library may have noted the temporary folder at its import."""
    variables: Changes
    """As a fresh process would start with them."""

    def clear(self) -> None:
        for each in (*self.session.folder.glob("*-*"), *(self.folder / _TEMPORARY).glob("*/")):
            shutil.rmtree(each, ignore_errors=True)


class Stations:
    """A worker dies with the thread that started it, so use this from threads that outlive it."""

    def __init__(self, oracle: Oracle, folder: Path, caches: Path, new_folder: Callable[[], Path]) -> None:
        self._oracle, self._folder, self._caches, self._new_folder = oracle, folder, caches, new_folder
        self._lock = threading.Lock()
        self._idle: dict[object, list[Station]] = {}

    @contextlib.contextmanager
    def taken(self, plan: RunPlan, warmth: Warmth, changes: Changes) -> Iterator[Station]:
        """One that was started with the plan's variables, and the `changes` that the program makes to them."""
        variables = {name: value for name, value in plan.variables.items() if name != "PYTHONPATH"}
        key = (warmth.preload, frozenset(variables.items()), frozenset(changes.items()))
        with self._lock:
            idle = self._idle[key] = self._idle.pop(key, [])
            station = idle.pop() if idle else None
            self._close(list(self._idle)[:-_KINDS_KEPT])
        station = station or self._start(dataclasses.replace(plan, variables=variables), warmth, changes)
        try:
            yield station
        except BaseException:
            station.worker.close()
            raise
        with self._lock:
            self._idle.setdefault(key, []).append(station)

    def close(self) -> None:
        with self._lock:
            self._close(list(self._idle))

    def _close(self, keys: list[object]) -> None:
        for key in keys:
            for station in self._idle.pop(key):
                station.worker.close()

    def _start(self, plan: RunPlan, warmth: Warmth, changes: Changes) -> Station:
        folder = self._new_folder()
        session = ProbeSession(folder / "journal")
        changed = dataclasses.replace(plan, variables={**plan.variables, **changes, "PYTHONPATH": None})
        server = RunPlan(
            command=(str(self._oracle.interpreter), str(SERVER), *_OWN_MODULES, *warmth.preload),
            cwd=folder,
            variables=self._oracle.variables_for(changed, folder / _TEMPORARY),
            limits=self._oracle.limits,
            confinement=Confinement(folder, self._caches, (self._folder,)),
        )
        worker = WarmWorker(session.instrument(server), folder / DETACHED_LOG)
        return Station(worker, session, folder, self._oracle.variables_for(plan, folder))
