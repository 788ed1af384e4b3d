"""Runs the passes on a bundle's module."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from crashkit import trust
from crashkit.analysis.oracle import Judgement
from crashkit.crash import Location, Verdict
from crashkit.errors import CrashkitError
from crashkit.lab import MlirCompiler
from crashkit.reduce.engine import Problem, run_passes
from crashkit.reduce.mlir.edits import returned_by, with_interface
from crashkit.reduce.mlir.guard import guard_for
from crashkit.reduce.mlir.module import Module
from crashkit.reduce.mlir.passes import ROUNDS
from crashkit.reduce.session import Session
from crashkit.reduce.steadiness import NotReproducedError

CHECKPOINT = "located.mlir"
"""The best module with its locations, from which a rerun goes on."""
_SEAL = "located.seal"
_CHECKPOINT_SECONDS = 2.0


class MlirSearch:
    def __init__(self, session: Session, compiler: MlirCompiler, module: Path) -> None:
        self._session, self._compiler = session, compiler
        self._original = self.best = Module.parse(compiler.generic_form(session.bench, module))
        self._saved: tuple[Module, float] = (self.best, time.monotonic())
        session.history.append((0, self.best.size[0]))

    def run(self) -> None:
        session = self._session
        fixed = self._compiler.has_fixed_interface(session.bench.bundle)
        with ThreadPoolExecutor(session.jobs) as executor:
            problem = Problem(
                best=self.best,
                test=session.test,
                executor=executor,
                jobs=session.jobs,
                is_allowed=guard_for(self._original, fixed_interface=fixed),
                on_test=self._on_test,
            )
            try:
                self._start(problem)
                problem.deadline = session.deadline
                run_passes(problem, ROUNDS)
            finally:
                session.bench.cancelled.set()
                executor.shutdown(cancel_futures=True)
                session.bench.cancelled.clear()
                self._checkpoint()

    def forms(self) -> Iterator[Path]:
        generic = self._session.bench.write(self._session.name, self.best.text)
        yield from self._compiler.printed_forms(self._session.bench, generic)
        yield generic

    def user_locations(self) -> tuple[Location, ...]:
        return self.best.user_locations()

    def _start(self, problem: Problem[Module]) -> None:
        session = self._session
        if session.test(_emptied(self._original).text).verdict == Verdict.SAME:
            raise NotReproducedError("an empty module fails the same way, so the module is not the cause")
        earlier = self._earlier()
        for start in filter(None, (earlier, self._original)):
            if problem.attempt(dataclasses.replace(start, is_located=False)) or problem.attempt(start):
                session.is_resumed = start is earlier
                return
        if session.test(self._original.text).verdict != Verdict.SAME:
            raise NotReproducedError("the module does not fail this way once it is printed and read again")
        session.keep(self._original)

    def _earlier(self) -> Module | None:
        text = self._session.folder.read(CHECKPOINT)
        if text and self._session.bench.needs_seals:
            seal = trust.seal_of_text(text)
            if seal is None or seal != self._session.folder.read(_SEAL):
                return None
        try:
            return Module.parse(text) if text else None
        except CrashkitError:
            return None  # Someone has changed it, and the original will do.

    def _on_test(self, candidate: Module, judgement: Judgement) -> None:
        if judgement.verdict == Verdict.SAME:
            self.best = candidate
            self._session.keep(candidate)
        self._session.record(candidate, judgement)
        if time.monotonic() - self._saved[1] > _CHECKPOINT_SECONDS:
            self._checkpoint()

    def _checkpoint(self) -> None:
        if self._saved[0] is not self.best:
            text = self.best.render(located=True)
            self._session.folder.write(CHECKPOINT, text)
            if self._session.bench.needs_seals:
                self._session.folder.write(_SEAL, trust.seal_of_text(text) or "")
            self._saved = (self.best, time.monotonic())


def _emptied(module: Module) -> Module:
    """The first function alone, doing nothing."""
    first = [op for op in module.root.entry.ops if op.is_function and returned_by(op)][:1]
    block = module.root.entry._replace(ops=tuple(with_interface(op, (), (), ()) for op in first))
    return module.with_root(module.root.with_entry(block))
