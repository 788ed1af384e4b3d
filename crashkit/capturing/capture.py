"""A capture from start to end: run the program, and if it fails, diagnose, record, confirm and seal."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from crashkit.bundle import Bundle
from crashkit.capturing import sharing
from crashkit.capturing.draft import JOURNAL, Draft
from crashkit.capturing.launch import Request, plan_launch
from crashkit.crash import Run
from crashkit.errors import CrashkitError
from crashkit.evidence.deaths import true_status
from crashkit.evidence.diagnosis import Diagnosis, diagnose
from crashkit.evidence.session import ProbeSession
from crashkit.probe.privacy import redact_arguments
from crashkit.run.environments import Progress
from crashkit.run.plan import Outcome
from crashkit.run.streams import LOG_NAMES
from crashkit.run.supervisor import effective_limits, run_attached, run_detached

RUNNING = ""
"""What `progress` is told just before the program starts, when a display must get out of its way."""


@dataclass(frozen=True)
class Capture:
    """The result of a capture."""

    status: int
    """The program's exit status: 128+N for signal N, and 124 at the time limit."""
    bundle: Bundle | None
    """None if the program did not fail."""


def capture(
    request: Request,
    *,
    output: Path | None,
    attached: bool,
    check: bool,
    progress: Progress,
    into: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> Capture:
    """`variables` are set for the program, when it is crashkit and not the user who starts it."""
    plan = plan_launch(request, progress)
    plan = dataclasses.replace(plan, variables={**plan.variables, **(variables or {})})
    if into is not None:
        sharing.check(into)
    run = Run(command=tuple(redact_arguments(plan.command)), limits=effective_limits(request.limits))
    draft = Draft.create(output, request.label, run, request.frontend)
    try:
        session = ProbeSession(draft.path / JOURNAL)
        progress(RUNNING)
        outcome = (run_attached if attached else run_detached)(session.instrument(plan), draft.path, session)
    except BaseException:
        draft.discard()
        raise
    assert outcome.status is not None
    try:
        diagnosis = diagnose(outcome, session.folder, run.limits)
        if diagnosis is None:
            draft.discard()
            return Capture(outcome.status, None)
        status = true_status(outcome, diagnosis.incident) or outcome.status
        outcome = dataclasses.replace(outcome, status=status)
        bundle = complete(draft, diagnosis, outcome, check, progress)
        return Capture(status, bundle if into is None else sharing.move_into(into, bundle, draft.start))
    except OSError as error:
        raise CrashkitError(
            f"cannot finish the bundle: {error.strerror}. The evidence is in {draft.path}; "
            "`crashkit show` on that folder tries again."
        ) from error
    finally:
        draft.abandon()


def recover(path: Path) -> Bundle:
    """Make a bundle of what a killed capture left. It runs nothing, and copies no file from outside."""
    from crashkit.capturing.record import write_record

    draft = Draft.adopt(path)
    try:
        logs = tuple(path / name for name in LOG_NAMES)
        note = "The capture was cut short, so the bundle has no sources and its logs may lack their end."
        outcome = Outcome(status=None, logs=logs, notes=(note,))
        diagnosis = diagnose(outcome, path / JOURNAL, draft.start.run.limits)
        assert diagnosis is not None  # A run whose end nobody saw always gets one.
        draft.make_room()
        crash = write_record(draft, diagnosis, outcome, with_sources=False).crash
        return Bundle(draft.finish(), crash)
    except OSError as error:
        raise CrashkitError(f"cannot finish the capture in {path}: {error.strerror}.") from error
    finally:
        draft.abandon()


def complete(draft: Draft, diagnosis: Diagnosis, outcome: Outcome, check: bool, progress: Progress) -> Bundle:
    # Imported only now: a healthy run should not pay for them.
    from crashkit import trust
    from crashkit.capturing import devices
    from crashkit.capturing.confirm import confirm
    from crashkit.capturing.record import write_record

    draft.make_room()
    bundle = write_record(draft, diagnosis, outcome, with_sources=True)
    if check and not outcome.interrupted:
        try:
            bundle = confirm(bundle, diagnosis, progress)
        except (KeyboardInterrupt, CrashkitError, OSError):
            bundle = Bundle.open(draft.path)  # As last saved: whole, and unconfirmed.
    with contextlib.suppress(OSError):
        bundle = devices.explained(bundle)
        bundle = bundle.save(seal=trust.seal_of(bundle))
    return Bundle(draft.finish(), bundle.crash)
