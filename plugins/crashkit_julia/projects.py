"""A Julia environment on disk: its Project and Manifest, and the versions in them."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable
from pathlib import Path

import msgspec


class _Package(msgspec.Struct):
    version: str | None = None


def files_of(project: Path) -> list[Path]:
    """A manifest may be named for a version of Julia, such as `Manifest-v1.11.toml`."""
    beside = (*sorted(project.parent.glob("*Manifest*.toml")), project.parent / "LocalPreferences.toml")
    return [each for each in (project, *beside) if each.is_file()] if project.is_file() else []


def own_files(projects: Iterable[str]) -> list[Path]:
    """The files of those projects that lie with the user's code, as opposed to the shared ones in a depot."""
    own = (each for each in map(Path, projects) if each.parent.parent.name != "environments")
    return [file for each in own for file in files_of(each)]


def versions(files: Iterable[Path], julia: str) -> dict[str, str]:
    manifests = [each for each in files if "Manifest" in each.name]
    minor = ".".join(julia.split(".")[:2])
    fitting = [each for each in manifests if each.name.endswith(f"-v{minor}.toml")]
    for manifest in fitting or [each for each in manifests if "-v" not in each.name]:
        try:
            table = tomllib.loads(manifest.read_text())
            listed = table.get("deps", {}) if "manifest_format" in table else table
            packages = msgspec.convert(listed, dict[str, list[_Package]])
        except (OSError, ValueError):
            continue
        return {
            name: each.version for name, found in sorted(packages.items()) for each in found if each.version
        }
    return {}
