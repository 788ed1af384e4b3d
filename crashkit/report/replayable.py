"""Rewrites a record so that the archive still replays after sources and constants were left out of it."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec

from crashkit import plugins, trust
from crashkit.analysis.workbench import Settings, open_workbench
from crashkit.bundle import IR, SOURCES, Bundle
from crashkit.crash import Crash, IRFile, Program
from crashkit.errors import CrashkitError
from crashkit.frontend import Replayer
from crashkit.lab import Experiment
from crashkit.reduce.source import SourceReduction
from crashkit.report.selection import WITH_CONSTANTS
from crashkit.run.environments import Progress

ORIGINAL = "original"
"""The role of the captured module, once it is no longer the one that is replayed."""
_REDUCED_ROOT = "/reduced"
"""Not the user's own root, or the record's line numbers would be looked up in the reduced files."""


@dataclass(frozen=True)
class Module:
    """A module as it would be sent. `path` is None if it cannot be, and it is `intact` if nothing was taken out."""

    name: str
    path: Path | None
    is_intact: bool


@dataclass(frozen=True)
class Rewritten:
    crash: Crash
    added: dict[str, Path]
    note: str | None = None


def with_module(
    crash: Crash, original: Module, reduced: Module | None, still_fails: Callable[[Path], bool]
) -> Rewritten:
    """What is replayed was seen to fail just as it is sent, wherever there is such a thing."""
    if original.is_intact:
        return Rewritten(crash, {})
    if reduced and reduced.is_intact:
        return _replaced(crash, reduced)
    best = reduced or original
    is_checked = best.path is not None and still_fails(best.path)
    if not is_checked and crash.rerunnable_program:
        return Rewritten(_demoted(crash), {}, "The archive replays its program, not its module.")
    result = _replaced(crash, reduced) if reduced else Rewritten(crash, {})
    if is_checked:
        return result
    doubt = (
        "The archive's module was not seen to fail without its large constants. "
        f"If `crashkit replay` on the archive does not say `same`, add {WITH_CONSTANTS}."
    )
    return Rewritten(result.crash, result.added, doubt)


def _demoted(crash: Crash) -> Crash:
    roles = {"input": ORIGINAL, "located": f"{ORIGINAL}-located"}
    files = (msgspec.structs.replace(each, role=roles.get(each.role, each.role)) for each in crash.ir)
    return msgspec.structs.replace(crash, ir=tuple(files))


def _replaced(crash: Crash, reduced: Module) -> Rewritten:
    captured = crash.ir_with_role("input")
    assert captured is not None
    assert reduced.path is not None
    name = f"{IR}/reduced{PurePosixPath(reduced.name).suffix}"
    others = (each for each in _demoted(crash).ir if each.path != name)
    files = (IRFile(name, captured.format, "input"), *others)
    return Rewritten(msgspec.structs.replace(crash, ir=files), {name: reduced.path})


def fails_alike(bundle: Bundle, module: Path, progress: Progress) -> bool:
    """One run of the compiler. A stranger's bundle gets none."""
    frontend = plugins.find_frontend(bundle.crash.frontend)
    if not isinstance(frontend, Replayer) or not trust.is_own(bundle):
        return False
    try:
        with open_workbench(bundle, Settings(), progress) as bench:
            progress("Checking that the module fails without its large constants")
            return bench.run(Experiment(frontend.plan_replay), module, fresh=True).is_same
    except CrashkitError:
        return False


def with_reduced_program(crash: Crash, reduced: SourceReduction | None) -> Rewritten:
    """The reduced program takes the place of the user's. Without one, the bundle has no program."""
    if crash.program is None:
        return Rewritten(crash, {})
    if reduced is None or reduced.path is None:
        program = Program(root=crash.program.root, cwd=crash.program.cwd)
        return Rewritten(msgspec.structs.replace(crash, program=program), {})
    cwd = os.path.abspath(reduced.cwd or os.path.dirname(reduced.path))
    root = os.path.commonpath([cwd, *(os.path.dirname(os.path.abspath(each)) for each in reduced.files)])
    files = {os.path.relpath(each, root): Path(each) for each in reduced.files}
    variables = dict(reduced.variables)
    entries = (os.path.join(cwd, each) for each in variables.pop("PYTHONPATH", ".").split(os.pathsep))
    search_path = (os.path.relpath(each, root) for each in entries)
    program = Program(
        root=_REDUCED_ROOT,
        files=tuple(sorted(files)),
        cwd=os.path.relpath(cwd, root),
        search_path=tuple(each for each in search_path if not each.startswith("..")),
        arguments=reduced.arguments or (os.path.relpath(reduced.path, cwd),),
        variables={**crash.program.variables, **variables},
    )
    return Rewritten(
        msgspec.structs.replace(crash, program=program),
        {f"{SOURCES}/{name}": path for name, path in files.items()},
        "The reduced program fails only beside your data, which is not in the archive."
        if reduced.needs_data
        else None,
    )
