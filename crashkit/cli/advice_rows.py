"""A finding of triage as the rows of a summary."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from crashkit.cli.text import listed, place, shorten, wrapped

if TYPE_CHECKING:
    from crashkit.abilities.triage import Finding
    from crashkit.crash import Location

_LINE_LENGTH = 320


def advice_rows(findings: Sequence[Finding], shown: Location | None = None) -> list[tuple[str, str]]:
    """For a summary that has given the failure, and its line as `shown`."""
    rows: list[tuple[str, str]] = []
    for finding in findings:
        rows += wrapped("cause", f"{finding.family}: {finding.summary}")
        at = finding.user_location
        if at and (shown is None or (at.file, at.line) != (shown.file, shown.line)):
            rows += line_rows(finding, "at fault")
        rows += remedy_rows(finding)
    return rows


def line_rows(finding: Finding, label: str) -> Iterator[tuple[str, str]]:
    if finding.user_location:
        yield label, place(finding.user_location)
    if finding.source:
        yield "", shorten(finding.source, _LINE_LENGTH)
    for each in finding.related:
        yield each.role, place(each.location)


def remedy_rows(finding: Finding) -> Iterator[tuple[str, str]]:
    yield from wrapped("why", finding.why)
    yield from wrapped("fix", finding.fix)
    code = [
        line for line in finding.example.splitlines() if line and not line.startswith(("import ", "from "))
    ]
    yield from listed("for example", code)
    yield "see more", finding.inspect
    yield "re-test", finding.retest
