"""Rewrites expectations to what a run showed. Comments and layout stay."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
import tomlkit
from tomlkit.items import Table

from crashkit.bundle import write_atomically
from crashkit.errors import CrashkitError
from crashkit.matrix.case import FAILS, FILE, PASSES
from crashkit.matrix.cells import NEWEST, CellResult, State
from crashkit.matrix.files import read_text
from crashkit.matrix.symptom import Symptom


def update(results: Iterable[CellResult]) -> list[Path]:
    """Returns the files that changed. A cell that was not run keeps its expectation."""
    by_case: dict[Path, list[CellResult]] = {}
    for result in results:
        cell = result.cell
        is_news = result.state != State.AS_EXPECTED or cell.environment not in cell.case.expectations
        if is_news and result.state != State.UNAVAILABLE and cell.environment != NEWEST:
            by_case.setdefault(cell.case.folder / FILE, []).append(result)
    for path, news in by_case.items():
        _rewrite(path, news)
    return list(by_case)


def table_of(symptom: Symptom) -> Table:
    table = tomlkit.table()
    for key, value in msgspec.to_builtins(symptom).items():
        table[key] = (
            tomlkit.item(list(value)).multiline(True) if isinstance(value, list | tuple) else _text(value)
        )
    return table


def _text(value: object) -> object:
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _rewrite(path: Path, results: list[CellResult]) -> None:
    document = tomlkit.parse(read_text(path))
    own = results[0].cell.case.description.failure
    expect = document["expect"]
    assert isinstance(expect, dict)
    if not isinstance(expect, Table):  # An inline table can hold no tables.
        expect = document["expect"] = tomlkit.item(dict(expect))
    for result in results:
        if result.failure is None:
            expect[result.environment] = PASSES
            continue
        if own is None:
            own = Symptom.of(result.failure)
            document["failure"] = table_of(own)
        expect[result.environment] = (
            FAILS if own.matches(result.failure) else table_of(Symptom.of(result.failure))
        )
    try:
        write_atomically(
            path, re.sub(r"(?<=[^\n])\n(?=\[(failure|expect)\b)", "\n\n", tomlkit.dumps(document))
        )
    except OSError as error:
        raise CrashkitError(f"cannot write {path}: {error.strerror}.") from error
