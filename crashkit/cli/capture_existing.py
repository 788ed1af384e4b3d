"""`capture --log` and `capture --dump`."""

from __future__ import annotations

import sys

import click

from crashkit import existing
from crashkit.capturing.from_log import Imported
from crashkit.cli.progress import ProgressDisplay
from crashkit.errors import CrashkitError


def read(
    log: str | None,
    dump: str | None,
    words: list[str],
    *,
    frontend: str | None,
    python: str | None,
    output: str | None,
    no_check: bool,
    **_: object,
) -> Imported:
    if words:
        raise CrashkitError(
            f"--log and --dump read one path and run no program, so {words[0]!r} is one too many. "
            "For several logs, use `crashkit group`."
        )
    if "" in (log, dump):
        raise CrashkitError("--log and --dump need a path.")
    if python is not None and dump is None:
        raise CrashkitError("--python has no use with --log alone, which runs nothing.")
    if log == "-" and sys.stdin.isatty():
        click.echo("Paste the log, then press Ctrl-D.", err=True)
    source = sys.stdin.buffer if log == "-" else log
    if dump is None:
        assert source is not None
        return existing.capture_log(source, frontend=frontend, output=output)
    with ProgressDisplay() as progress:
        return existing.capture_dump(
            dump,
            log=source,
            frontend=frontend,
            python=python,
            output=output,
            check=not no_check,
            progress=progress,
        )
