"""What every start of `isolate` has in common, from the comparison to the finished bundle."""

from __future__ import annotations

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil

from crashkit import plugins, trust
from crashkit.abilities.isolation import Comparison, ComparisonRequest, Isolator, Runners
from crashkit.analysis.oracle import Oracle, limits_for
from crashkit.analysis.results import ResultFolder
from crashkit.analysis.workbench import Settings
from crashkit.bundle import ISOLATED, Bundle
from crashkit.capturing.draft import Draft
from crashkit.crash import Crash, Environment, Kind, Limits
from crashkit.diagnostics.isolation import wrong_results
from crashkit.diagnostics.isolation.comparing import compare
from crashkit.diagnostics.isolation.record import Isolation, keep, stored
from crashkit.errors import CrashkitError
from crashkit.frontend import Frontend
from crashkit.run.environments import Progress

DEFAULT_INPUT_LIMIT = 256 << 20


@dataclass(frozen=True, kw_only=True)
class Choices:
    settings: Settings
    runner: str | None = None
    reference: str | None = None
    input_limit: int = DEFAULT_INPUT_LIMIT
    time_limit: float | None = None
    """On the comparison."""
    output: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Job:
    frontend: Frontend
    isolator: Isolator
    runners: Runners
    choices: Choices
    scratch: Path
    progress: Progress

    @property
    def recording(self) -> Path:
        return self.scratch / "recording"

    def recording_variables(self) -> dict[str, str]:
        return dict(self.isolator.recording_variables(self.recording, self.choices.input_limit))

    def compare(
        self, interpreter: Path, environment: Environment, *, is_same_compiler: bool = True
    ) -> tuple[Sequence[Comparison], Isolation]:
        """The findings of the result are still in the scratch folder."""
        request = ComparisonRequest(
            recording=self.recording,
            results=self.scratch / "results",
            runners=self.runners,
            interpreter=interpreter,
            is_same_compiler=is_same_compiler,
        )
        request.results.mkdir()
        crash = Crash(kind=Kind.MISCOMPILE, message="", environment=environment)
        memory = self.choices.settings.memory or int(0.8 * psutil.virtual_memory().available)
        limits = Limits(seconds=self.choices.time_limit, memory=memory)
        oracle = Oracle(bundle=Bundle(self.scratch, crash), interpreter=interpreter, limits=limits)
        comparisons, notes = compare(self.isolator, request, oracle, self.progress)
        findings = wrong_results.distinct(comparisons)
        if len(findings) > wrong_results.MAX_FINDINGS:
            notes += (f"Of {len(findings)} findings, the first {wrong_results.MAX_FINDINGS} were kept.",)
        computations = tuple(each.computation for each in comparisons)
        result = Isolation(
            findings=tuple(findings), runners=self.runners, computations=computations, notes=notes
        )
        return comparisons, result

    def finish(
        self, draft: Draft, bundle: Bundle, result: Isolation, interpreter: Path, *, is_own: bool
    ) -> Isolation:
        """`bundle` is the draft, with the program and the environment in its record."""
        oracle = Oracle(bundle=bundle, interpreter=interpreter, limits=limits_for(bundle.crash))
        bundle, findings = wrong_results.complete(
            oracle, self.isolator, result.findings, self.runners, self.progress
        )
        keep(msgspec.structs.replace(result, findings=findings), ResultFolder(bundle.path / ISOLATED))
        bundle = bundle.save(seal=trust.seal_of(bundle) if is_own else None)
        kept = stored(dataclasses.replace(bundle, path=draft.finish()))
        assert kept is not None
        return kept


@contextlib.contextmanager
def open_job(frontend: Frontend, choices: Choices, progress: Progress) -> Iterator[Job]:
    isolator = plugins.ability(frontend, Isolator)
    if isolator is None:
        raise CrashkitError(
            f"isolate has no second way to run {frontend.name} code, only {_able()} code. "
            "`crashkit reduce --source` shrinks a program that checks its own result."
        )
    runners = isolator.choose_runners(choices.runner, choices.reference)
    with tempfile.TemporaryDirectory(prefix="crashkit-", ignore_cleanup_errors=True) as name:
        job = Job(
            frontend=frontend,
            isolator=isolator,
            runners=runners,
            choices=choices,
            scratch=Path(name).resolve(),
            progress=progress,
        )
        job.recording.mkdir()
        yield job


def isolating_frontends() -> list[Frontend]:
    return [each for each in plugins.frontends() if plugins.ability(each, Isolator)]


def _able() -> str:
    return " or ".join(each.name for each in isolating_frontends()) or "no"
