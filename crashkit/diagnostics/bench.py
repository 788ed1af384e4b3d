"""Runs the trials that a plugin asks for, each in a fresh scratch copy of the program's folder.

A copy is confined, so that a program which writes checkpoints or logs can be run several times without a trace.
"""

from __future__ import annotations

import dataclasses
import json
import os
import re
import resource
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crashkit import plugins, trust
from crashkit.abilities.triage import Triager
from crashkit.abilities.trials import Observation, Trial
from crashkit.analysis import targets, user_data
from crashkit.analysis.oracle import limits_for
from crashkit.analysis.rerun import plan_rerun, rerunnable
from crashkit.bundle import SOURCES, Bundle
from crashkit.capturing.launch import Request, plan_launch
from crashkit.crash import Crash, Environment, Failure, Kind, Limits, Program
from crashkit.diagnostics.advice import BundledSources, source_text
from crashkit.errors import CrashkitError
from crashkit.evidence.diagnosis import diagnose
from crashkit.evidence.session import ProbeSession
from crashkit.frontend import Frontend
from crashkit.probe.privacy import recordable
from crashkit.run import confinement
from crashkit.run.environments import Progress
from crashkit.run.plan import Confinement, RunPlan
from crashkit.run.supervisor import DETACHED_LOG, effective_limits, environment_of, run_detached

_OUTPUT_KEPT = 1 << 16
_OBSTACLE = re.compile(
    r"Permission ?(?:Error|denied)|Read-only file system|FileNotFoundError|No such file|ModuleNotFoundError"
    r"|Network is unreachable|name resolution|URLError|ConnectionError|cross-device link|can't open file"
)


@dataclass(kw_only=True)
class ProgramBench:
    frontend: Frontend
    triager: Triager
    bundle: Bundle
    """For a program that was given as such, one that stands in: it has the script and no failure."""
    plan: RunPlan
    """As the user would run it."""
    request: Request | None
    """None for a bundle's program."""
    command: str
    variables: Mapping[str, str]
    progress: Progress
    scratch: Path
    in_place: bool = False
    why_once: str | None = None
    runs: int = 0

    def read(self, file: str) -> str | None:
        return source_text(Path(file)) if self.request else BundledSources(self.bundle).read(file)

    def steps_out(self, failure: Failure | None) -> bool:
        """If a copy may have failed for being a copy, allow one run of the program itself."""
        found = failure and self.request and not self.in_place and _OBSTACLE.search(failure.message)
        if found and failure:
            self.in_place = True
            self.why_once = (
                f"a confined copy of the program fails ({failure.message.splitlines()[0][:200]}), so the program "
                "itself was run, once; --in-place allows reruns"
            )
        return bool(found)

    def safeguards(self, *, on_cpu: bool = False) -> Mapping[str, str]:
        return self.frontend.rerun_variables(Environment() if on_cpu else self.bundle.crash.environment)

    def run(self, trial: Trial) -> Observation:
        self.progress(trial.label)
        self.runs += 1
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            (folder / "notes").mkdir()
            extra = [("trial", self.frontend.module or "", trial.probe)] if trial.probe else []
            session, plan = ProbeSession(folder / "journal", extra), self._plan(trial, folder)
            before = _cpu_of_children()
            outcome = run_detached(session.instrument(plan), folder, session)
            cpu = _cpu_of_children() - before
            diagnosis = diagnose(outcome, session.folder, effective_limits(plan.limits))
            with (folder / DETACHED_LOG).open("rb") as log:
                log.seek(max(0, os.fstat(log.fileno()).st_size - _OUTPUT_KEPT))
                output = log.read().decode(errors="replace")
            copy, root = os.path.join(folder / "work", ""), os.path.join(rerunnable(self.bundle).root, "")

            def in_json(text: str) -> str:
                return text.replace(json.dumps(copy)[1:-1], json.dumps(root)[1:-1])

            failure = diagnosis and json.loads(
                in_json(json.dumps(msgspec.to_builtins(diagnosis.incident.failure)))
            )
            return Observation(
                failure=msgspec.convert(failure, Failure) if failure else None,
                text=diagnosis.incident.text.replace(copy, root) if diagnosis else "",
                output=output.replace(copy, root),
                cpu=cpu,
                wall=outcome.seconds or 0,
                notes=tuple(in_json(each.read_text()) for each in sorted(folder.glob("notes/*.json"))),
            )

    def _plan(self, trial: Trial, folder: Path) -> RunPlan:
        plan, given = self.plan, self.plan.limits
        if not self.in_place:
            may_link, work = confinement.enforcement().files, folder / "work"
            copied = plan_rerun(
                self.bundle, self.bundle.path / SOURCES, Path(plan.command[0]), work, confined=may_link
            )
            if self.request:
                user_data.lend(self.bundle, rerunnable(self.bundle), work, may_link=may_link)
            plan = dataclasses.replace(
                copied,
                variables=plan.variables if self.request else {**plan.variables, **copied.variables},
                confinement=Confinement(folder, self.scratch / "caches"),
            )
        job = json.dumps({**trial.job, "notes": str(folder / "notes")})
        seconds = min(filter(None, (given.seconds, trial.seconds)), default=None)
        return dataclasses.replace(
            plan,
            command=(plan.command[0], str(trial.driver), *plan.command[1:]) if trial.driver else plan.command,
            variables={
                **plan.variables,
                **trial.variables,
                "CRASHKIT_TRIAL": job,
                **self.safeguards(on_cpu=trial.on_cpu),
            },
            limits=msgspec.structs.replace(given, seconds=seconds),
        )


@dataclass(frozen=True, kw_only=True)
class Settings:
    python: str | None
    limits: Limits
    trusted: bool = False
    in_place: bool = False


def triager() -> tuple[Frontend, Triager]:
    for frontend in plugins.frontends():
        if (found := plugins.ability(frontend, Triager)) is not None:
            return frontend, found
    raise CrashkitError("no installed plugin can do this.")


def of_program(words: Sequence[str], settings: Settings, scratch: Path, progress: Progress) -> ProgramBench:
    frontend, found = triager()
    is_command = words[0] == "--"
    if not words[is_command:]:
        raise CrashkitError("give a command after --.")
    request = Request(
        words=tuple(words[is_command:]), is_command=is_command, python=settings.python, limits=settings.limits
    )
    plan = plan_launch(request, progress)
    if plan.language:
        raise CrashkitError(
            f"{words[0]} is a {plan.language} program, and this command is for {frontend.name}."
        )
    is_python = not is_command and Path(plan.command[0]).name.startswith(("python", "pypy"))
    packages = targets.Target.of(Path(plan.command[0])).versions if is_python else {}
    variables = environment_of(plan.variables)
    crash = Crash(
        kind=Kind.PROGRAM_ERROR,
        message="",
        environment=Environment(devices=found.devices_for(packages, variables)),
        program=_program(plan.command[1:], scratch / "given" / SOURCES),
    )
    memory = limits_for(crash, memory=settings.limits.memory).memory
    chosen = ("--python", settings.python) if settings.python else ()
    return ProgramBench(
        frontend=frontend,
        triager=found,
        bundle=Bundle(scratch / "given", crash),
        plan=dataclasses.replace(plan, limits=Limits(seconds=settings.limits.seconds, memory=memory)),
        request=request,
        command=shlex.join(("crashkit", "triage", *chosen, *words)),
        variables=variables,
        progress=progress,
        scratch=scratch,
        in_place=settings.in_place,
    )


def of_bundle(bundle: Bundle, settings: Settings, scratch: Path, progress: Progress) -> ProgramBench:
    frontend, crash = plugins.find_frontend(bundle.crash.frontend), bundle.crash
    found = plugins.ability(frontend, Triager)
    if frontend is None or found is None:
        raise CrashkitError(f"{bundle.path} is not a {triager()[0].name} bundle, which this command needs.")
    if crash.rerunnable_program is None:
        raise CrashkitError(f"{bundle.path} has no program to run. Give the program itself.")
    for name in crash.rerunnable_program.files:
        bundle.file(f"{SOURCES}/{name}")
    trust.require(bundle, settings.trusted, "run its program")
    target = (
        targets.given(bundle, settings.python)
        if settings.python
        else targets.recorded(bundle, for_program=True, trusted=settings.trusted, progress=progress)
    )
    inherited = recordable(environment_of({}), frontend.variables)
    limits = limits_for(crash, seconds=settings.limits.seconds, memory=settings.limits.memory)
    return ProgramBench(
        frontend=frontend,
        triager=found,
        bundle=bundle,
        plan=RunPlan(command=(str(target.interpreter),), variables=dict.fromkeys(inherited), limits=limits),
        request=None,
        command=BundledSources(bundle).command,
        variables=crash.rerunnable_program.variables,
        progress=progress,
        scratch=scratch,
    )


def _program(arguments: Sequence[str], sources: Path) -> Program:
    """Only the script is known to be a source. What it imports is lent to it as its data is."""
    first = Path(os.path.abspath(arguments[0])) if arguments else None
    scripts = [first] if first and first.is_file() else []
    root = Path(os.path.commonpath([Path.cwd(), *(each.parent for each in scripts)]))
    sources.mkdir(parents=True)
    for script in scripts:
        (sources / script.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(script, sources / script.relative_to(root))
    return Program(
        root=str(root),
        files=tuple(str(each.relative_to(root)) for each in scripts),
        cwd=os.path.relpath(Path.cwd(), root),
        arguments=tuple(arguments),
    )


def _cpu_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
