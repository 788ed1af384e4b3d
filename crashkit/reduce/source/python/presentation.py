"""Makes a reduced script fit to send: imports first, a formatter's layout, and the versions that fail."""

from __future__ import annotations

import ast
import dataclasses
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

from crashkit import plugins
from crashkit.abilities.source import Project
from crashkit.crash import Crash
from crashkit.evidence.packages import Packages
from crashkit.reduce.source.hints import Hints
from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.script import WIDTH, Script
from crashkit.reduce.source.python.tree import walk
from crashkit.reduce.source.runner import write_files
from crashkit.run import interpreters, tools
from crashkit.run.plan import RunPlan


def presentations(project: Project, crash: Crash, interpreter: Path) -> Iterator[Project]:
    try:
        script = Script.of(project, Hints.of(crash))
    except (SyntaxError, ValueError, RecursionError):
        packages = {each.partition("==")[0] for each in crash.environment.requirements}
        yield _headed(_formatted(project, sorts=False), _header(crash, interpreter, packages))
        return
    header = _header(crash, interpreter, {*script.imports, *{"pytest"} & set(script.arguments)})
    forest = Forest({name: _imports_first(tree) for name, tree in script.forest.trees.items()})
    yield _headed(_formatted(script.with_forest(forest), sorts=True), header)
    yield _headed(_formatted(script, sorts=False), header)


def _imports_first(tree: ast.Module) -> ast.Module:
    """As far up as they can go without passing a change to the environment or the search path."""
    body: list[ast.stmt] = []
    start = 0
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            if ast.dump(statement) not in map(ast.dump, body):
                body.insert(start, statement)
                start += 1
            continue
        body.append(statement)
        names = {getattr(each, "attr", None) or getattr(each, "id", None) for each in walk(statement)}
        if names & {"environ", "putenv"} or {"sys", "path"} <= names:
            start = len(body)
    return ast.Module(body, [])


def _formatted(project: Project, *, sorts: bool) -> Project:
    with tempfile.TemporaryDirectory(prefix="crashkit-") as scratch:
        write_files(project, Path(scratch))
        names = [f"./{name}" for name in project.files if name.endswith(".py")]
        options = ("--isolated", "--no-cache", "--quiet", f"--line-length={WIDTH}", "--target-version=py38")
        for command in [("check", "--select=I", "--fix")] * sorts + [("format",)]:
            tools.answer_of(
                RunPlan(command=(str(find_ruff_bin()), *command, *options, *names), cwd=Path(scratch))
            )
        files = {
            name: Path(scratch, name).read_bytes().decode(errors="surrogateescape") for name in project.files
        }
    return dataclasses.replace(project, files=files)


def _header(crash: Crash, interpreter: Path, imports: set[str]) -> str:
    """The packages that are still imported, with all that they and the compiler need, as they are installed."""
    info = interpreters.ask(interpreter)
    packages = Packages(info.search_path, info.version)
    names = packages.owning({*imports, *(f"{each}.py" for each in imports)}) | (
        imports & packages.versions.keys()
    )
    frontend = plugins.find_frontend(crash.frontend)
    if frontend and (frontend.module in imports or names & set(frontend.distributions)):
        names |= packages.matching((*frontend.distributions, *frontend.companions))
    minor = ".".join(info.version.split(".")[:2])
    pins = json.dumps(list(packages.pins(names)))
    return f'# /// script\n# requires-python = "=={minor}.*"\n# dependencies = {pins}\n# ///\n'


def _headed(project: Project, header: str) -> Project:
    text = project.files[project.entry]
    return project if "# /// script" in text else project.with_file(project.entry, header + text)
