"""The named environments of a corpus, each defined once, in an `environments.toml`."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from crashkit import plugins
from crashkit.errors import CrashkitError
from crashkit.examples import reproducers
from crashkit.matrix.files import convert, malformed, read_toml
from crashkit.run.environments import Pins

FILE = "environments.toml"


class Definition(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    frontend: str | None = None
    python: str | None = None
    requirements: tuple[str, ...] = ()
    version: str | None = None
    """Of the interpreter, for a frontend with a language of its own. In the file, the key is the frontend's name."""
    tools: tuple[str, ...] = ()
    """Wheels with programs in a `bin` folder, which goes on the path."""
    interpreter: str | None = None
    """One that exists already, such as a build from source. A relative path starts at the file."""

    @property
    def versions(self) -> dict[str, str]:
        pins = (requirement.partition("==") for requirement in Pins.of(self.requirements).requirements)
        return {name: version for name, exact, version in pins if exact}

    @property
    def release(self) -> str | None:
        """The version of the frontend's own package."""
        if self.version is not None:
            return self.version
        frontend = plugins.find_frontend(self.frontend)
        return self.versions.get(frontend.distributions[0]) if frontend and frontend.distributions else None

    def pins(self, extra: Iterable[str] = ()) -> Pins:
        return Pins.of([*self.requirements, *extra], f"=={self.python}.*" if self.python else None)


def definitions_for(folder: Path) -> Mapping[str, Definition]:
    """Those that ship with crashkit, and over them those of each file from the repository's top to `folder`."""
    found: list[Path] = []
    for parent in (folder.resolve(), *folder.resolve().parents):
        found += [parent / FILE] if (parent / FILE).is_file() else []
        if (parent / ".git").exists():
            break
    files = dict.fromkeys([(reproducers() / FILE).resolve(), *reversed(found)])
    return {
        name: definition
        for file in files
        for name, definition in _read(file, file.stat().st_mtime_ns).items()
    }


@functools.cache
def _read(path: Path, modified: int) -> dict[str, Definition]:
    return {name: _checked(path, name, table) for name, table in read_toml(path).items()}


def _checked(path: Path, name: str, table: object) -> Definition:
    if isinstance(table, dict):
        language = table.get("frontend") if plugins.find_language(table.get("frontend")) else None
        table = {"version" if key == language else key: value for key, value in table.items()}
    definition = convert(table, Definition, path, name)
    if definition.python and not re.fullmatch(r"\d+\.\d+(\.\d+)?", definition.python):
        raise malformed(path, f"{name}.python", 'must be a version, such as "3.11"')
    if definition.version and not re.fullmatch(
        r"\d+(\.\d+)*(-(alpha|beta|rc)\d*|-DEV\.?\d*)?", definition.version
    ):
        raise malformed(path, f"{name}.{definition.frontend}", 'must be a version, such as "1.10.4"')
    try:
        definition.pins()
    except CrashkitError as error:
        raise malformed(path, f"{name}.requirements", f"is wrong: {error}") from error
    if definition.interpreter and "/" in definition.interpreter:
        located = path.parent / Path(definition.interpreter).expanduser()
        return msgspec.structs.replace(definition, interpreter=str(located))
    return definition
