"""Isolates what a bundle holds: a crash from its module, and wrong numbers from its inputs or its program."""

from __future__ import annotations

import dataclasses
import os
import shutil
from pathlib import Path

import msgspec

from crashkit import plugins, trust
from crashkit.abilities.isolation import RECORDED_INPUTS, Finding
from crashkit.analysis import targets
from crashkit.analysis.oracle import Oracle, ProgramCandidate, limits_for
from crashkit.analysis.targets import Target
from crashkit.analysis.workbench import NoModuleError
from crashkit.bundle import SOURCES, SYSTEM_INFORMATION, Bundle
from crashkit.capturing.draft import PYTEST_GUARD, Draft
from crashkit.crash import Environment, Interpreter, Kind, Run
from crashkit.diagnostics.isolation.crashes import isolate_crash
from crashkit.diagnostics.isolation.job import Choices, Job, open_job
from crashkit.diagnostics.isolation.record import Isolation
from crashkit.errors import CrashkitError
from crashkit.run import interpreters
from crashkit.run.environments import Progress
from crashkit.version import __version__


def isolate_bundle(bundle: Bundle, choices: Choices, progress: Progress) -> Isolation:
    """Wrong numbers make a new bundle, and this one stays as it is."""
    crash = bundle.crash
    if crash.frontend is None:
        raise NoModuleError(
            f"{bundle.path} is of a program that uses no framework, so it has nothing to isolate."
        )
    with open_job(plugins.frontend(crash.frontend), choices, progress) as job:
        if crash.kind not in (Kind.MISCOMPILE, Kind.PROGRAM_ERROR):
            try:
                return isolate_crash(bundle, choices.settings, output=choices.output, progress=progress)
            except NoModuleError as error:
                raise NoModuleError(f"{bundle.path} has no instructions to try alone: {error}.") from error
        inputs = crash.ir_with_role(RECORDED_INPUTS)
        has_inputs = inputs is not None and bundle.file(inputs.path, must_exist=False).is_file()
        if not has_inputs and crash.rerunnable_program is None:
            raise NoModuleError(
                f"{bundle.path} has neither recorded inputs nor a program to record them from."
            )
        if not has_inputs:
            trust.require(bundle, choices.settings.trusted, "run its program")
        target = _target(job, bundle, for_program=not has_inputs)
        is_same = target.has(targets.compiler_versions(bundle))
        if has_inputs:
            job.isolator.record_bundle(bundle, job.recording)
        else:
            _record(job, bundle, target)
        _, result = job.compare(
            target.interpreter, crash.environment, is_same_compiler=is_same or not has_inputs
        )
        if not result.findings:
            return result
        findings = tuple(_at_home(job, bundle, each) for each in result.findings)
        draft = Draft.create(choices.output, "isolated", crash.run or Run(command=()), crash.frontend)
        try:
            draft.make_room()
            copy = _copied(bundle, draft, target, is_same)
            result = msgspec.structs.replace(result, findings=findings)
            return job.finish(draft, copy, result, target.interpreter, is_own=trust.is_own(bundle))
        except BaseException:
            draft.discard()
            raise


def _target(job: Job, bundle: Bundle, *, for_program: bool) -> Target:
    settings = job.choices.settings
    if settings.python:
        return targets.given(bundle, settings.python)
    return targets.recorded(bundle, for_program=for_program, trusted=settings.trusted, progress=job.progress)


def _record(job: Job, bundle: Bundle, target: Target) -> None:
    settings = job.choices.settings
    limits = limits_for(bundle.crash, seconds=settings.timeout, memory=settings.memory)
    oracle = Oracle(bundle=bundle, interpreter=target.interpreter, limits=limits)
    job.progress("Rerunning the program, and recording its computations")
    (job.scratch / "run" / "work").mkdir(parents=True)
    oracle.observe(ProgramCandidate(bundle.path / SOURCES, job.recording_variables()), job.scratch / "run")


def _at_home(job: Job, bundle: Bundle, finding: Finding) -> Finding:
    """The program ran as a copy, and its lines are to be those of the user's files."""
    place, program, copy = finding.user_location, bundle.crash.program, job.scratch / "run" / "work"
    if place is None or program is None or not place.file.startswith(f"{copy}{os.sep}"):
        return finding
    module = Path(finding.path)
    module.write_bytes(module.read_bytes().replace(os.fsencode(copy), _escaped(program.root.rstrip(os.sep))))
    file = os.path.join(program.root, os.path.relpath(place.file, copy))
    return msgspec.structs.replace(finding, user_location=msgspec.structs.replace(place, file=file))


def _escaped(path: str) -> bytes:
    """As MLIR writes it in a string."""
    return b"".join(
        b"%c" % byte if 32 <= byte < 127 and byte not in b'"\\' else b"\\%02X" % byte
        for byte in os.fsencode(path)
    )


def _copied(bundle: Bundle, draft: Draft, target: Target, is_same: bool) -> Bundle:
    """The program and the environment, in the draft."""
    crash = bundle.crash
    sources = (f"{SOURCES}/{name}" for name in (crash.program.files if crash.program else ()))
    for name in (*sources, PYTEST_GUARD, *([SYSTEM_INFORMATION] if is_same else [])):
        if (source := bundle.file(name, must_exist=False)).is_file():
            if not Path(os.path.normpath(draft.path.absolute() / name)).is_relative_to(
                os.path.abspath(draft.path)
            ):
                raise CrashkitError(f"the bundle {bundle.path} is damaged: {name} lies outside it.")
            (draft.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, draft.path / name)
    return dataclasses.replace(bundle, path=draft.path).save(
        crashkit_version=__version__,
        created=draft.start.created,
        environment=crash.environment if is_same else _environment_of(target, crash.environment),
        ir=(),
        logs=(),
        notes=(),
        seal=None,
    )


def _environment_of(target: Target, recorded: Environment) -> Environment:
    """The recorded one, with the versions of the interpreter that the user gave instead."""

    def pins(requirements: tuple[str, ...]) -> tuple[str, ...]:
        names = (each.partition("==")[0] for each in requirements)
        return tuple(f"{name}=={target.versions[name]}" for name in names if name in target.versions)

    version = interpreters.ask(target.interpreter).version
    return msgspec.structs.replace(
        recorded,
        packages=target.versions,
        requirements=pins(recorded.requirements),
        compiler_requirements=pins(recorded.compiler_requirements),
        interpreter=Interpreter(language="python", version=version, executable=str(target.interpreter)),
    )
