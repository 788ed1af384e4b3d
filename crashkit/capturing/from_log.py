"""Makes a bundle of a log."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec

from crashkit.bundle import DUMP, IR, RECORD, Bundle
from crashkit.capturing import devices
from crashkit.capturing.draft import GIVEN_LOG, Draft
from crashkit.crash import Crash, Failure, Run
from crashkit.errors import CrashkitError
from crashkit.evidence.pasted import Findings, findings_in
from crashkit.logs import decoding
from crashkit.version import __version__

UNRECOGNISED = (
    "The failure is unrecognised: its kind is a guess, and its message the last sign of an error in the log."
)

_BLOCK = 1 << 20


@dataclass(frozen=True)
class Imported:
    """The result of reading a log or a dump."""

    bundle: Bundle | None
    reason: str | None = None
    """Why there is no bundle, and what to do about it."""


@dataclass(frozen=True)
class GivenLog:
    path: Path
    name: str
    findings: Findings


def capture_log(source: Path | BinaryIO, *, frontend: str | None, output: Path | None) -> Imported:
    with given_log(source, frontend) as log:
        if not log.findings.failures:
            return Imported(None, _nothing_in(log))
        with drafting(output, "log") as draft:
            crash = devices.explained(record(draft, log.findings.failures[0], log)).crash
            return Imported(Bundle(draft.finish(), crash))


@contextlib.contextmanager
def given_log(source: Path | BinaryIO, frontend: str | None) -> Iterator[GivenLog]:
    """A stream can be read only once, so it is kept in a file until the bundle has its copy."""
    with contextlib.ExitStack() as stack:
        name = str(source) if isinstance(source, Path) else "standard input"
        if isinstance(source, Path) and (source.is_fifo() or source.is_char_device()):
            source = stack.enter_context(source.open("rb"))
        if not isinstance(source, Path):
            spool = stack.enter_context(tempfile.NamedTemporaryFile(prefix="crashkit-"))
            while spool.tell() <= decoding.MAX_LOG_SIZE and (block := source.read(_BLOCK)):
                spool.write(block)
            spool.flush()
            source = Path(spool.name)
        if source.is_dir():
            raise CrashkitError(f"{name} is a folder, not a log. For a compiler's dump, use --dump.")
        yield GivenLog(source, name, findings_in(decoding.text_of(source, name), frontend))


@contextlib.contextmanager
def drafting(output: Path | None, label: str) -> Iterator[Draft]:
    """A draft that leaves nothing behind unless it is finished."""
    draft = Draft.create(output, label, Run(command=()), None)
    try:
        draft.make_room()
        yield draft
    except BaseException as error:
        discard(draft)
        if isinstance(error, OSError):
            raise CrashkitError(f"cannot write the bundle {draft.path}: {error.strerror}.") from error
        raise


def discard(draft: Draft) -> None:
    for name in (IR, DUMP):
        shutil.rmtree(draft.path / name, ignore_errors=True)
    (draft.path / RECORD).unlink(missing_ok=True)
    draft.discard()


def record(draft: Draft, failure: Failure, log: GivenLog | None) -> Bundle:
    """The log is kept byte for byte, so that a later release can read it again."""
    crash = Crash(
        **msgspec.structs.asdict(failure), crashkit_version=__version__, created=draft.start.created
    )
    if log is None:
        return Bundle(draft.path, crash).save()
    shutil.copyfile(log.path, draft.path / GIVEN_LOG)
    return Bundle(draft.path, crash).save(
        other_failures=log.findings.failures[1:],
        environment=log.findings.environment,
        logs=(GIVEN_LOG,),
        notes=(UNRECOGNISED,) if log.findings.failures and not failure.recognised else (),
    )


def _nothing_in(log: GivenLog) -> str:
    warned = "".join(f", only a warning ({each.message})" for each in log.findings.warnings[:1])
    return (
        f"no failure found in {log.name}{warned}. If the program died or hung without a word, "
        "run it under `crashkit capture`."
    )
