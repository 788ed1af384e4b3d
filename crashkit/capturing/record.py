"""Writes a diagnosis down as a bundle."""

from __future__ import annotations

import contextlib
import platform
import shutil
from pathlib import Path
from typing import Any

import msgspec

from crashkit import plugins
from crashkit.bundle import (
    EXCEPTION,
    IR,
    PROJECT,
    PYTHON_STACKS,
    SYSTEM_INFORMATION,
    Bundle,
    write_atomically,
)
from crashkit.capturing import devices, sources
from crashkit.capturing.draft import Draft
from crashkit.crash import Crash, Environment, Failure, Interpreter, IRFile
from crashkit.evidence.diagnosis import Diagnosis
from crashkit.evidence.incident import Incident
from crashkit.evidence.journal import Process, Suspect
from crashkit.evidence.packages import Packages
from crashkit.frontend import Frontend
from crashkit.language import Setting
from crashkit.probe.privacy import redact_text
from crashkit.run import tools
from crashkit.run.plan import Outcome
from crashkit.version import __version__

_NO_PROBE = (
    "No probe got into a Python process or any other interpreter, so this record comes from the log alone."
)


def write_record(draft: Draft, diagnosis: Diagnosis, outcome: Outcome, *, with_sources: bool) -> Bundle:
    """The record goes first and is saved after each addition, so a full disk costs only what comes last."""
    incident, journal = diagnosis.incident, diagnosis.incident.journal
    foreign = diagnosis.foreign_journal
    probed = [each.process for each in (journal, foreign) if each]
    notes = [*outcome.notes, *incident.notes, *(note for each in probed for note in each.notes)]
    notes += [] if probed else [_NO_PROBE]
    crash = Crash(
        **{**_fields(incident.failure), "frontend": _frontend_name(draft, incident)},
        crashkit_version=__version__,
        created=draft.start.created,
        other_failures=diagnosis.others,
        logs=tuple(log.name for log in outcome.logs if log.exists()),
        run=msgspec.structs.replace(draft.start.run, status=outcome.status, seconds=outcome.seconds),
        notes=tuple(dict.fromkeys(notes)),
    )
    frontend = plugins.find_frontend(crash.frontend)
    python = journal.process if journal and journal is not foreign else None
    packages = Packages(python.search_path, python.version) if python else None
    environment = _environment(python, packages, frontend) if python and packages else Environment()
    setting = plugins.language(foreign.process.language).setting(foreign) if foreign else Setting()
    if foreign is not None:
        environment = _with_language(environment, foreign.process, setting)
    bundle = Bundle(draft.path, crash).save(
        environment=msgspec.structs.replace(environment, platform=platform.platform())
    )
    try:
        if incident.suspects:
            bundle = blame(bundle, incident, incident.suspects[0])
        elif python is not None:
            bundle = devices.with_target(bundle, python.facts)
        if python is not None and with_sources:
            bundle = devices.with_driver_logs(bundle, python)
        if journal is not None and with_sources:
            stacks = (
                *bundle.crash.python_stack,
                *(frame for each in diagnosis.others for frame in each.python_stack),
            )
            program, left_out = sources.collect(
                draft.path, journal, diagnosis.journals, (each.file for each in stacks)
            )
            bundle = bundle.save(program=program, notes=(*bundle.crash.notes, *left_out))
        for name, text in (
            (EXCEPTION, incident.text),
            (PYTHON_STACKS, journal.python_stacks if journal else ""),
        ):
            if text:
                write_atomically(draft.path / name, text)
                bundle = bundle.save(logs=(*bundle.crash.logs, name))
        if with_sources:
            _write_setting(draft.path, setting)
        if frontend and packages:
            installed = list(packages.installed.values())
            if text := frontend.system_information(bundle.crash.environment, installed) or "":
                write_atomically(draft.path / SYSTEM_INFORMATION, text)
    except OSError as error:
        with contextlib.suppress(OSError):
            bundle = bundle.save(notes=(*bundle.crash.notes, f"The bundle is incomplete: {error.strerror}."))
    return bundle


def blame(bundle: Bundle, incident: Incident, suspect: Suspect) -> Bundle:
    """Make `suspect` the module that failed."""
    bundle = bundle.save(ir=()) if bundle.crash.ir else bundle
    shutil.rmtree(bundle.path / IR, ignore_errors=True)
    files: dict[str, Path] = {}
    for stored in suspect.files:
        (bundle.path / IR).mkdir(exist_ok=True)
        files[stored.role] = bundle.path / IR / stored.name
        stored.copy_to(files[stored.role])
    failure = incident.blaming(suspect)
    if frontend := plugins.find_frontend(failure.frontend):
        failure = frontend.refine(failure, incident.text, files)
    ir = tuple(IRFile(f"{IR}/{each.name}", each.format, each.role) for each in suspect.files)
    facts = incident.journal.process.facts if incident.journal else {}
    return devices.with_target(bundle.save(**_fields(failure), ir=ir), facts)


def _fields(failure: Failure) -> dict[str, Any]:
    return msgspec.structs.asdict(failure)


def _frontend_name(draft: Draft, incident: Incident) -> str | None:
    """The user's word holds, except against the frontend whose module failed: only that one can replay it."""
    detected = incident.failure.frontend
    return detected if incident.suspects else draft.start.frontend or detected


def _write_setting(folder: Path, setting: Setting) -> None:
    for file in setting.project:
        (folder / PROJECT).mkdir(exist_ok=True)
        text = file.read_text(errors="replace")  # A manifest may hold the URL of a private repository.
        write_atomically(folder / PROJECT / file.name, redact_text(text))
    if setting.system_information and (answer := tools.answer_of(setting.system_information)):
        write_atomically(folder / SYSTEM_INFORMATION, answer)


def _with_language(environment: Environment, process: Process, setting: Setting) -> Environment:
    own = Interpreter(language=process.language, version=process.version, executable=process.executable)
    return msgspec.structs.replace(
        environment,
        packages={**environment.packages, **setting.packages, process.language: process.version},
        interpreter=environment.interpreter or own,
        embedded=own if environment.interpreter else None,
        variables={**process.variables, **environment.variables},
    )


def _environment(process: Process, packages: Packages, frontend: Frontend | None) -> Environment:
    compiler = packages.matching((*frontend.distributions, *frontend.companions)) if frontend else set()
    return Environment(
        packages=packages.versions,
        requirements=packages.pins(compiler | packages.owning(process.packages)),
        compiler_requirements=packages.pins(compiler),
        interpreter=Interpreter(language="python", version=process.version, executable=process.executable),
        devices=process.facts.get("devices"),
        variables=process.variables,
    )
