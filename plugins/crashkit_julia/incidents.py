"""Puts together what Julia printed and what its probe wrote down: which failure, in which method or kernel."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from crashkit import Cause, Failure, Kind, Location, Phase
from crashkit.evidence.incident import Incident
from crashkit.evidence.journal import Activity, Journal, StoredFile, Suspect, embedded_in
from crashkit.language import Evidence
from crashkit_julia import modules, stacks
from crashkit_julia.formats import INTERNAL_ERROR
from crashkit_julia.kernels import Kernel
from crashkit_julia.methods import Method, Methods

_ASKED_FOR = ("SIGQUIT", "SIGTERM")
_TELLTALES = (f"{INTERNAL_ERROR}: ".encode(), b"signal ", b"Unhandled Task")
_BLOCK = 1 << 20
_GPU_COMPILER = re.compile(r"[/\\](?:GPUCompiler|CUDAnative)(?:\.jl)?[/\\:]")
_AFTER_LLVM = re.compile(r"ptxas|Unresolved extern|PTX|Compilation to native")
_CITED_LINE = re.compile(r"(/\S+\.jl):(\d+)")
_NAMED_PTX = re.compile(r"(?:ptxas|attach) (/\S+\.ptx)\b")
_UNPROBED = "The Julia that died was started by the program, without the probe, so its method is not known."


def shows_failure(log: Path) -> bool:
    with log.open("rb") as file:
        carried = b""
        while block := file.read(_BLOCK):
            if any(each in carried + block for each in _TELLTALES):
                return True
            carried = block[-32:]
    return False


def explain(evidence: Evidence, found: Sequence[Incident]) -> list[Incident]:
    own = [each for each in evidence.journals if each.process.language == "julia"]
    outcome = evidence.outcome
    logged = _from_log(evidence)
    incidents = []
    for incident in found:
        journal = incident.journal
        julia = journal if journal is None or journal in own else embedded_in(journal, own)
        if julia is None:
            incidents.append(incident)
        elif outcome.limit is not None or outcome.status is None:
            incidents.append(_at_limit(incident, julia, evidence))
        elif julia is not journal:
            incidents.append(_embedded(incident, julia, evidence))
        elif incident.symptom.signal == "SIGKILL":
            incidents.append(_at_limit(incident, julia, evidence))
        elif not logged:
            incidents.append(_with_suspects(incident, julia, evidence))
    told = {(each.symptom.kind, each.symptom.message) for each in incidents}
    earliest = min((each.time for each in incidents), default=time.time())
    for index, failure in enumerate(logged):
        if (failure.kind, failure.message) in told or (
            incidents and not _was_survived(failure) and _has_python(evidence)
        ):
            continue
        alive = [each for each in own if not each.has("exited")]
        julia = (alive if failure.signal and alive else own)[-1]
        host = next((each for each in evidence.journals if embedded_in(each, [julia])), julia)
        incident = Incident(symptom=failure, time=earliest - len(logged) + index, journal=host)
        if failure.signal and not alive and failure.frontend == "julia":
            incidents.append(dataclasses.replace(incident, notes=(_UNPROBED,)))
        else:
            incidents.append(_with_suspects(incident, julia, evidence))
    return incidents


def _has_python(evidence: Evidence) -> bool:
    """Then its probe has told of whatever ended the run, and the log adds only what was survived."""
    return any(each.process.language == "python" and each.process.frontends for each in evidence.journals)


def _was_survived(failure: Failure) -> bool:
    return failure.frontend == "julia" and failure.message.startswith(INTERNAL_ERROR)


def _from_log(evidence: Evidence) -> list[Failure]:
    """The failures that count. An error that the program caught and printed is its own business."""
    outcome = evidence.outcome
    logged = [_at_home(each) for each in evidence.logged if each.signal not in _ASKED_FOR]
    died = [each for each in logged if _was_survived(each) or (each.signal and each.phase == Phase.COMPILE)]
    if outcome.limit is not None or outcome.interrupted or outcome.status is None:
        return [each for each in logged if _was_survived(each)]
    if outcome.status == 0:
        return died + [each for each in logged if each not in died and _was_unhandled(each, outcome.logs[0])]
    if outcome.signal:
        return [each for each in logged if _was_survived(each) or each.signal]
    return [each for each in logged if each.frontend == "julia" or each.kind != Kind.PROGRAM_ERROR]


def _was_unhandled(failure: Failure, log: Path) -> bool:
    """A task that `errormonitor` watches may die in the compiler and leave the exit status alone."""
    if failure.phase != Phase.COMPILE or not failure.unit:
        return False
    with log.open(errors="replace") as lines:
        return any("Unhandled Task" in line and failure.unit in line for line in lines)


def _at_home(failure: Failure) -> Failure:
    """Julia prints the user's home folder as `~`."""
    place = failure.user_location
    if place is None:
        return failure
    place = msgspec.structs.replace(place, file=os.path.expanduser(place.file))
    return msgspec.structs.replace(failure, user_location=place)


def _saved_stack(julia: Journal) -> stacks.Stack | None:
    path = julia.folder / "backtrace"
    if not path.is_file():
        return None
    stack = stacks.native(path.read_text(errors="replace").splitlines())
    return stack if stack.frames else None


def _with_stack(symptom: Failure, stack: stacks.Stack) -> Failure:
    return msgspec.structs.replace(
        symptom,
        frames=stack.frames or symptom.frames,
        phase=stacks.phase_of(stack.frames) or symptom.phase,
        compiler_location=stacks.compiler_location(stack.frames) or symptom.compiler_location,
        user_location=stack.user_location or symptom.user_location,
        pass_=symptom.pass_ or stacks.pass_in(stack.frames),
    )


def _embedded(incident: Incident, julia: Journal, evidence: Evidence) -> Incident:
    """Python's probe has the signal or the exception. Julia's has the rest."""
    # juliacall's Python classes are written inside PythonCall's source files, and are not the user's.
    python_stack = tuple(each for each in incident.symptom.python_stack if not each.file.endswith(".jl"))
    symptom = msgspec.structs.replace(_at_home(incident.symptom), python_stack=python_stack)
    incident = dataclasses.replace(incident, symptom=symptom)
    if symptom.signal and (stack := _saved_stack(julia)):
        symptom = _with_stack(symptom, stack)
    elif (
        symptom.kind == Kind.PROGRAM_ERROR and symptom.frontend == "julia"
    ):  # It may wrap what a tool printed.
        said = (each for each in evidence.logged if _AFTER_LLVM.search(each.message))
        root = next(said, symptom)
        symptom = msgspec.structs.replace(root, python_stack=symptom.python_stack)
    if incident.suspects or not (symptom.frontend == "julia" or stacks.phase_of(symptom.frames)):
        return incident
    return _with_suspects(dataclasses.replace(incident, symptom=symptom), julia, evidence)


def _at_limit(incident: Incident, julia: Journal, evidence: Evidence) -> Incident:
    """Julia was asked where it is. If it did not answer, an inference that never ended is the one clue."""
    answer = next((each for each in evidence.logged if each.signal in _ASKED_FOR), None)
    stack = _saved_stack(julia) or (answer and stacks.Stack(answer.frames, answer.user_location))
    symptom = incident.symptom
    if stack:
        symptom = msgspec.structs.replace(_with_stack(symptom, stack), compiler_location=None)
    elif method := Methods(julia.folder, julia.process.files).in_inference():
        return dataclasses.replace(incident, suspects=incident.suspects or (_suspect(symptom, method),))
    if incident.suspects:
        return incident
    return _with_suspects(dataclasses.replace(incident, symptom=symptom), julia, evidence)


def _with_suspects(incident: Incident, julia: Journal, evidence: Evidence) -> Incident:
    symptom = incident.symptom
    after_llvm = symptom.kind != Kind.PROGRAM_ERROR and _AFTER_LLVM.search(symptom.message) is not None
    is_llvms = symptom.message.startswith("LLVM ERROR")
    if symptom.kind in (Kind.PROGRAM_ERROR, Kind.ENVIRONMENT) or not (
        symptom.phase == Phase.COMPILE or after_llvm or is_llvms
    ):
        return incident
    methods = Methods(julia.folder, julia.process.files)
    kernel = Kernel.latest(julia.folder) if _concerns_kernel(symptom, after_llvm) else None
    log = evidence.outcome.logs[0]
    ptx = _refused_ptx(julia.folder, log) if after_llvm and evidence.outcome.status is not None else None
    extras = _companions(julia.folder, ptx, kernel, after_llvm)
    printed = modules.printed_in(log) if "prints_modules" in julia.process.facts else []
    printed = [each for each in printed if each.is_for_device or not after_llvm][:1]
    if kernel is not None:
        saved = julia.folder / "kernel.ll"
        inputs = [each.file for each in printed]
        inputs = (
            [StoredFile.whole(saved, modules.NAME, modules.FORMAT, "input")] if saved.is_file() else inputs
        )
        suspects = [_suspect(symptom, kernel.method, (each, *extras), kernel.causes) for each in inputs]
        suspects = suspects or [_suspect(symptom, kernel.method, extras, kernel.causes)]
    elif printed:
        named = ((each, methods.named(each.function or "")) for each in printed)
        suspects = [_suspect(symptom, method, (each.file, *extras)) for each, method in named]
    else:
        suspects = [_suspect(symptom, _method_of(symptom, methods), extras)]
    return dataclasses.replace(incident, suspects=tuple(suspects))


def _concerns_kernel(symptom: Failure, after_llvm: bool) -> bool:
    """The latest kernel is innocent of a failure that comes after it has been compiled."""
    if _was_survived(symptom) or (symptom.signal and any("llvm::orc::" in each for each in symptom.frames)):
        return False
    is_refusal = symptom.message.startswith(("KernelError", "InvalidIRError", "InternalCompilerError"))
    return after_llvm or is_refusal or any(map(_GPU_COMPILER.search, symptom.frames))


def _method_of(symptom: Failure, methods: Methods) -> Method | None:
    if _was_survived(symptom):
        return methods.that_threw(symptom.unit)
    if symptom.unit is not None:
        return methods.named(symptom.unit) if "(" not in symptom.unit else None
    return methods.at_death(symptom.frames)


def _companions(
    folder: Path, ptx: Path | None, kernel: Kernel | None, after_llvm: bool
) -> tuple[StoredFile, ...]:
    """The PTX that ptxas refused, and what the module was compiled for."""
    files = []
    cpu, features = (kernel.cpu, kernel.features) if kernel else (None, None)
    if ptx is not None:
        files.append(StoredFile.whole(ptx, "kernel.ptx", "ptx", "ptx"))
        text = ptx.read_text(errors="replace")
        if target := re.search(r"^\.target +(\w+)", text, re.MULTILINE):
            cpu = target[1]
        if version := re.search(r"^\.version +(\d+)\.(\d+)", text, re.MULTILINE):
            features = f"+ptx{version[1]}{version[2]}"
    if cpu or features or after_llvm:
        (folder / "target.json").write_text(
            json.dumps({"cpu": cpu, "features": features, "assembles": after_llvm})
        )
        files.append(StoredFile.whole(folder / "target.json", "target.json", "json", "target"))
    return tuple(files)


def _refused_ptx(folder: Path, log: Path) -> Path | None:
    """CUDA.jl keeps the file and names it. Anyone else's is among Julia's temporary files, if anywhere."""
    with log.open(errors="replace") as lines:
        named = [Path(found[1]) for line in lines if ".ptx" in line and (found := _NAMED_PTX.search(line))]
    began = (folder.parent / "variables").stat().st_mtime  # Only what this run has made.
    fresh = (each for each in named if each.is_file() and each.stat().st_mtime >= began)
    return next(fresh, folder / "leftover.ptx" if (folder / "leftover.ptx").is_file() else None)


def _suspect(
    symptom: Failure,
    method: Method | None,
    files: tuple[StoredFile, ...] = (),
    causes: tuple[Cause, ...] = (),
) -> Suspect:
    location = _users_line(symptom, method)
    activity = Activity(
        "julia",
        Phase.COMPILE,
        method.name if method else None,
        0,
        time.time(),
        (),
        location=location,
        causes=causes,
    )
    return Suspect(activity, files)


def _users_line(symptom: Failure, method: Method | None) -> Location | None:
    """The line that the compiler cites, else the method's own. None leaves the line that called for it."""
    if symptom.message.startswith(("KernelError", "InvalidIRError")) and symptom.user_location:
        return None
    defined = method.location if method else None
    cited = _CITED_LINE.search(symptom.message) if symptom.message.startswith("LLVM ERROR") else None
    if cited and stacks.is_users(cited[1]):
        return Location(
            cited[1], int(cited[2]), defined.function if defined and defined.file == cited[1] else None
        )
    return defined
