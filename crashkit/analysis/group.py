"""Sorts failures by signature. Near matches are pointed out, and never merged."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from crashkit.crash import Failure, Kind
from crashkit.logs.likeness import relation
from crashkit.logs.signature import Symptom, signature_of, symptom

_MAX_RELATED = 5
_MAX_NEIGHBOURS = 30


class Related(msgspec.Struct, frozen=True):
    signature: str
    why: str


class Group(msgspec.Struct, frozen=True, kw_only=True):
    """One symptom. The other fields are those of its first member."""

    signature: str
    members: tuple[str, ...]
    frontend: str | None
    kind: Kind
    message: str
    operation: str | None
    recognised: bool
    related: tuple[Related, ...]


class Skipped(msgspec.Struct, frozen=True):
    path: str
    reason: str


class Grouping(msgspec.Struct, frozen=True, kw_only=True):
    groups: tuple[Group, ...]
    """The largest first."""
    no_failure: tuple[str, ...] = ()
    unreadable: tuple[Skipped, ...] = ()


def groups_of(failures: Iterable[tuple[str, Failure]]) -> tuple[Group, ...]:
    members: dict[str, list[str]] = {}
    first: dict[str, Failure] = {}
    for path, failure in failures:
        signature = signature_of(failure)  # A stored one may be of another version.
        members.setdefault(signature, []).append(path)
        first.setdefault(signature, failure)
    signatures, symptoms = list(first), list(map(symptom, first.values()))
    related: dict[str, list[Related]] = {signature: [] for signature in signatures}
    for one, other in _neighbours(symptoms):
        if why := relation(symptoms[one], symptoms[other]):
            related[signatures[one]].append(Related(signatures[other], why))
            related[signatures[other]].append(Related(signatures[one], why))
    groups = (
        Group(
            signature=signature,
            members=tuple(members[signature]),
            frontend=failure.frontend,
            kind=failure.kind,
            message=failure.message.partition("\n")[0],
            operation=failure.operation,
            recognised=failure.recognised,
            related=tuple(related[signature][:_MAX_RELATED]),
        )
        for signature, failure in first.items()
    )
    return tuple(sorted(groups, key=lambda each: -len(each.members)))


def _neighbours(symptoms: Sequence[Symptom]) -> Iterator[tuple[int, int]]:
    """Pairs worth comparing. Two sets that share three quarters of their words share one of their rarest quarter."""
    words = [set(each.words.split()) for each in symptoms]
    counts = Counter(itertools.chain.from_iterable(words))
    having: dict[str, list[int]] = {}
    for index, own in enumerate(words):
        rarest = sorted(own, key=lambda word: (counts[word], word))[: len(own) // 4 + 1]
        earlier = {each for word in rarest for each in having.get(word, ())[-_MAX_NEIGHBOURS:]}
        yield from ((each, index) for each in sorted(earlier))
        for word in rarest:
            having.setdefault(word, []).append(index)
