"""Shows what a long step is doing: a spinner or a bar on a terminal, plain lines elsewhere."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from crashkit.cli.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressDisplay:
    """A `Progress` callback. An empty step clears the display."""

    def __init__(self) -> None:
        self._live: Progress | None = None
        self._total: int | None = None
        self._done = 0

    def __enter__(self) -> ProgressDisplay:
        return self

    def __exit__(self, *exception: object) -> None:
        self("")

    def __call__(self, step: str) -> None:
        if not step:
            if self._live is not None:
                self._live.stop()
                self._live = None
        elif not sys.stderr.isatty():
            counter = "" if self._total is None else f"[{self._done}/{self._total}] "
            click.echo(f"crashkit: {counter}{printable(step)}", err=True)
        else:
            self._live = self._live or _start(self._total)
            self._live.update(self._live.task_ids[0], description=printable(step), completed=self._done)

    def count(self, total: int, step: str) -> None:
        """Begin work whose amount is known."""
        self._total = total
        self(step)

    def advance(self, step: str) -> None:
        self._done += 1
        self(step)


def _start(total: int | None) -> Progress:
    from rich import progress
    from rich.console import Console

    amount = (
        [progress.SpinnerColumn()]
        if total is None
        else [progress.BarColumn(20), progress.MofNCompleteColumn()]
    )
    columns = (*amount, progress.TimeElapsedColumn(), progress.TextColumn("{task.description}", markup=False))
    live = progress.Progress(*columns, console=Console(stderr=True), transient=True)
    live.add_task("", total=total)
    live.start()
    return live
