"""What an instrumented program calls: `ran` before each statement, and `seen` around each expression.

A value is described when it is first seen, since an abort may leave no later chance. Of the later ones only the
last is, and only at the failure: that is the one that matters, and a hot loop pays for none of them.
"""

from __future__ import annotations

import os
from typing import Any

from .. import current
from . import mocks, report

_NOTES, _PROBES = "CRASHKIT_NOTES", "CRASHKIT_MOCKS"

_ran: set[int] = set()
_counts: dict[int, int] = {}
_latest: dict[int, Any] = {}
_reads: list[None] = []
_mocker: list[mocks.Mocker] = []


def ran(serial: int) -> None:
    if serial not in _ran:
        _ran.add(serial)
        _write({"serial": serial})


def seen(serial: int, value: Any) -> Any:
    if serial in _counts:
        _counts[serial] += 1
        _latest[serial] = value
    else:
        _counts[serial] = 1
        _describe(serial, value)
    if _reads:
        _reads.clear()
        _write({"serial": serial, "reads": True})
    return value


def note_read() -> None:
    """A data file was opened. The expression that ends next is the one that did it."""
    _reads[:] = [None]


def flush(*_: object) -> None:
    while _latest:
        _describe(*_latest.popitem())


def _describe(serial: int, value: Any) -> None:
    if not _mocker:
        _mocker.append(mocks.Mocker([each for each in os.environ.get(_PROBES, "").split(os.pathsep) if each]))
        current().at_failure(flush)
    _write({"serial": serial, "count": _counts[serial], "value": _mocker[0].describe(value)})


def _write(record: dict[str, Any]) -> None:
    report.append(os.environ[_NOTES], record)


# Tools that rewrite a function's source, as AutoGraph does, leave alone what carries this mark.
ran.autograph_info__ = seen.autograph_info__ = None  # type: ignore[attr-defined]
