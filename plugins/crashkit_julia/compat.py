"""Julia's notation for ranges of versions, as in `^1.10.3`, `~1.6, =1.10.0` and `1 - 1.11`."""

from __future__ import annotations

import re

_NUMBERS = r"v?(\d+(?:\.\d+){0,2})"


def allows(compat: str, version: str) -> bool:
    """A clause that cannot be read allows anything."""
    found = re.match(_NUMBERS, version)
    return found is None or any(_allows(clause.strip(), _parts(found[1])) for clause in compat.split(","))


def _allows(clause: str, version: tuple[int, ...]) -> bool:
    if span := re.fullmatch(rf"{_NUMBERS}\s+-\s+{_NUMBERS}", clause):
        last = _parts(span[2])
        return _parts(span[1]) <= version and version[: len(last)] <= last
    single = re.fullmatch(rf"(\^|~|=|>=|≥|<)?\s*{_NUMBERS}", clause)
    if single is None:
        return True
    operator, bound = single[1] or "^", _parts(single[2])
    if operator == "<":
        return version < bound
    leading_zeros = next((index for index, part in enumerate(bound) if part), len(bound) - 1)
    fixed = {"^": leading_zeros + 1, "~": max(2, leading_zeros + 1), "=": 3}.get(operator, 0)
    return version >= bound and version[: min(fixed, len(bound))] == bound[:fixed]


def _parts(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")))
