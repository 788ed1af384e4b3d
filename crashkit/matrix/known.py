"""Looks a failure up in the corpus, offline."""

from __future__ import annotations

import functools
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import msgspec

from crashkit.crash import Failure, Kind
from crashkit.errors import CrashkitError, CrashkitWarning
from crashkit.examples import reproducers
from crashkit.matrix.case import Case, case_files, load_case
from crashkit.matrix.symptom import Symptom

OWN_CORPUS = Path("reproducers")


class Trade(msgspec.Struct, frozen=True):
    """A release in which a program with this bug fails in another way."""

    case: str
    version: str
    message: str


class Known(msgspec.Struct, frozen=True, kw_only=True):
    """A case with the same signature. The versions are those that the corpus was run on, not all releases."""

    case: str
    title: str
    upstream: str | None = None
    cause: str | None = None
    workaround: str | None = None
    affected: tuple[str, ...] = ()
    fixed_in: str | None = None
    trades: tuple[Trade, ...] = ()


def look_up(failure: Failure) -> Known | None:
    cases = [case for case in _cases(tuple(_corpora())) if _is_about(case, failure)]
    if not cases:
        return None
    # Cases of one bug pool what they know. The one that shows a fix comes first.
    cases.sort(key=lambda case: (_fixed_in(case) is None, case.description.upstream is None))
    first = cases[0].description
    affected = (
        _release(case, name) for case in cases for name in case.by_release() if case.shows_its_bug_in(name)
    )
    return Known(
        case=cases[0].name,
        title=first.title,
        upstream=next(filter(None, (case.description.upstream for case in cases)), None),
        cause=next(filter(None, (case.description.cause for case in cases)), None),
        workaround=next(filter(None, (case.description.workaround for case in cases)), None),
        affected=tuple(sorted(set(affected), key=lambda each: ([*map(int, re.findall(r"\d+", each))], each))),
        fixed_in=_fixed_in(cases[0]),
        trades=tuple(dict.fromkeys(trade for case in cases for trade in _trades(case))),
    )


def _corpora() -> Iterator[Path]:
    named = filter(None, os.environ.get("CRASHKIT_CORPUS", "").split(os.pathsep))
    yield from dict.fromkeys(each.resolve() for each in (OWN_CORPUS, *map(Path, named), reproducers()))


def _cases(corpora: tuple[Path, ...]) -> list[Case]:
    paths = (path for corpus in corpora for path in case_files(corpus))
    return list(filter(None, (_load(path, path.stat().st_mtime_ns) for path in paths if path.exists())))


@functools.cache
def _load(path: Path, modified: int) -> Case | None:
    try:
        return load_case(path)
    except CrashkitError as error:
        warnings.warn(f"{error} That case was left out.", CrashkitWarning, 2)
        return None


def _is_about(case: Case, failure: Failure) -> bool:
    own = case.description.failure
    if own is None or not own.matches(failure) or failure.frontend not in (None, case.description.frontend):
        return False
    return _is_telling(own, failure)


def _is_telling(own: Symptom, failure: Failure) -> bool:
    """Every hang has one signature, and so has every lack of memory. Those need more to be one bug."""
    if failure.kind == Kind.TIMEOUT:
        return own.pass_ is not None and (own.pass_, own.operation) == (failure.pass_, failure.operation)
    if failure.kind == Kind.OUT_OF_MEMORY:
        return own.unit is not None and (own.unit, own.phase) == (failure.unit, failure.phase)
    if failure.kind == Kind.SIGNAL:
        return bool(failure.frames) and failure.phase in (None, own.phase)
    return not failure.message.startswith("The program exited")


def _release(case: Case, environment: str) -> str:
    return case.environments[environment].release or environment


def _after_the_bug(case: Case) -> list[str]:
    names = case.by_release()
    last = max((index for index, name in enumerate(names) if case.shows_its_bug_in(name)), default=len(names))
    return names[last + 1 :]


def _fixed_in(case: Case) -> str | None:
    return next(
        (_release(case, name) for name in _after_the_bug(case) if case.expectations[name] is None), None
    )


def _trades(case: Case) -> list[Trade]:
    later = [(name, case.expectations[name]) for name in _after_the_bug(case)]
    return [
        Trade(case.name, _release(case, name), other.message)
        for name, other in later[-1:]
        if other is not None
    ]
