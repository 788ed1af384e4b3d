"""Shows what a long step is doing: a spinner on a terminal, plain lines elsewhere."""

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
            click.echo(f"crashkit: {printable(step)}", err=True)
        else:
            self._live = self._live or _start()
            self._live.update(self._live.task_ids[0], description=printable(step))


def _start() -> Progress:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    live = Progress(*columns, console=Console(stderr=True), transient=True)
    live.add_task("", total=None)
    live.start()
    return live
