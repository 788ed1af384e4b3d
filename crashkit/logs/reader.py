"""From the text of a log to the failures in it: excerpt, repair, scan, and put the clues together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from crashkit.crash import Failure, Kind
from crashkit.logs.anchors import anchors_of
from crashkit.logs.episodes import MAX_MESSAGE as MAX_MESSAGE
from crashkit.logs.episodes import Episode
from crashkit.logs.excerpts import excerpts
from crashkit.logs.repair import repair
from crashkit.logs.rules import Clue, LogRule, Role
from crashkit.logs.scan import Line, scan
from crashkit.logs.signature import signature_of

MAX_FAILURES = 50
"""Of a log with more different failures, the first half and the last half of this many are kept."""

_MAX_VERSIONS = 200
_TRACE_REACH = 100
_FOOTER = 2
"""Lines after an exception in which a framework may sign it."""


@dataclass
class Reading:
    """What a log holds, in order, each once."""

    failures: list[Failure] = field(default_factory=list)
    warnings: list[Failure] = field(default_factory=list)
    guess: Failure | None = None
    """The last thing that looked like a failure, in no known format. It is marked unrecognised."""
    versions: dict[str, str] = field(default_factory=dict)
    """The first that the text gives for each package."""
    traces: set[str] = field(default_factory=set)
    """The frontends of which the log shows a trace."""
    traces_near: dict[Failure, set[str]] = field(default_factory=dict)
    """Those that show in the lines of each failure."""


def read_log(blocks: Iterable[str], rules: Sequence[LogRule], *, pasted: bool = False) -> Reading:
    """`pasted` is for text that may have been through a forum or an editor."""
    repaired = (repair(each, rules, pasted=pasted) for each in excerpts(blocks, anchors_of(tuple(rules))))
    reading, episode = Reading(), Episode()
    loose: dict[str, int] = {}  # The last line of each trace that belongs to no failure yet.
    for line in scan(repaired, rules):
        telling = Line(line.number, line.text, [each for each in line.clues if _is_about_failure(each[1])])
        if telling.clues:
            if not episode.admits(telling):
                ended, episode = episode.followed_by(telling)
                for each in ended:
                    _keep(reading, each)
            episode.add(telling)
            if not any(clue.frontend for _, clue in telling.clues):
                episode.traces.update(name for name, at in loose.items() if line.number - at < _TRACE_REACH)
            loose.clear()
        for _, clue in line.clues:
            _note(reading, clue)
            if clue.role == Role.CONTEXT and clue.frontend:
                if episode.clues and line.number <= episode.last_line + _FOOTER:
                    episode.traces.add(clue.frontend)
                else:
                    loose[clue.frontend] = line.number
    for each in episode.finish():
        _keep(reading, each)
    return reading


def read_failures(blocks: Iterable[str], rules: Sequence[LogRule]) -> list[Failure]:
    return read_log(blocks, rules).failures


def _is_about_failure(clue: Clue) -> bool:
    return clue.role not in (Role.WARNING, Role.GUESS, Role.CONTEXT)


def _note(reading: Reading, clue: Clue) -> None:
    if clue.frontend:
        reading.traces.add(clue.frontend)
    for name, version in clue.versions if len(reading.versions) < _MAX_VERSIONS else ():
        reading.versions.setdefault(name, version)
    if clue.role == Role.WARNING and (warning := Episode([clue], root=clue).failure()):
        _append(reading.warnings, warning)
    elif clue.role == Role.GUESS and not (reading.guess and reading.guess.frames):
        reading.guess = Failure(
            kind=Kind.PROGRAM_ERROR,
            message=(clue.message or "").strip()[:MAX_MESSAGE],
            recognised=False,
            python_stack=clue.python_stack or (reading.guess.python_stack if reading.guess else ()),
        )


def _keep(reading: Reading, episode: Episode) -> None:
    failure = episode.failure()
    if failure is not None and not failure.recognised:
        reading.guess = failure
    elif failure is not None:
        reading.traces_near.setdefault(failure, episode.traces)
        if dropped := _append(reading.failures, failure):
            reading.traces_near.pop(dropped, None)


def _append(found: list[Failure], failure: Failure) -> Failure | None:
    """Returns the failure that had to make room: a repeat of another if there is one."""
    if failure not in found:
        found.append(failure)
    if len(found) <= MAX_FAILURES:
        return None
    signatures = list(map(signature_of, found))
    repeats = (index for index, each in enumerate(signatures[:-1]) if each in signatures[:index])
    return found.pop(next(repeats, MAX_FAILURES // 2))
