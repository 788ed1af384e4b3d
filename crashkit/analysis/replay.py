"""Replays a bundle: from its module alone where that can be done, and from its program where not."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import msgspec

from crashkit import trust
from crashkit.analysis import targets
from crashkit.analysis.oracle import Judgement, ModuleCandidate, Oracle, ProgramCandidate, limits_for
from crashkit.analysis.rerun import rerunnable
from crashkit.analysis.targets import Target
from crashkit.bundle import SOURCES, Bundle
from crashkit.crash import Failure, Limits, Phase, Verdict
from crashkit.errors import CrashkitError
from crashkit.frontend import ModuleReplay, NoReplay
from crashkit.language import Choice
from crashkit.run.environments import Progress


class Replay(msgspec.Struct, frozen=True, kw_only=True):
    """The result of a replay."""

    verdict: Verdict
    replayed: Literal["ir", "program"]
    failure: Failure | None = None
    """What the replay failed of, if it did."""
    reason: str | None = None
    """Why the verdict is `invalid`."""
    why_program: str | None = None
    """Why the program was rerun, if it was."""
    target: str | None = None
    """The back end that the module was given to, if it is an accelerator's or the user chose it."""
    caveat: str | None = None
    """What was left untried for want of the device."""
    interpreter: str
    versions: dict[str, str]
    """Those of the packages that define the compiler."""
    limits: Limits


def replay(
    bundle: Bundle,
    *,
    python: str | Path | None,
    choice: Choice | None = None,
    timeout: float | None,
    memory: int | None,
    trusted: bool,
    use_program: bool,
    progress: Progress,
) -> Replay:
    limits = limits_for(bundle.crash, seconds=timeout, memory=memory)
    if python and (own := targets.language_of(bundle, for_program=True)):
        raise CrashkitError(f"{bundle.path} did not run under Python. Give --{own.name} instead of --python.")
    given_python = targets.given(bundle, python, with_backend=not use_program) if python else None
    given_other = targets.chosen(bundle, choice, progress) if choice else None
    language = targets.language_of(bundle, for_program=False)
    recorded = targets.compiler_versions(bundle)
    if language is None:
        is_same_compiler = given_python is None or given_python.has(recorded)
    else:
        release = bundle.crash.environment.interpreter_of(language.name)
        recorded |= {language.name: release.version if release else ""}
        is_same_compiler = given_other is None or given_other.has({language.name: recorded[language.name]})

    def target_for(*, for_program: bool) -> Target:
        if needed := targets.language_of(bundle, for_program=for_program):
            return given_other or targets.recorded_release(
                bundle, needed, for_program=for_program, trusted=trusted, progress=progress
            )
        return given_python or targets.recorded(
            bundle, for_program=for_program, trusted=trusted, progress=progress
        )

    def oracle_for(interpreter: Path) -> Oracle:
        return Oracle(
            bundle=bundle, interpreter=interpreter, limits=limits, is_same_compiler=is_same_compiler
        )

    def result(judgement: Judgement, target: Target, why_program: str | None) -> Replay:
        versions = {**target.versions, **(given_other.versions if given_other else {})}
        device = bundle.crash.environment.target
        judgement, caveat = (judgement, None) if why_program else qualified(bundle, judgement, target)
        return Replay(
            verdict=judgement.verdict,
            replayed="program" if why_program else "ir",
            failure=judgement.failure,
            reason=judgement.reason,
            why_program=why_program,
            target=device.name if device and not why_program else None,
            caveat=caveat,
            interpreter=str(target.interpreter),
            versions={
                name: versions[name]
                for name in (*recorded, *(device.packages if device else ()))
                if name in versions
            },
            limits=limits,
        )

    module = bundle.ir()
    route = NoReplay("you asked for it") if use_program else route_of(oracle_for(Path("interpreter")), module)
    if isinstance(route, ModuleReplay) and module is not None:
        if route.runs_code:
            trust.require(bundle, trusted, "run its module as native code")
        target = target_for(for_program=False)
        progress("Replaying the module")
        judgement = oracle_for(target.interpreter).judge(ModuleCandidate(module), controlled=True)
        if language is not None and not target.versions:
            return result(_by_stand_in(judgement, target), target, None)
        doubt = _doubt(bundle, judgement, is_same_compiler)
        if doubt is None or not bundle.crash.rerunnable_program or targets.missing_device(bundle):
            return result(judgement, target, None)
        route = NoReplay(doubt)

    assert isinstance(route, NoReplay)
    missing = targets.missing_device(bundle)
    if missing and module is not None and bundle.crash.phase == Phase.RUN and not use_program:
        return untried(route.reason, limits)
    for name in rerunnable(bundle).files:
        if not bundle.file(f"{SOURCES}/{name}", must_exist=False).is_file():
            raise CrashkitError(
                f"{bundle.path} lacks {SOURCES}/{name}, and needs its program: {route.reason}."
            )
    trust.require(bundle, trusted, "run its program")
    target = target_for(for_program=True)
    selecting: Mapping[str, str] = {}
    if language and given_other and target is not given_other:  # The program is Python, and embeds it.
        selecting = language.selecting(given_other.interpreter, rerunnable(bundle).variables)
    progress("Rerunning the program")
    judgement = oracle_for(target.interpreter).judge(ProgramCandidate(bundle.path / SOURCES, selecting))
    if missing and judgement.verdict != Verdict.SAME:
        judgement = Judgement(Verdict.INVALID, judgement.failure, missing)
    return result(judgement, target, route.reason)


def untried(reason: str, limits: Limits, target: str | None = None) -> Replay:
    return Replay(
        verdict=Verdict.INVALID,
        replayed="ir",
        reason=reason,
        target=target,
        interpreter="",
        versions={},
        limits=limits,
    )


def qualified(bundle: Bundle, judgement: Judgement, target: Target) -> tuple[Judgement, str | None]:
    """The judgement of a module, and what was left untried for want of the device."""
    backends = targets.backends_of(bundle)
    caveat = backends.caveat(bundle, judgement.verdict, target.interpreter) if backends else None
    if caveat and caveat.voids_verdict:
        return Judgement(Verdict.INVALID, reason=caveat.text), None
    return judgement, caveat.text if caveat else None


def _by_stand_in(judgement: Judgement, target: Target) -> Judgement:
    """Another build of the compiler can show the failure, but not that the recorded one is without it."""
    if judgement.verdict != Verdict.PASSES:
        return judgement
    reason = (
        f"the recorded release is not to be had, and {target.interpreter.name} in its place does not fail"
    )
    return Judgement(Verdict.INVALID, reason=reason)


def route_of(oracle: Oracle, module: Path | None) -> ModuleReplay | NoReplay:
    crash = oracle.bundle.crash
    if module is None:
        return NoReplay("this failure has no module to replay")
    if crash.phase == Phase.LOWER:
        return NoReplay("the failure is in the making of the module")
    if (
        crash.ir_verdict not in (None, Verdict.SAME, Verdict.TIMEOUT)
        and oracle.bundle.crash.rerunnable_program
        and not targets.missing_device(oracle.bundle)
    ):
        return NoReplay("the module alone did not fail this way when it was captured")
    with tempfile.TemporaryDirectory(prefix="crashkit-") as scratch:
        return oracle.plan_module(ModuleCandidate(module), Path(scratch))


def _doubt(bundle: Bundle, judgement: Judgement, is_same_compiler: bool) -> str | None:
    """Why the replay of the module settles nothing, if it does not."""
    if judgement.verdict == Verdict.INVALID and not is_same_compiler:
        return f"this release does not take the recorded module ({judgement.reason})"
    is_unconfirmed_run = bundle.crash.phase == Phase.RUN and bundle.crash.ir_verdict != Verdict.SAME
    if judgement.verdict == Verdict.PASSES and is_unconfirmed_run:
        return "the module passes on generated inputs, and the failure may depend on the real ones"
    return None
