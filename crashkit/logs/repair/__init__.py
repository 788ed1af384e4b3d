"""Undoes what terminals, launchers, CI systems and forums do to a log, so that the rules see what was printed."""

from __future__ import annotations

import re
from collections.abc import Sequence

from crashkit.logs.anchors import anchors_of
from crashkit.logs.repair import markup, prefixes, pytest_reports, wrapping
from crashkit.logs.repair.line_starts import line_starts
from crashkit.logs.rules import LogRule

_PROGRESS_BAR = re.compile(
    r"(?m)^.{0,120}?\| *[\d.]+\w?/[\d.]+\w? \[[\d:]+<[^\]\n]{0,200}\] *(?=\S)"
    r"|^.{0,80}?\d+it \[[\d:]+, [^\]\n]{0,200}\] *(?=\S)"
)


def repair(text: str, rules: Sequence[LogRule], *, pasted: bool) -> str:
    """Output that crashkit recorded itself has been through no editor, so only what programs do is undone."""
    anchors, starts = anchors_of(tuple(rules)), line_starts(tuple(rules))
    if "\r" in text:
        text = re.sub(r"\r+\n?", "\n", text)
    if pasted:
        text = markup.without_typography(text)
        text = "\n".join(wrapping.unwrapped(text.split("\n"), starts, prefixes.has_prefix))
    lines = prefixes.by_worker(prefixes.without_stamps(text.split("\n")), anchors)
    if pasted:
        lines = wrapping.unwrapped(markup.without_quoting(lines), starts, prefixes.has_prefix)
    text = "\n".join(pytest_reports.as_tracebacks(lines))
    if "it/s" in text or "s/it" in text:
        text = _PROGRESS_BAR.sub("", text)
    return starts.split(markup.without_markdown(text)) if pasted else text
