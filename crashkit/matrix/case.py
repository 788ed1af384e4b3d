"""A case: a folder with a program, and a `case.toml` that says how it fares in each environment."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from crashkit.errors import CrashkitError
from crashkit.matrix.files import convert, malformed, read_toml
from crashkit.matrix.named_environments import FILE as ENVIRONMENTS
from crashkit.matrix.named_environments import Definition, definitions_for
from crashkit.matrix.symptom import Symptom
from crashkit.run.environments import Pins
from crashkit.run.sizes import parse_size

FILE = "case.toml"
FAILS, PASSES = "fails", "passes"

_NOT_SEARCHED = ("__pycache__", "node_modules", "site-packages", "crashes")


class Description(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The contents of `case.toml`."""

    title: str
    frontend: str | None = None
    upstream: str | None = None
    cause: str | None = None
    workaround: str | None = None
    arguments: tuple[str, ...] | None = None
    cwd: str = "."
    search_path: tuple[str, ...] = ()
    variables: dict[str, str] = {}
    requirements: tuple[str, ...] = ()
    timeout: Annotated[float, msgspec.Meta(gt=0, lt=1e9)] | None = None
    memory: str | None = None
    attempts: Annotated[int, msgspec.Meta(ge=1, le=20)] = 1
    failure: Symptom | None = None
    expect: dict[str, Any]


@dataclass(frozen=True)
class Case:
    folder: Path
    description: Description
    arguments: tuple[str, ...]
    """What follows the interpreter."""
    expectations: Mapping[str, Symptom | None]
    """By environment. None is a pass."""
    environments: Mapping[str, Definition]

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.description.frontend, self.folder.resolve().name)))

    def shows_its_bug_in(self, environment: str) -> bool:
        expected, own = self.expectations.get(environment), self.description.failure
        return (
            expected is not None and own is not None and expected.current_signature == own.current_signature
        )

    def by_release(self) -> list[str]:
        """Its environments, the oldest release first."""
        from packaging.version import Version

        return sorted(self.expectations, key=lambda name: Version(self.environments[name].release or "0"))

    def files(self) -> tuple[str, ...]:
        paths = (
            path for path in self.folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
        )
        return tuple(sorted(str(path.relative_to(self.folder)) for path in paths))


def load_case(path: Path) -> Case:
    """From the path of its `case.toml`."""
    description = convert(read_toml(path), Description, path)
    environments = definitions_for(path.parent)
    for key, check in (("memory", parse_size), ("requirements", Pins.of)):
        try:
            if value := getattr(description, key):
                check(value)
        except CrashkitError as error:
            raise malformed(path, key, f"is wrong: {error}") from error
    for key, names in (("cwd", [description.cwd]), ("search_path", description.search_path)):
        if any(os.path.isabs(name) or os.path.normpath(name).startswith("..") for name in names):
            raise malformed(path, key, "must stay inside the case's folder")
    if not description.expect:
        raise malformed(path, "expect", "names no environment")
    expectations = {name: _expectation(path, description, name, environments) for name in description.expect}
    return Case(path.parent, description, description.arguments or _program(path), expectations, environments)


def case_files(folder: Path) -> Iterator[Path]:
    if folder.name == FILE and folder.is_file():
        yield folder
    for parent, folders, files in os.walk(folder):
        is_environment = "pyvenv.cfg" in files
        if FILE in files:
            yield Path(parent, FILE)
        searched = (name for name in folders if not name.startswith(".") and name not in _NOT_SEARCHED)
        folders[:] = [] if FILE in files or is_environment else sorted(searched)


def load_corpus(folder: Path) -> list[Case]:
    if not folder.exists():
        raise CrashkitError(f"no such folder: {folder}.")
    cases: dict[str, Case] = {}
    for case in map(load_case, case_files(folder)):
        if (first := cases.setdefault(case.name, case)) is not case:
            raise CrashkitError(f"{first.folder} and {case.folder} are both named {case.name}. Rename one.")
    if not cases:
        raise CrashkitError(
            f"no {FILE} under {folder}. `crashkit add BUNDLE NAME` makes a case of a capture."
        )
    return list(cases.values())


def _expectation(
    path: Path, case: Description, name: str, environments: Mapping[str, Definition]
) -> Symptom | None:
    key, value = f'expect."{name}"', case.expect[name]
    if name not in environments:
        is_split = isinstance(value, dict) and any(each.startswith(f"{name}.") for each in environments)
        hint = "Put a name with dots in quotes" if is_split else f"Define it in {ENVIRONMENTS}"
        raise malformed(path, key, f"is not a known environment. {hint}")
    if environments[name].frontend not in (None, case.frontend):
        raise malformed(
            path, "frontend", f'must be "{environments[name].frontend}", as in the environment {name}'
        )
    if value == PASSES:
        return None
    if value == FAILS:
        # A case that is written by hand gets its failure from the first `--update`.
        return case.failure or Symptom(signature="not recorded")
    if not isinstance(value, dict):
        raise malformed(path, key, f'must be "{FAILS}", "{PASSES}", or a table with another signature')
    return convert(value, Symptom, path, key)


def _program(path: Path) -> tuple[str]:
    programs = [each.name for each in path.parent.glob("program.*") if each.suffix[1:].isalpha()]
    if len(programs) != 1:
        raise malformed(
            path, "arguments", "is missing, and the folder does not have exactly one program.* file"
        )
    return (programs[0],)
