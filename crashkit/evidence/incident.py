"""A failure together with where it happened and the modules that may be behind it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from crashkit import plugins
from crashkit.crash import Failure, Kind, Location, Phase
from crashkit.evidence.journal import Journal, Suspect, locations
from crashkit.logs.locations import first_of_user
from crashkit.logs.signature import signed


@dataclass(frozen=True, kw_only=True)
class Incident:
    symptom: Failure
    """What the compiler's words and the stacks show, before any suspect is blamed."""
    time: float
    journal: Journal | None = None
    suspects: tuple[Suspect, ...] = ()
    """The likeliest first."""
    text: str = ""
    """The exception or captured output in full, since the program may never have printed it."""
    notes: tuple[str, ...] = ()

    @property
    def involves_framework(self) -> bool:
        return self.symptom.kind != Kind.PROGRAM_ERROR or bool(self.suspects)

    @property
    def failure(self) -> Failure:
        return self.blaming(self.suspects[0] if self.suspects else None)

    def blaming(self, suspect: Suspect | None) -> Failure:
        """The failure, with what `suspect` says about the frontend, the phase, the unit and the user's line."""
        failure = self.symptom
        if suspect is not None:
            activity = suspect.activity
            begun = locations(activity.stack)
            # A traced or lowered function fails somewhere inside; anything else fails where it was called.
            inside = activity.phase in (Phase.TRACE, Phase.LOWER)
            failure = msgspec.structs.replace(
                failure,
                frontend=activity.frontend,
                phase=activity.phase,
                unit=activity.unit or failure.unit,
                causes=activity.causes,
                user_location=activity.location
                or failure.user_location
                or first_of_user((*failure.python_stack, *begun) if inside else begun),
                python_stack=failure.python_stack or begun,
            )
        elif self.journal is not None and (used := plugins.outermost(self.journal.process.frontends)):
            phase = failure.phase or (Phase.RUN if failure.kind == Kind.PROGRAM_ERROR else None)
            failure = msgspec.structs.replace(failure, frontend=used.name, phase=phase)
        stack = failure.python_stack
        user_location = failure.user_location or first_of_user(stack) or _in_installed_program(stack)
        return signed(msgspec.structs.replace(failure, user_location=user_location))


def _in_installed_program(stack: Sequence[Location]) -> Location | None:
    """A program that was installed lies among the libraries. Its package is the one that the stack starts in."""
    packages = (re.match(r".*-packages/([^/]+)", frame.file) for frame in reversed(stack))
    own = next((found for found in packages if found and not re.match(r"_?pytest|pluggy", found[1])), None)
    if own is None or own[1] in {each.module for each in plugins.frontends()}:
        return None
    return next(frame for frame in stack if f"{frame.file}/".startswith(f"{own[0]}/"))


def at_work(journal: Journal) -> list[Suspect]:
    """Each thread's innermost unfinished activity, the one that has taken longest first."""
    innermost = {each.activity.thread: each for each in journal.unfinished if each.activity.suspicion is None}
    return sorted(innermost.values(), key=lambda each: each.activity.started)


def in_background(journal: Journal) -> list[Suspect]:
    launched = (each for each in journal.unfinished if each.activity.suspicion is not None)
    return sorted(launched, key=lambda each: -(each.activity.suspicion or 0))
