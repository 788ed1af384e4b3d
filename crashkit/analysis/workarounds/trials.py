"""Runs a copy of the program, unchanged and then with each change, and says what each run showed."""

from __future__ import annotations

import dataclasses
import json
import re
import tempfile
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from crashkit import plugins
from crashkit.abilities.remedies import ForeignRemedies, Remedies
from crashkit.analysis.oracle import Judgement, Oracle, ProgramCandidate
from crashkit.analysis.rerun import without_outputs
from crashkit.analysis.workarounds import watch
from crashkit.analysis.workarounds.watch import State, Stop, StoppedError, Watch, age
from crashkit.crash import Kind, Verdict
from crashkit.evidence.diagnosis import diagnose
from crashkit.evidence.session import ProbeSession
from crashkit.probe import witness
from crashkit.run import confinement
from crashkit.run.plan import Outcome
from crashkit.run.supervisor import DETACHED_LOG, effective_limits, run_detached

_CONTROLS = 3
_RUNS_IF_UNSTEADY = 5
_REFUSED = re.compile(r"Permission denied|Read-only file system|Network is unreachable|name resolution")


class CancelledError(Exception):
    """The search has ended, and this run shows nothing."""


@dataclass(frozen=True, kw_only=True)
class Variant:
    """The program with a change."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    interpreter: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Run:
    judgement: Judgement
    state: State
    stop: Stop | None
    is_past: bool
    seconds: float
    busy_seconds: float
    """For how long it had been in one compilation, or in the step that failed, when it ended."""

    @property
    def was_refused(self) -> bool:
        """Whether it ended on something that a confined run may not do."""
        failure = self.judgement.failure
        is_programs = failure is not None and failure.kind == Kind.PROGRAM_ERROR
        return bool(
            failure and is_programs and confinement.enforcement().means and _REFUSED.search(failure.message)
        )


class Trials:
    def __init__(
        self,
        oracle: Oracle,
        sources: Mapping[str, bytes],
        remedies: Remedies,
        folder: Path,
        timeout: float | None,
    ) -> None:
        self.oracle = oracle
        self.cancelled = threading.Event()
        self.count = 0
        self.repeats = 1
        """How often a change must pass: more than once, if the failure does not come every time."""
        self._sources, self._remedies, self._folder = sources, remedies, folder
        self._needed: int | None = None
        self._grace = watch.GRACE_SECONDS
        self._first_call = timeout or watch.FIRST_CALL_SECONDS
        self._no_reference: str | None = None
        (folder / "shared").mkdir()

    def control(self) -> str | None:
        """Run the unchanged copy, to learn where the failure lies in it. Returns why it cannot serve, if so."""
        crash = self.oracle.bundle.crash
        for attempt in range(_CONTROLS if crash.kind == Kind.SIGNAL else 1):
            run = self._run(Variant(), is_control=True)
            if run.stop == "stuck" or run.judgement.verdict == Verdict.SAME:
                self.repeats = _RUNS_IF_UNSTEADY if attempt else 1
                break
        else:
            return _unlike(run)
        if crash.kind == Kind.TIMEOUT and run.state.begun and not self.is_stuck(run):
            return "the program was not stuck at its time limit, only slow: give it a longer one"
        self._needed = run.state.begun or None
        if isinstance(self._remedies, ForeignRemedies):  # Only the start of its compilation can be seen.
            self._grace = max(self._grace, min(2 * run.seconds, watch.PATIENCE_SECONDS))
        return None

    def is_stuck(self, run: Run) -> bool:
        return run.busy_seconds >= min(watch.STUCK_SECONDS, run.seconds / 4)

    def run(self, variant: Variant) -> Run:
        """The last run, which is the first that went wrong if any did."""
        run = self._compared(variant)
        for _ in range(self.repeats - 1):
            if run.judgement.verdict != Verdict.PASSES or run.state.agrees is False:
                break
            run = self._compared(variant)
        return run

    def _compared(self, variant: Variant) -> Run:
        run = self._run(variant)
        if run.state.comparing_since is not None:  # What ended it was the reference, not the change.
            is_slow = run.stop or run.judgement.verdict == Verdict.TIMEOUT
            self._no_reference = f"the reference {'takes too long' if is_slow else 'ends the process'}"
            run = self._run(variant)
        if run.state.comparison is None and self._no_reference:
            return dataclasses.replace(run, state=State(comparison=self._no_reference))
        return run

    def _run(self, variant: Variant, *, is_control: bool = False) -> Run:
        if self.cancelled.is_set():
            raise CancelledError
        self.count += 1
        oracle = dataclasses.replace(self.oracle, interpreter=variant.interpreter or self.oracle.interpreter)
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as name:
            scratch = Path(name)
            candidate = self._candidate(variant, scratch)
            session = ProbeSession(scratch / "journal", self._probes())
            plan = oracle.plan_program(candidate, scratch)
            plan = dataclasses.replace(
                plan,
                command=(plan.command[0], *variant.options, *plan.command[1:]),
                variables=oracle.variables_for(plan, scratch),
                limits=oracle.limits,
            )
            crash, unended = oracle.bundle.crash, Outcome(status=0, logs=(scratch / DETACHED_LOG,))

            def judged(outcome: Outcome) -> Judgement:
                return oracle.compare(
                    diagnose(outcome, session.folder, effective_limits(oracle.limits)), scratch, None
                )

            is_survived = crash.kind == Kind.MISCOMPILE or (crash.run is not None and crash.run.status == 0)
            watcher = Watch(
                session=session,
                states=scratch / "witness",
                cancelled=self.cancelled,
                is_past=lambda state: not is_control and self._is_past(state, session.folder),
                grace=self._grace,
                first_call=self._first_call,
                is_hang_expected=is_control and crash.kind == Kind.TIMEOUT,
                has_failed=(lambda: judged(unended).verdict == Verdict.SAME) if is_survived else None,
            )
            started, stop = time.monotonic(), None
            try:
                outcome = run_detached(session.instrument(plan), scratch, watcher)
            except StoppedError as error:
                stop, outcome = error.why, unended
            if self.cancelled.is_set():
                raise CancelledError
            state = State.read(watcher.states)
            return Run(
                judgement=judged(outcome),
                state=state,
                stop=stop,
                is_past=stop == "past" or (self._needed is not None and state.ended >= self._needed),
                seconds=time.monotonic() - started,
                busy_seconds=age(state.busy_since),
            )

    def _is_past(self, state: State, journals: Path) -> bool:
        if isinstance(self._remedies, ForeignRemedies):
            return self._remedies.has_reached(self.oracle.bundle, journals)
        return self._needed is not None and state.ended >= self._needed

    def _candidate(self, variant: Variant, scratch: Path) -> ProgramCandidate:
        crash = self.oracle.bundle.crash
        for name, content in {**self._sources, **variant.files}.items():
            (scratch / "sources" / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / "sources" / name).write_bytes(content)
        (scratch / "witness").mkdir()
        job = {
            "folder": str(scratch / "witness"),
            "shared": str(self._folder / "shared"),
            "phase": crash.phase,
            "unit": crash.unit,
            "needed": self._needed,
            # The probe itself checks the program of a bundle about wrong results.
            "compare": self._no_reference is None and crash.kind != Kind.MISCOMPILE,
        }
        variables = {name: without_outputs(name, value) for name, value in variant.variables.items()}
        return ProgramCandidate(
            scratch / "sources",
            {**variables, witness.VARIABLE: json.dumps(job)},
            confined=True,
            caches=self._folder / "shared",
        )

    def _probes(self) -> list[tuple[str, str, Path]]:
        frontend = plugins.find_frontend(self.oracle.bundle.crash.frontend)
        if frontend is None or frontend.module is None or isinstance(self._remedies, ForeignRemedies):
            return []
        packages = {"witness": Path(witness.__file__).parent, "reference": self._remedies.witness()}
        return [(name, frontend.module, path) for name, path in packages.items() if path]


def _unlike(run: Run) -> str:
    judgement = run.judgement
    if judgement.failure is None:
        return "an unchanged copy of the program does not fail here"
    said = judgement.reason or judgement.failure.message.partition("\n")[0]
    hint = f". Copies may not use the network or write elsewhere, unless {confinement.VARIABLE}=off"
    return f"an unchanged copy of the program fails in another way: {said}{hint if run.was_refused else ''}"
