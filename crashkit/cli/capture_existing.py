"""`capture --log` and `capture --dump`."""

from __future__ import annotations

import sys

import click

from crashkit import existing
from crashkit.cli.progress import ProgressDisplay
from crashkit.cli.text import printable
from crashkit.errors import CrashkitError


def run(
    log: str | None,
    dump: str | None,
    words: list[str],
    *,
    frontend: str | None,
    python: str | None,
    output: str | None,
    check: bool,
) -> int:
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
        result = existing.capture_log(source, frontend=frontend, output=output)
    else:
        with ProgressDisplay() as progress:
            result = existing.capture_dump(
                dump,
                log=source,
                frontend=frontend,
                python=python,
                output=output,
                check=check,
                progress=progress,
            )
    if result.bundle is None:
        click.echo(printable(result.reason or ""), err=True)
        return 1
    from crashkit.cli import summary

    summary.print_bundle(summary.console(), result.bundle)
    return 0
