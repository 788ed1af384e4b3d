"""Gathers the hints of a frontend, and of those that it builds on."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from crashkit import plugins
from crashkit.abilities.source import PythonHints, SourceHints
from crashkit.crash import Crash


@dataclass(frozen=True, kw_only=True)
class Hints:
    own: PythonHints
    """Of the frontend that failed."""
    source: SourceHints | None
    frameworks: tuple[str, ...]
    """The top-level modules of the frontends."""
    preload: tuple[str, ...]
    probes: tuple[Path, ...]
    aliases: dict[str, str]

    @classmethod
    def of(cls, crash: Crash) -> Hints:
        frontend = plugins.find_frontend(crash.frontend)
        used = [frontend, *filter(None, map(plugins.find_frontend, frontend.builds_on))] if frontend else []
        sources = [plugins.ability(each, SourceHints) for each in used]
        given = [each.python_hints(crash) if each else PythonHints() for each in sources]
        return cls(
            own=next(iter(given), PythonHints()),
            source=next(iter(sources), None),
            frameworks=tuple(each.module for each in used if each.module),
            preload=tuple(name for each in given for name in each.preload),
            probes=tuple(each.probe for each in given if each.probe),
            aliases={"numpy": "np", **{key: name for each in given for key, name in each.aliases.items()}},
        )
