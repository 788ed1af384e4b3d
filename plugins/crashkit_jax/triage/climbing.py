"""The host's side of the ladder: it finds the call, has it climbed, and tells a step that killed the process."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence

import msgspec

from crashkit import CrashkitError, Failure, Kind
from crashkit.abilities.triage import Climb, Ladder, Step, is_compilers
from crashkit.abilities.trials import Bench, Trial
from crashkit_jax.triage import PROBE, advice
from crashkit_jax.triage.notes import notes_of

STEPS = ("eager", "jit", "grad", "vmap", "sharding")

_BROKEN = ("raised", "crashed", "changed", "timeout")


def ladder(bench: Bench, climb: Climb) -> Ladder:
    is_given = climb.arguments is not None or climb.pickled is not None
    job = {
        "function": climb.function,
        "arguments": climb.arguments,
        "pickled": climb.pickled and os.fspath(climb.pickled),
        "static": list(climb.static),
        "number": None if is_given or climb.function else _failing_call(bench, climb.unit),
    }
    driver = PROBE / "driver.py" if is_given else None
    wanted = {"ladder": job, "calls": not is_given, "spare_device": True}
    seen = bench.run(Trial(label="Climbing the ladder", probe=PROBE, job=wanted, driver=driver))
    notes, failure = notes_of(seen), seen.failure
    if notes.call is None:
        called = ", ".join(dict.fromkeys(notes.called)) or "none"
        raise CrashkitError(
            notes.refusal
            or (failure and f"the program fails before the call: {_first_line(failure)}")
            or f"the program transforms and calls no function {climb.function}. It does so with: {called}."
        )
    steps = list(notes.steps)
    if notes.climbing:
        steps.append(_last_step(notes.climbing, failure))
    findings = advice.advise(failure, seen.text, bench) if failure else []
    return msgspec.structs.replace(
        _ladder(notes.call, notes.arguments, steps), failure=failure, findings=tuple(findings)
    )


def ladder_here(
    function: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    static: Sequence[str],
) -> Ladder:
    try:
        from crashkit_jax.triage.probe import ladder as standalone
    except ImportError as error:
        raise CrashkitError(
            f"this Python has no {error.name}. Give 'file.py:function' and python=."
        ) from error
    try:
        call = standalone.Call(function, args, kwargs, static)
    except TypeError as error:
        raise CrashkitError(f"{error}.") from error
    steps = [msgspec.convert(each._asdict(), Step) for each in standalone.steps_of(call)]
    return _ladder(call.name, call.description, steps)


def _failing_call(bench: Bench, unit: str | None) -> int:
    """A program that does not fail, such as one with a wrong result, gives its first call of the unit."""
    seen = bench.run(
        Trial(label="Finding the call that fails", probe=PROBE, job={"calls": True, "spare_device": True})
    )
    notes = notes_of(seen)
    if seen.failure is not None and notes.last_call is not None:
        return notes.last_call
    for number, name in enumerate(notes.called):
        if unit is not None and re.sub(r"^(?:jit|pmap)_", "", unit) == re.sub(r"[^\w.-]", "_", name):
            return number
    if seen.failure is not None:
        raise CrashkitError(
            f"the program fails before it calls any transformed function: {_first_line(seen.failure)}"
        )
    called = ", ".join(dict.fromkeys(notes.called)) or "none"
    raise CrashkitError(f"the program does not fail here. Choose a call with --call; it has: {called}.")


def _last_step(name: str, failure: Failure | None) -> Step:
    if failure is None:
        return Step(name=name, outcome="crashed", detail="the process ended")
    is_crash = is_compilers(failure) or failure.signal is not None
    return Step(
        name=name,
        outcome="timeout" if failure.kind == Kind.TIMEOUT else "crashed" if is_crash else "raised",
        detail=_first_line(failure),
        user_location=failure.user_location,
    )


def _ladder(function: str, arguments: str, steps: Sequence[Step]) -> Ladder:
    rest = (Step(name=name, outcome="not-reached") for name in STEPS[len(steps) :])
    first = next((each.name for each in steps if each.outcome in _BROKEN), None)
    return Ladder(function=function, arguments=arguments, steps=(*steps, *rest), first=first)


def _first_line(failure: Failure) -> str:
    return failure.message.strip().partition("\n")[0]
