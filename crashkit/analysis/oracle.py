"""The one question that every analysis asks: does this candidate fail the same way?

A different failure never counts as the bug, and never as a fix. A candidate runs under the probes and is
diagnosed as a capture is, so the two cannot disagree about what a failure looks like.
"""

from __future__ import annotations

import dataclasses
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import psutil

from crashkit import plugins
from crashkit.analysis import user_data
from crashkit.analysis.rerun import plan_rerun, rerunnable, sees_data
from crashkit.bundle import Bundle
from crashkit.crash import Crash, Failure, Kind, Limits, Phase, Verdict
from crashkit.evidence.diagnosis import Diagnosis, diagnose
from crashkit.evidence.session import ProbeSession
from crashkit.frontend import ModuleReplay, NoReplay, Replayer, ReplayRequest
from crashkit.logs.signature import signature_of
from crashkit.probe.privacy import recordable
from crashkit.run import confinement
from crashkit.run.plan import Confinement, RunPlan
from crashkit.run.supervisor import DETACHED_LOG, effective_limits, environment_of, run_detached

MIN_SECONDS = 300.0

_LOG_TAIL = 1 << 16
_OUTPUT_KEPT = 12_000
_MISSING_INPUT = re.compile(
    r"FileNotFoundError: .*|No module named .*|.*[Nn]o such file or directory.*"
    r"|Package \S+ .*(?:not found in current path|does not seem to be installed)"
)


@dataclass(frozen=True)
class ModuleCandidate:
    """A module to try in place of the bundle's input. `dump` asks for the compiler's own dump there."""

    path: Path
    dump: Path | None = None


@dataclass(frozen=True)
class ProgramCandidate:
    """A folder to try in place of the bundle's `sources/`. It is copied first, and never changed."""

    sources: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    """To set besides the recorded ones."""
    confined: bool = False
    """Whether to keep it from the network and from the user's files, as any changed program should be."""
    caches: Path | None = None
    """A folder that confined runs share."""


Candidate = ModuleCandidate | ProgramCandidate


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    failure: Failure | None = None
    """What the candidate failed of, if it did."""
    reason: str | None = None
    """Why it is invalid."""
    output: str = ""
    """The end of what a program printed."""


@dataclass(frozen=True, kw_only=True)
class Oracle:
    """Judges candidates against one bundle. It can be pickled, and so sent to any `Executor`.

    It runs what it is given: whether the bundle may be trusted is for the caller to settle.
    """

    bundle: Bundle
    interpreter: Path
    limits: Limits
    is_same_compiler: bool = True

    def judge(self, candidate: Candidate, *, controlled: bool = False) -> Judgement:
        """If `controlled`, a module that fails is judged only once the tool has passed on a trivial one."""
        with tempfile.TemporaryDirectory(prefix="crashkit-", ignore_cleanup_errors=True) as name:
            scratch = Path(name).resolve()
            (scratch / "work").mkdir()
            if isinstance(candidate, ProgramCandidate):
                judgement = self.compare(self.observe(candidate, scratch), scratch, None)
                return dataclasses.replace(judgement, output=_tail(scratch / DETACHED_LOG)[-_OUTPUT_KEPT:])
            replay = self.plan_module(candidate, scratch / "work")
            if isinstance(replay, NoReplay):
                return Judgement(Verdict.INVALID, reason=replay.reason)
            judgement = self.judge_replay(replay, scratch)
            if controlled and replay.control and judgement.verdict in (Verdict.SAME, Verdict.DIFFERENT):
                (scratch / "control").mkdir()
                if failed := self._run(replay.control, scratch / "control"):
                    reason = "the compiler fails on a trivial module too"
                    return Judgement(Verdict.INVALID, failed.incident.failure, reason)
            return judgement

    def judge_replay(self, replay: ModuleReplay, scratch: Path) -> Judgement:
        """In a fresh process. The evidence stays in `scratch`."""
        return self.compare(self._run(replay.plan, scratch), scratch, replay.invalid_if)

    def observe(self, candidate: ProgramCandidate, scratch: Path) -> Diagnosis | None:
        """Run a program in `scratch/work`, and leave all the evidence in `scratch`."""
        return self._run(self.plan_program(candidate, scratch), scratch)

    def plan_program(self, candidate: ProgramCandidate, scratch: Path) -> RunPlan:
        """A program whose data is too large to copy is confined too, so that it can be given links."""
        bundle, work = self.bundle, scratch / "work"
        wants_links = candidate.confined or (
            sees_data(bundle) and user_data.needs_links(bundle, rerunnable(bundle), work)
        )
        may_link = wants_links and confinement.enforcement().files
        plan = plan_rerun(bundle, candidate.sources, self.interpreter, work, confined=may_link)
        return dataclasses.replace(
            plan,
            variables={**plan.variables, **candidate.variables},
            confinement=Confinement(scratch, candidate.caches) if candidate.confined or may_link else None,
        )

    def judge_all(self, candidates: Iterable[Candidate], executor: Executor) -> Iterator[Judgement]:
        """The judgements in the order of the candidates."""
        return executor.map(self.judge, candidates)

    def plan_module(self, candidate: ModuleCandidate, scratch: Path) -> ModuleReplay | NoReplay:
        frontend = plugins.find_frontend(self.bundle.crash.frontend)
        if not isinstance(frontend, Replayer):
            return NoReplay(f"no installed plugin replays {self.bundle.crash.frontend} modules")
        return frontend.plan_replay(self.request_for(candidate.path, scratch, candidate.dump))

    def request_for(self, module: Path, scratch: Path, dump: Path | None = None) -> ReplayRequest:
        return ReplayRequest(
            bundle=Bundle(self.bundle.path.absolute(), self.bundle.crash),
            module=module.absolute(),
            interpreter=self.interpreter,
            is_same_compiler=self.is_same_compiler,
            scratch=scratch,
            dump=dump and dump.absolute(),
        )

    def _run(self, plan: RunPlan, scratch: Path) -> Diagnosis | None:
        session = ProbeSession(scratch / "journal")
        plan = dataclasses.replace(plan, variables=self.variables_for(plan, scratch), limits=self.limits)
        outcome = run_detached(session.instrument(plan), scratch, session)
        return diagnose(outcome, session.folder, effective_limits(self.limits))

    def compare(self, diagnosis: Diagnosis | None, scratch: Path, invalid_if: str | None) -> Judgement:
        """`invalid_if` is None for a program."""
        if diagnosis is None:
            return Judgement(Verdict.PASSES)
        failure = diagnosis.incident.failure
        originals = list(filter(None, (self.bundle.crash, self.bundle.crash.ir_failure)))
        for each in (failure, *diagnosis.others):
            if any(fails_alike(original, each) for original in originals):
                return Judgement(Verdict.SAME, each)
        if failure.kind == Kind.TIMEOUT:
            return Judgement(Verdict.TIMEOUT, failure)
        if invalid_if is None:
            rejected = _MISSING_INPUT.match(failure.message)
            reason = rejected and f"the program needs something that the bundle lacks ({rejected[0]})"
        else:
            rejected = re.search(invalid_if, _tail(scratch / DETACHED_LOG), re.MULTILINE)
            reason = rejected and rejected[rejected.lastindex or 0]
        return Judgement(Verdict.INVALID if reason else Verdict.DIFFERENT, failure, reason)

    def variables_for(self, plan: RunPlan, scratch: Path) -> dict[str, str | None]:
        """The flags in the shell that replays must not change the answer."""
        frontends = plugins.frontends()
        inherited = recordable(environment_of({}), (name for each in frontends for name in each.variables))
        variables = {**dict.fromkeys(inherited), "TMPDIR": str(scratch), **plan.variables}
        for each in frontends:
            variables.update(each.rerun_variables(self.bundle.crash.environment))
        return variables


def fails_alike(original: Failure, candidate: Failure) -> bool:
    if original.kind == Kind.OUT_OF_MEMORY and original.phase and candidate.phase != original.phase:
        return False  # Any program runs out of memory somewhere, given little enough.
    if original.kind == candidate.kind == Kind.SIGNAL and not (original.frames and candidate.frames):
        return (original.signal, original.phase) == (candidate.signal, candidate.phase)
    return signature_of(original) == signature_of(candidate)


def dies_alike(original: Failure, candidate: Failure) -> bool:
    """The same bare signal in the compiler, wherever in it. On its own, this does not make it the same bug."""
    return all(
        (each.kind, each.phase, each.signal) == (Kind.SIGNAL, Phase.COMPILE, original.signal)
        for each in (original, candidate)
    )


def limits_for(crash: Crash, *, seconds: float | None = None, memory: int | None = None) -> Limits:
    """A failure at a limit is replayed under that limit, and any other under generous ones."""
    recorded = crash.run.limits if crash.run else Limits()
    took = (crash.run and crash.run.seconds) or 0
    return msgspec.structs.replace(
        recorded,
        seconds=seconds
        or (recorded.seconds or took if crash.kind == Kind.TIMEOUT else 0)
        or max(MIN_SECONDS, 3 * took),
        memory=memory or min(recorded.memory or 1 << 62, int(0.8 * psutil.virtual_memory().available)),
    )


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_TAIL))
        return file.read().decode(errors="replace")
