"""Checks what the frameworks declare against what is installed, from metadata alone."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence

from packaging.specifiers import SpecifierSet

from crashkit.abilities.doctor import Problem
from crashkit.abilities.installation import Installation, requirement
from crashkit.frontend import Frontend


def unmet(python: Installation, frontends: Sequence[Frontend], narrower: Mapping[str, str]) -> list[Problem]:
    """A problem for each package that lacks something, the outermost framework's first.

    What a package of the wrong version needs is beside the point, so that no two cures undo each other.
    """
    problems: list[Problem] = []
    seen: set[str] = set()
    wrong: set[str] = set()
    for frontend in sorted(frontends, key=lambda each: not each.builds_on):
        pending = deque(frontend.distributions[:1])
        while pending:
            name = pending.popleft()
            if name in seen or name in wrong:
                continue
            seen.add(name)
            needs = {each: spec for each, spec in python.requirements(name).items() if each not in wrong}
            lacking = {each: spec for each, spec in needs.items() if not python.fits(each, spec)}
            wrong.update(lacking)
            pending.extend(needs)
            if lacking:
                problems.append(_problem(python, frontend, name, lacking, narrower))
    return problems


def _problem(
    python: Installation,
    frontend: Frontend,
    name: str,
    lacking: Mapping[str, SpecifierSet],
    narrower: Mapping[str, str],
) -> Problem:
    needed = " and ".join(requirement(each, spec) for each, spec in lacking.items())
    found = " and ".join(python.label(each) if each in python.versions else f"no {each}" for each in lacking)
    wanted = (
        each + narrower[each] if each in narrower else requirement(each, lacking[each]) for each in lacking
    )
    return Problem(
        check="dependency",
        frontend=frontend.name,
        summary=f"{python.label(name)} needs {needed}, and finds {found}",
        cure=python.install(*wanted),
        is_fatal=True,
    )
