"""A frontend that compiles for accelerators, and can do so on a machine that has none."""

from __future__ import annotations

import fnmatch
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from crashkit.bundle import Bundle
from crashkit.crash import DeviceTarget, Verdict
from crashkit.frontend import NoReplay


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What an interpreter must have to compile a bundle's module, besides the framework."""

    requirements: tuple[str, ...]
    """From which to build such an interpreter, the framework included."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """The recorded versions of the back end's packages."""
    packages: tuple[str, ...] = ()
    """Patterns, each of which an installed package must match."""
    name: str = "back end"
    install: str = ""
    """The requirement that brings the back end, for a user to install."""

    def installed_among(self, installed: Mapping[str, str]) -> list[str]:
        return [name for pattern in self.packages for name in fnmatch.filter(installed, pattern)]

    def is_met_by(self, installed: Mapping[str, str]) -> bool:
        return all(fnmatch.filter(installed, pattern) for pattern in self.packages)


@dataclass(frozen=True)
class Caveat:
    """What a replay without the device has left untried."""

    text: str
    voids_verdict: bool = False
    """Whether that is the very step that failed, so that the replay shows nothing."""


@runtime_checkable
class Backends(Protocol):
    def target_of(self, bundle: Bundle, facts: Mapping[str, str]) -> DeviceTarget | None:
        """From the bundle's IR files, or else from the probe's `facts`. None for the host's own processor."""

    def driver_logs(self, facts: Mapping[str, str], pid: int, since: float) -> Mapping[str, Path]:
        """The files in which a device's driver logged for a process, by the name to give them in a bundle."""

    def explained(self, bundle: Bundle) -> Bundle:
        """With the `causes` and the user's line that its dump and its logs show. It runs and saves nothing."""

    def needs(self, bundle: Bundle) -> Needs: ...

    def missing_device(self, bundle: Bundle) -> str | None:
        """Why the bundle's program cannot do here what it did, if that is for want of a device."""

    def retargeted(self, bundle: Bundle, name: str, folder: Path) -> Bundle | NoReplay:
        """A bundle in the empty `folder`, with the same module for the back end that the user calls `name`.

        Raises `CrashkitError` for a name that it does not know.
        """

    def caveat(self, bundle: Bundle, verdict: Verdict, interpreter: Path) -> Caveat | None:
        """For a replay of the module that ended in `verdict`."""
