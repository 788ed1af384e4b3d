"""Plans a run of a bundle's program, in a scratch copy of its sources."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from crashkit import plugins, trust
from crashkit.analysis import user_data
from crashkit.analysis.targets import language_of
from crashkit.bundle import SOURCES, Bundle
from crashkit.crash import Program
from crashkit.errors import CrashkitError
from crashkit.evidence.session import PORTABLE_VARIABLES
from crashkit.probe.privacy import recordable
from crashkit.run.plan import RunPlan

_OUTPUT = re.compile(r"dump|cache", re.IGNORECASE)


def rerunnable(bundle: Bundle) -> Program:
    program = bundle.crash.rerunnable_program
    if program is None:
        raise CrashkitError(
            f"{bundle.path} has nothing to replay: it holds no module, and no program to rerun."
        )
    return program


def sees_data(bundle: Bundle) -> bool:
    """A stranger's bundle may name any folder as its root."""
    return os.path.isdir(rerunnable(bundle).root) and trust.is_own(bundle)


def without_outputs(name: str, value: str) -> str:
    """A rerun adds nothing to the user's dumps, and no cache may spare it a compilation."""
    if _OUTPUT.search(name) and os.sep in value:
        return ""
    return " ".join(
        word
        for word in value.split(" ")
        if not (os.sep in word and _OUTPUT.search(word.partition("=")[0]) and "=" in word)
    )


def plan_rerun(
    bundle: Bundle, sources: Path, interpreter: Path, scratch: Path, *, confined: bool = False
) -> RunPlan:
    """The copy goes to `scratch`, whose parent must be scratch too. That of the user's own bundle sees their data.

    `confined` promises that the run can write nowhere else, so that large data may be linked.
    """
    program = rerunnable(bundle)

    def inside(relative: str) -> Path:
        return scratch / bundle.file(f"{SOURCES}/{relative}", must_exist=False).resolve().relative_to(
            (bundle.path / SOURCES).resolve()
        )

    try:
        for name in program.files:
            if (sources / name).is_file():
                inside(name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(sources / name, inside(name))
        cwd, search_path = inside(program.cwd), [str(inside(entry)) for entry in program.search_path]
    except ValueError as error:
        raise CrashkitError(
            f"the bundle {bundle.path} is damaged: it names a source outside {SOURCES}/."
        ) from error
    cwd.mkdir(parents=True, exist_ok=True)
    if sees_data(bundle):
        user_data.lend(bundle, program, scratch, may_link=confined)

    def moved(argument: str) -> str:
        """No path in the arguments may lead back to the user's own files, which the program might write."""
        name, equals, value = argument.rpartition("=") if argument.startswith("-") else ("", "", argument)
        if not os.path.isabs(value) or not Path(value).is_relative_to(program.root):
            return argument
        copy = scratch / Path(value).relative_to(program.root)
        return f"{name}{equals}{copy}" if program.root != os.sep or copy.exists() else argument

    def moved_list(value: str) -> str:
        """A variable may lead to sources that were copied, or to libraries beside them that were not."""
        entries = value.split(os.pathsep)
        return os.pathsep.join(moved(each) if os.path.exists(moved(each)) else each for each in entries)

    language = language_of(bundle, for_program=True)
    allowed = (*PORTABLE_VARIABLES, *(name for each in plugins.frontends() for name in each.variables))
    kept = ((name, without_outputs(name, value)) for name, value in program.variables.items())
    variables = recordable({name: value for name, value in kept if value}, allowed)
    return RunPlan(
        language=language.name if language else None,
        command=(str(interpreter), *map(moved, program.arguments or ())),
        cwd=cwd,
        variables={
            **{name: moved_list(value) if language else value for name, value in variables.items()},
            "PYTHONPATH": os.pathsep.join(search_path) or None,
            "PATH": os.pathsep.join((str(interpreter.parent), os.environ.get("PATH", os.defpath))),
        },
    )
