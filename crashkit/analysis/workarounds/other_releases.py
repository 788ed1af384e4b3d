"""The other releases of the compiler that are worth a trial. Nothing is downloaded unless the user asks."""

from __future__ import annotations

import contextlib
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from crashkit import plugins
from crashkit.abilities.remedies import Case, Change, ForeignRemedies, Remedies
from crashkit.analysis import bisection, releases, targets
from crashkit.analysis.releases import Installation
from crashkit.analysis.workarounds.records import Attempt
from crashkit.analysis.workarounds.trials import Variant
from crashkit.crash import Verdict
from crashkit.errors import CrashkitError
from crashkit.run import environments
from crashkit.run.environments import Progress

NAME = "release"
MAX_TRIED = 2
"""Of those that are here already."""


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What the corpus knows about the bug."""

    fixed_in: str | None = None
    affected: tuple[str, ...] = ()


@dataclass(frozen=True)
class Release:
    version: str
    change: Change
    variant: Variant
    install: str


class OtherReleases:
    def __init__(self, case: Case, remedies: Remedies, hints: Hints, progress: Progress) -> None:
        self._case, self._bundle, self._remedies, self._progress = case, case.bundle, remedies, progress
        self._frontend = plugins.frontend(str(case.bundle.crash.frontend))
        self._language = plugins.find_language(self._frontend.name)
        self._package = self._frontend.name if self._language else "".join(self._frontend.distributions[:1])
        self._own = _parsed(case.versions.get(self._package))
        bisected = bisection.stored(case.bundle)
        verdicts = {_parsed(name): each for name, each in (bisected.versions if bisected else {}).items()}
        passing = [version for version, verdict in verdicts.items() if verdict == Verdict.PASSES]
        failing = (version for version, each in verdicts.items() if each in (Verdict.SAME, Verdict.DIFFERENT))
        self._failing = {self._own, *failing, *map(_parsed, hints.affected)} - set(passing)
        same = (version for version, verdict in verdicts.items() if verdict == Verdict.SAME)
        affected = sorted(filter(None, (self._own, *same, *map(_parsed, hints.affected))))
        self._affected = affected[:1] + affected[-1:]
        """The first and the last release known to have the bug. Those between are not worth a run."""
        promising = {*passing, _parsed(hints.fixed_in)} - self._failing
        self._promising = sorted(filter(None, promising), key=self._distance)

    def candidates(self, *, download: bool) -> Iterator[Release | Attempt]:
        """An attempt stands for one that is not to be had."""
        if self._own is None:
            return
        here = self._at_hand()
        first, last = self._affected
        unknown = (each for each in here if not first <= each <= last and each not in self._failing)
        others = sorted(set(unknown) - set(self._promising), key=self._distance)
        tried = [each for each in (*self._promising, *others) if each in here][:MAX_TRIED]
        for version in tried:
            yield self._release(version, self._hosted(here[version]))
        wanted = [each for each in self._promising if each not in here][:1]
        if download:
            yield from self._downloads(wanted, tried)
        elif wanted:
            why = "it is known to be without this failure, but is not installed here; --download tries it"
            yield self._absent(f"{self._package} {wanted[0]}", why)
        elif not tried:
            yield self._absent(
                "another release", "none that might help is installed here; --download tries the newest"
            )

    def _downloads(self, wanted: list[Version], tried: list[Version]) -> Iterator[Release | Attempt]:
        line = releases.line_of(self._bundle, self._progress)
        name = "the newest release"
        try:
            for version in wanted:
                name = f"{self._package} {version}"
                yield self._release(version, line.install(str(version)))
            newest = max(filter(None, map(_parsed, line.versions())), default=None)
            if newest is not None and newest not in (*wanted, *tried, *self._failing):
                name = f"{self._package} {newest}"
                yield self._release(newest, line.install(str(newest)))
        except CrashkitError as error:
            yield self._absent(name, f"it does not install: {error}")

    def _distance(self, version: Version) -> tuple[bool, list[int]]:
        """Later releases come before earlier ones, and the nearest first."""
        is_earlier = self._own is not None and version < self._own
        return is_earlier, [-each if is_earlier else each for each in version.release]

    def _at_hand(self) -> Mapping[Version, Path]:
        """Where several environments have a release, the one with the program's packages and the fewest others."""
        needed = set(map(releases.name_of, self._bundle.crash.environment.requirements))
        found: dict[Version, Path] = {}

        def misfit(each: environments.PinnedEnvironment) -> tuple[int, int]:
            names = set(map(releases.name_of, each.pins.requirements))
            return len(needed - names), len(names)

        backend = targets.needs_of(self._bundle)
        for each in sorted(environments.cached(), key=misfit):
            if not backend.is_met_by(dict.fromkeys(map(releases.name_of, each.pins.requirements), "")):
                continue
            interpreter = each.programs / self._package if self._language else each.python
            for pin in each.pins.requirements:
                pinned = re.fullmatch(rf"{re.escape(self._package)}==?([\w.]+)", pin)
                if pinned and (version := _parsed(pinned[1])) and interpreter.exists():
                    found.setdefault(version, interpreter)
        for version in self._promising if self._language else ():
            with contextlib.suppress(CrashkitError):
                if self._language and (installed := self._language.installed(str(version))):
                    found.setdefault(version, installed)
        return found

    def _hosted(self, interpreter: Path) -> Installation | Variant:
        """A Python program that embeds the language keeps its Python."""
        program = self._bundle.crash.program
        if self._language and program and not targets.language_of(self._bundle, for_program=True):
            return Variant(variables=self._language.selecting(interpreter, program.variables))
        return Installation(interpreter)

    def _release(self, version: Version, place: Installation | Variant) -> Release:
        notes = []
        if isinstance(place, Installation):
            notes, place = (
                list(place.notes),
                Variant(interpreter=place.interpreter, variables=place.variables),
            )
        if isinstance(self._remedies, ForeignRemedies):
            install = self._remedies.installing(str(version))
        else:
            assert place.interpreter is not None
            has = targets.Target.of(place.interpreter).versions
            companions = releases.companions_among(
                self._frontend, self._bundle.crash.environment.requirements
            )
            changed = (
                name
                for name in (self._package, *companions)
                if has.get(name) != self._case.versions.get(name)
            )
            pins = (f"{name}=={has[name]}" for name in changed if name in has)
            install = shlex.join(["pip", "install", *pins])
            notes = notes or self._other_python(place.interpreter)
        is_later = self._own is not None and version > self._own
        change = Change(
            summary=f"{'Upgrade' if is_later else 'Go back'} to {self._package} {version}"
            + "".join(f", {each}" for each in notes),
            cost="Everything else that differs between the releases changes too.",
        )
        return Release(str(version), change, place, install)

    def _other_python(self, interpreter: Path) -> list[str]:
        own = self._bundle.crash.environment.interpreter
        minors = (
            each.name.removeprefix("python") for each in interpreter.parent.parent.glob("lib/python3.*")
        )
        return [f"on Python {each}" for each in minors if own and not own.version.startswith(f"{each}.")]

    def _absent(self, name: str, why: str) -> Attempt:
        return Attempt(summary=f"Use {name}", name=NAME, outcome="not-tried", why=why)


def _parsed(version: str | None) -> Version | None:
    try:
        return Version(version or "")
    except InvalidVersion:
        return None
