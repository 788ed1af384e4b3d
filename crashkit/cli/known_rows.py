"""What the corpus knows about a failure, as rows of a summary."""

from __future__ import annotations

from collections.abc import Iterator

from crashkit.cli.text import shorten
from crashkit.matrix.known import Known


def known_rows(known: Known) -> Iterator[tuple[str, str]]:
    yield "known as", f"{known.case}: {known.title}"
    if known.upstream:
        yield "upstream", known.upstream
    if known.affected:
        yield (
            "seen in",
            ", ".join(known.affected) + (f"; fixed in {known.fixed_in}" if known.fixed_in else ""),
        )
    for trade in known.trades if known.fixed_in else ():  # They are the catch in an upgrade.
        yield "but", f"on {trade.version}, {trade.case} meets another failure: {shorten(trade.message, 80)}"
    if known.workaround:
        yield "workaround", known.workaround
