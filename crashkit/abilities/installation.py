"""A Python as its metadata describes it, and the commands that change its packages."""

from __future__ import annotations

import fnmatch
import shlex
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version


@dataclass(frozen=True, kw_only=True)
class Installation:
    """Package names are in their canonical form throughout."""

    executable: Path
    version: str
    versions: Mapping[str, str]
    distributions: Mapping[str, Distribution]
    modules: Collection[str]
    """Those of the frontends' modules that it finds, with or without metadata."""

    @property
    def prefix(self) -> Path:
        return self.executable.parent.parent

    def matching(self, *patterns: str) -> list[str]:
        return sorted({name for pattern in patterns for name in fnmatch.filter(self.versions, pattern)})

    def label(self, name: str) -> str:
        return f"{name} {self.versions.get(name, '(no metadata)')}"

    def file(self, name: str, relative: str) -> Path:
        """Where a file of an installed package is, or would be."""
        return Path(str(self.distributions[name].locate_file(relative)))

    def requirements(self, name: str, extra: str = "") -> dict[str, SpecifierSet]:
        """What a package declares for this Python, with those of an extra if one is named."""
        markers = {
            "extra": extra,
            "python_full_version": self.version,
            "python_version": ".".join(self.version.split(".")[:2]),
        }
        found: dict[str, SpecifierSet] = {}
        for line in (self.distributions[name].requires or ()) if name in self.distributions else ():
            try:
                needed = Requirement(line)
                if needed.marker is None or needed.marker.evaluate(markers):
                    other = canonicalize_name(needed.name)
                    found[other] = found.get(other, SpecifierSet()) & needed.specifier
            except (InvalidRequirement, UndefinedComparison, UndefinedEnvironmentName):
                continue
        return found

    def fits(self, name: str, specifier: SpecifierSet) -> bool:
        """A nightly counts as the release that it leads to, and a version that cannot be read as fitting."""
        if name not in self.versions:
            return False
        try:
            version = Version(self.versions[name])
        except InvalidVersion:
            return True
        return any(specifier.contains(each, prereleases=True) for each in (version, version.base_version))

    def install(self, *requirements: str, again: bool = False) -> str:
        if self._is_condas(requirements):
            force = ["--force-reinstall"] if again else []
            return self._conda("install", "-c", "conda-forge", *force, *requirements)
        return self._pip("install", *(["--force-reinstall", "--no-deps"] if again else []), *requirements)

    def uninstall(self, *names: str) -> str:
        return self._conda("remove", *names) if self._is_condas(names) else self._pip("uninstall", *names)

    def _is_condas(self, requirements: Collection[str]) -> bool:
        found = [self.distributions.get(canonicalize_name(Requirement(each).name)) for each in requirements]
        return all(each and (each.read_text("INSTALLER") or "").strip() == "conda" for each in found)

    def _conda(self, verb: str, *words: str) -> str:
        tool = next(filter(shutil.which, ("conda", "mamba", "micromamba")), "conda")
        return shlex.join([tool, verb, "-p", str(self.prefix), *words])

    def _pip(self, verb: str, *words: str) -> str:
        """An environment without pip is uv's, or at least one that the uv beside crashkit can change."""
        if "pip" in self.versions:
            return shlex.join([str(self.executable), "-m", "pip", verb, *words])
        from uv import find_uv_bin

        uv = "uv" if shutil.which("uv") else find_uv_bin()
        return shlex.join([uv, "pip", verb, "--python", str(self.executable), *words])


def requirement(name: str, specifier: SpecifierSet) -> str:
    """As people write it: `jaxlib==0.6.2` for `<=0.6.2,>=0.6.2`, and the lower bound first."""
    bounds = sorted(specifier, key=lambda each: (not each.operator.startswith(">"), str(each)))
    if [each.operator for each in bounds] == [">=", "<="] and bounds[0].version == bounds[1].version:
        return f"{name}=={bounds[0].version}"
    return name + ",".join(map(str, bounds))


def lowest(specifier: SpecifierSet) -> Version | None:
    """The oldest release that it names as enough."""
    floors = [each.version.removesuffix(".*") for each in specifier if each.operator in (">=", "==", "~=")]
    return max(map(Version, floors), default=None)
