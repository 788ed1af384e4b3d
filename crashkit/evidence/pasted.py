"""Decides what a run failed of when its log is all there is."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from crashkit import plugins
from crashkit.crash import Environment, Failure, Interpreter, Kind, Phase
from crashkit.frontend import Frontend
from crashkit.logs.formats.python import SIGNAL_WORDS
from crashkit.logs.likeness import is_fragment
from crashkit.logs.locations import first_of_user
from crashkit.logs.reader import Reading, read_log
from crashkit.logs.signature import signature_of, signed

_PARENTS_REPORT = re.compile(
    r"[\w.]*\b(CalledProcessError|ChildFailedError|ProcessExitedException|BrokenProcessPool|TerminatedWorkerError"
    r"|RayActorError|ActorDiedError|WorkerCrashedError|DeadKernelError)\b"
)
_CHILDS_SIGNAL = re.compile(r"(?:died with <Signals\.|terminated with signal )(SIG[A-Z]+)")
_EXCEPTION_TYPE = re.compile(r"[\w.<>]+")
_LANGUAGES = ("python", "julia")


@dataclass(frozen=True)
class Findings:
    failures: tuple[Failure, ...]
    """Signed, in order, and each different from the others."""
    environment: Environment
    warnings: tuple[Failure, ...]


def findings_in(blocks: Iterable[str], frontend: str | None = None) -> Findings:
    """`frontend` is the user's word, which holds over the traces in the log."""
    reading = read_log(blocks, plugins.log_rules(), pasted=True)
    found = reading.failures or ([reading.guess] if reading.guess else [])
    # A parent that raises because its child died adds nothing to what the child said.
    own = [each for each in found if not _PARENTS_REPORT.match(each.message)]
    failures = [
        _completed(each, plugins.frontend(frontend) if frontend else _frontend_of(each, reading))
        for each in _distinct(own or map(_from_parent, found))
    ]
    versions = dict(reading.versions)
    languages = [
        Interpreter(language=name, version=versions.pop(name)) for name in _LANGUAGES if name in versions
    ]
    environment = Environment(
        packages=dict(sorted(versions.items())), interpreter=next(iter(languages), None)
    )
    return Findings(tuple(failures), environment, tuple(reading.warnings))


def _distinct(failures: Iterable[Failure]) -> list[Failure]:
    """The fullest account of each failure, in the place of the first."""
    kept: list[Failure] = []
    for failure in failures:
        for index, earlier in enumerate(kept):
            if signature_of(failure) == signature_of(earlier):
                kept[index] = max(earlier, failure, key=_fullness)
            elif is_fragment(earlier, failure):
                kept[index] = failure
            elif not is_fragment(failure, earlier):
                continue
            break
        else:
            kept.append(failure)
    return kept


def _fullness(failure: Failure) -> int:
    return sum(map(bool, msgspec.structs.astuple(failure)))


def _from_parent(failure: Failure) -> Failure:
    """Whatever the child said is not in the log, so its kind is not known either."""
    died = _CHILDS_SIGNAL.search(failure.message)
    if died and died[1] != "SIGABRT":
        message = SIGNAL_WORDS.get(died[1], died[1])
        return msgspec.structs.replace(failure, kind=Kind.SIGNAL, signal=died[1], message=message)
    return msgspec.structs.replace(failure, signal=died[1] if died else None, recognised=False)


def _frontend_of(failure: Failure, reading: Reading) -> Frontend | None:
    near = reading.traces_near.get(failure, set())
    if own := plugins.find_frontend(failure.frontend):
        above = (each for each in plugins.frontends() if own.name in each.builds_on and each.name in near)
        return next(above, own)
    return plugins.outermost(sorted(near)) or plugins.outermost(sorted(reading.traces))


def _completed(failure: Failure, frontend: Frontend | None) -> Failure:
    failure = msgspec.structs.replace(
        failure,
        frontend=frontend.name if frontend else None,
        user_location=failure.user_location or first_of_user(failure.python_stack),
    )
    for each in (frontend, *map(plugins.find_frontend, frontend.builds_on)) if frontend else ():
        if each is not None:
            failure = msgspec.structs.replace(failure, phase=failure.phase or each.phase_of(failure.frames))
            failure = _by_origin(each.refine(failure, "", {}), each)
    return signed(failure)


def _by_origin(failure: Failure, frontend: Frontend) -> Failure:
    """An exception that no rule knows is the framework's if the traceback shows that the framework raised it."""
    named = _EXCEPTION_TYPE.match(failure.message)
    if failure.kind != Kind.PROGRAM_ERROR or not failure.recognised or not failure.python_stack or not named:
        return failure
    origin, name = failure.python_stack[0], named[0]
    if f"-packages/{frontend.module}/" not in origin.file.replace("\\", "/"):
        return failure
    is_misuse = name in ("TypeError", "ValueError", "IndexError") or name.startswith(f"{frontend.module}.")
    if name == "NotImplementedError":
        return msgspec.structs.replace(failure, kind=Kind.UNSUPPORTED, compiler_location=origin)
    if failure.phase == Phase.COMPILE or (failure.phase == Phase.LOWER and not is_misuse):
        return msgspec.structs.replace(failure, kind=Kind.INTERNAL_ERROR, compiler_location=origin)
    return msgspec.structs.replace(failure, kind=Kind.USER_ERROR) if is_misuse else failure
