"""Undoes what terminals, launchers, CI systems and forums do to a log, so that the rules see what was printed."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit.logs.anchors import anchors_of
from crashkit.logs.repair import markup, prefixes, pytest_reports, wrapping
from crashkit.logs.repair.line_starts import line_starts
from crashkit.logs.rules import LogRule

_PROGRESS_BAR = re.compile(r"(?:\| *[\d.]+\w?/[\d.]+\w?|\dit) \[[\d:]+[<,][^\]]{0,200}\] *(?=\S)")


def repair(text: str, rules: Sequence[LogRule], *, pasted: bool) -> str:
    """The last damage is undone first. Output that crashkit recorded itself has been through no editor."""
    anchors, starts = anchors_of(tuple(rules)), line_starts(tuple(rules))
    if "\r" in text:
        text = re.sub(r"\r+\n?", "\n", text)
    if not pasted:
        lines = prefixes.by_worker(prefixes.without_stamps(text.split("\n")), anchors)
        return "\n".join(pytest_reports.as_tracebacks(_without_bars(lines)))
    lines = markup.without_quoting(markup.as_typed(text).split("\n"))
    # A terminal wraps a line with its prefix, and a launcher prefixes what is wrapped already.
    lines = wrapping.unwrapped(_without_bars(lines, unless_as_wide_as=wrapping.USUAL_WIDTHS), starts)
    bare = _without_bars(prefixes.by_worker(prefixes.without_stamps(lines), anchors))
    if bare != lines:
        lines = wrapping.unwrapped(markup.without_quoting(bare), starts)
    return starts.split("\n".join(pytest_reports.as_tracebacks(lines)))


def _without_bars(lines: list[str], unless_as_wide_as: tuple[int, ...] = ()) -> list[str]:
    """A progress bar leaves the cursor at its end, so the next message is printed right behind it."""
    return [
        line[bar.end() :]
        if ("/s" in line or "s/" in line)
        and len(line) not in unless_as_wide_as
        and (bar := _PROGRESS_BAR.search(line, 0, 500))
        else line
        for line in lines
    ]
