"""The cells of the matrix: which to run, and what a run means."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from crashkit.crash import Failure
from crashkit.errors import CrashkitError
from crashkit.matrix.case import Case
from crashkit.matrix.symptom import Symptom

NEWEST = "newest"
"""Stands for the newest release of a case's frontend, whichever that is today."""


class State(StrEnum):
    AS_EXPECTED = "as-expected"
    FIXED = "fixed"
    """It was expected to fail, and passes."""
    REGRESSED = "regressed"
    """It was expected to pass, and fails."""
    CHANGED = "changed"
    """It fails, but not as expected."""
    UNAVAILABLE = "unavailable"
    """The environment could not be had."""


@dataclass(frozen=True)
class Cell:
    case: Case
    environment: str

    @property
    def expected(self) -> Symptom | None:
        """Where the case says nothing, whatever it does in its latest environment."""
        expectations = self.case.expectations
        return expectations[
            self.environment if self.environment in expectations else self.case.by_release()[-1]
        ]


@dataclass(frozen=True, kw_only=True)
class CellResult:
    cell: Cell
    environment: str
    """The cell's, with the version that `NEWEST` stood for."""
    failure: Failure | None = None
    unavailable: str | None = None
    """Why the cell could not be run."""
    output: str = ""
    seconds: float = 0.0

    @property
    def state(self) -> State:
        expected = self.cell.expected
        if self.unavailable is not None:
            return State.UNAVAILABLE
        if self.failure is None:
            return State.AS_EXPECTED if expected is None else State.FIXED
        if expected is None:
            return State.REGRESSED
        return State.AS_EXPECTED if expected.matches(self.failure) else State.CHANGED

    @property
    def outcome(self) -> str:
        """What happened, in a word or two."""
        if self.unavailable is not None:
            return "not run"
        if self.failure is None:
            return "passes"
        own = self.cell.case.description.failure
        return "fails" if own is None or own.matches(self.failure) else "other failure"

    @property
    def explanation(self) -> str:
        if self.unavailable is not None:
            return self.unavailable
        expected = self.cell.expected
        wanted = "a pass" if expected is None else _describe(expected)
        got = "a pass" if self.failure is None else _describe(Symptom.of(self.failure))
        return f"{got}, as expected" if self.state == State.AS_EXPECTED else f"expected {wanted}; got {got}"


def _describe(symptom: Symptom) -> str:
    message = f" ({symptom.message[:160]})" if symptom.message else ""
    return f"{symptom.kind or 'failure'} {symptom.current_signature}{message}"


def select(
    cases: Sequence[Case],
    *,
    frontend: str | None = None,
    environments: Sequence[str] = (),
    keyword: str | None = None,
    quick: bool = False,
    extend: bool = False,
    shard: tuple[int, int] = (1, 1),
) -> list[Cell]:
    """The cells to run, those of one environment together, so that a shard builds few.

    With `extend`, a case is run in the `environments` of its frontend even if it does not name them.
    """
    known = {NEWEST, *(name for case in cases for name in case.environments)}
    if unknown := [name for name in environments if name not in known]:
        raise CrashkitError(f"no environment is named {unknown[0]}. There are: {', '.join(sorted(known))}.")
    chosen = [
        case
        for case in cases
        if frontend in (None, case.description.frontend) and (keyword or "") in case.name
    ]
    cells = [
        Cell(case, name) for case in chosen for name in _environments_of(case, environments, quick, extend)
    ]
    if not cells:
        raise CrashkitError("no case matches what was asked for.")
    cells.sort(key=lambda cell: (cell.environment, cell.case.name))
    index, count = shard
    return cells[len(cells) * (index - 1) // count : len(cells) * index // count]


def _environments_of(case: Case, asked: Sequence[str], quick: bool, extend: bool) -> list[str]:
    if asked:
        frontend = case.description.frontend
        return [
            name
            for name in dict.fromkeys(asked)
            if name in case.expectations
            or (name == NEWEST and frontend is not None)
            or (extend and name in case.environments and case.environments[name].frontend == frontend)
        ]
    names = case.by_release()
    if not quick:
        return names
    with_bug = [name for name in names if case.shows_its_bug_in(name)]
    without = sorted(
        (name for name in names if name not in with_bug), key=lambda name: not case.expectations[name]
    )
    return [*with_bug[-1:], *without[-1:]]
