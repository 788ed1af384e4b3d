"""Reads the program of a bundle as a `Project`."""

from __future__ import annotations

import dataclasses
import io
import os
import posixpath
import re
import tokenize

from crashkit.abilities.source import Project
from crashkit.analysis import rerun, targets
from crashkit.bundle import SOURCES, Bundle
from crashkit.crash import Program
from crashkit.errors import CrashkitError

MAX_SIZE = 16 << 20

_COMMAND = "command-line.py"
_CODING = re.compile(r"\A((?:.*\n)??)[ \t\f]*#.*?coding[:=].*")


class NoProgramError(CrashkitError):
    """The bundle has no program that can be reduced. The text says why."""


def project_of(bundle: Bundle) -> Project:
    program = bundle.crash.rerunnable_program
    language = targets.language_of(bundle, for_program=True)
    if program is None or not (program.files or language or "-c" in (program.arguments or ())):
        raise NoProgramError("it holds no program that can be run again")
    paths = {name: bundle.file(f"{SOURCES}/{name}", must_exist=False) for name in program.files}
    if missing := next((name for name, path in paths.items() if not path.is_file()), None):
        raise NoProgramError(f"it lacks {SOURCES}/{missing}")
    if sum(path.stat().st_size for path in paths.values()) > MAX_SIZE:
        raise NoProgramError(f"its sources are larger than {MAX_SIZE >> 20} MiB")
    arguments = tuple(_relative(each, program) for each in program.arguments or ())
    variables = {name: rerun.without_outputs(name, value) for name, value in program.variables.items()}
    project = Project(
        files={name: _decoded(name, path.read_bytes()) for name, path in paths.items()},
        entry=_entry(program, arguments, language.suffix if language else ".py"),
        arguments=arguments,
        cwd=program.cwd,
        search_path=program.search_path,
        variables={name: value for name, value in variables.items() if value},
        sees_data=rerun.sees_data(bundle),
    )
    if language is None and "-c" in arguments[:3]:
        project = _with_script(project)
    if not stays_inside(project):
        raise CrashkitError(f"the bundle {bundle.path} is damaged: it names a source outside {SOURCES}/.")
    return project


def _with_script(project: Project) -> Project:
    """`python -c CODE` as a file."""
    index = project.arguments.index("-c")
    before, (code, *after) = project.arguments[:index], project.arguments[index + 1 :] or ("",)
    entry = posixpath.normpath(f"{project.cwd}/{_COMMAND}")
    return dataclasses.replace(
        project.with_file(entry, f"{code}\n"), entry=entry, arguments=(*before, _COMMAND, *after)
    )


def stays_inside(project: Project) -> bool:
    paths = (*project.files, project.entry, project.cwd, *project.search_path)
    return not any(each.startswith("/") or ".." in each.split("/") or "\0" in each for each in paths)


def _decoded(name: str, content: bytes) -> str:
    """As UTF-8 with plain line ends, whatever it was saved as."""
    try:
        encoding = "utf-8-sig"
        if name.endswith(".py"):
            encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        text = content.decode(encoding)
    except (SyntaxError, UnicodeError):
        text = content.decode(errors="surrogateescape")
    text = re.sub(r"\r\n?", "\n", text)
    return text if encoding.startswith("utf-8") else _CODING.sub(r"\1#", text)


def _relative(argument: str, program: Program) -> str:
    name, equals, value = argument.rpartition("=") if argument.startswith("-") else ("", "", argument)
    if not os.path.isabs(value):
        return argument
    inside = os.path.relpath(value, program.root)
    if inside.startswith("..") or (program.root == os.sep and inside.partition("::")[0] not in program.files):
        return argument
    return f"{name}{equals}{os.path.relpath(inside, program.cwd)}"


def _entry(program: Program, arguments: tuple[str, ...], suffix: str) -> str:
    """The file that the command line names, as a path or as a module."""
    for index, word in enumerate(arguments):
        names = [word.partition("::")[0], f"{word}/__main__.py"]
        folders = [program.cwd]
        if arguments[index - 1] == "-m":
            names = [word.replace(".", "/") + ending for ending in (".py", "/__main__.py")]
            folders += program.search_path
        for path in (posixpath.normpath(f"{folder}/{name}") for folder in folders for name in names):
            if path in program.files:
                return path
    tests = (name for name in program.files if re.search(r"(^|/)test_[^/]*$|_test\.py$", name))
    return next(tests, None) or next(
        (each for each in program.files if each.endswith(suffix)), f"program{suffix}"
    )
