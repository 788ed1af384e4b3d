"""The packages of another interpreter, read from their metadata on disk. Nothing is imported."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable
from importlib.metadata import Distribution, distributions

from packaging.markers import UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name


class Packages:
    def __init__(self, search_path: Iterable[str], python_version: str) -> None:
        self._markers = {
            "extra": "",
            "python_full_version": python_version,
            "python_version": ".".join(python_version.split(".")[:2]),
        }
        self.installed: dict[str, Distribution] = {}
        self.versions: dict[str, str] = {}
        for distribution in distributions(path=list(search_path)):
            try:
                metadata = distribution.metadata
            except (OSError, ValueError, TypeError):
                continue
            if "Name" in metadata and "Version" in metadata:
                name = canonicalize_name(metadata["Name"])
                self.installed.setdefault(name, distribution)  # The first on the path is the one imported.
                self.versions.setdefault(name, metadata["Version"])
        self.versions = dict(sorted(self.versions.items()))

    def matching(self, patterns: Iterable[str]) -> set[str]:
        return {name for pattern in patterns for name in fnmatch.filter(self.versions, pattern)}

    def owning(self, entries: Iterable[str]) -> set[str]:
        """The packages that own these top-level entries of site-packages."""
        wanted = set(entries)
        return {
            name
            for name, distribution in self.installed.items()
            for line in (distribution.read_text("RECORD") or "").splitlines()
            if line.partition(",")[0].partition("/")[0] in wanted
        }

    def pins(self, names: Iterable[str]) -> tuple[str, ...]:
        """Exact requirements for these packages and all they depend on, but for those that no index has."""
        needed: set[str] = set()
        pending = set(names)
        while pending:
            name = pending.pop()
            if name in self.installed and name not in needed:
                needed.add(name)
                pending.update(self._dependencies(name))
        return tuple(f"{name}=={self.versions[name]}" for name in sorted(needed) if not self._is_local(name))

    def _dependencies(self, name: str) -> Iterable[str]:
        for line in self.installed[name].requires or ():
            try:
                requirement = Requirement(line)
                if requirement.marker is None or requirement.marker.evaluate(self._markers):
                    yield canonicalize_name(requirement.name)
            except (InvalidRequirement, UndefinedEnvironmentName):
                continue

    def _is_local(self, name: str) -> bool:
        origin = self.installed[name].read_text("direct_url.json") or ""
        # conda records the folder that it built a package in, though the package is an index's.
        is_condas = (self.installed[name].read_text("INSTALLER") or "").strip() == "conda"
        return bool(origin) and not is_condas
