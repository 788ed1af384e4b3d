"""Replays a bundle's module on another back end, which answers whether the failure is one back end's alone."""

from __future__ import annotations

import tempfile
from pathlib import Path

from crashkit.analysis import targets
from crashkit.analysis.oracle import ModuleCandidate, Oracle, limits_for
from crashkit.analysis.replay import Replay, qualified, route_of, untried
from crashkit.analysis.workbench import Settings
from crashkit.bundle import Bundle
from crashkit.errors import CrashkitError
from crashkit.frontend import NoReplay
from crashkit.run.environments import Progress


def replay_on(bundle: Bundle, name: str, settings: Settings, progress: Progress) -> Replay:
    backends = targets.backends_of(bundle)
    if backends is None:
        whose = f"{bundle.crash.frontend} has" if bundle.crash.frontend else "it has no frontend, and so"
        raise CrashkitError(f"--target has no use with {bundle.path}: {whose} no other back end to try.")
    limits = limits_for(bundle.crash, seconds=settings.timeout, memory=settings.memory)
    with tempfile.TemporaryDirectory(prefix="crashkit-") as folder:
        moved = backends.retargeted(bundle, name, Path(folder))
        if isinstance(moved, NoReplay):
            return untried(moved.reason, limits, name)
        device, module = moved.crash.environment.target, moved.ir()
        name = device.name if device else "cpu"
        route = route_of(Oracle(bundle=moved, interpreter=Path("interpreter"), limits=limits), module)
        if isinstance(route, NoReplay):
            return untried(route.reason, limits, name)
        assert module is not None
        if settings.python:
            target = targets.given(moved, settings.python)
        else:  # The seal is the original's.
            target = targets.recorded(
                bundle,
                for_program=False,
                trusted=settings.trusted,
                progress=progress,
                needs=backends.needs(moved),
            )
        recorded = targets.compiler_versions(bundle)
        oracle = Oracle(
            bundle=moved, interpreter=target.interpreter, limits=limits, is_same_compiler=target.has(recorded)
        )
        progress(f"Replaying the module on {name}")
        judgement, caveat = qualified(moved, oracle.judge(ModuleCandidate(module)), target)
        shown = (*recorded, *backends.needs(moved).installed_among(target.versions))
    return Replay(
        verdict=judgement.verdict,
        replayed="ir",
        failure=judgement.failure,
        reason=judgement.reason,
        target=name,
        caveat=caveat,
        interpreter=str(target.interpreter),
        versions={each: target.versions[each] for each in shown if each in target.versions},
        limits=limits,
    )
