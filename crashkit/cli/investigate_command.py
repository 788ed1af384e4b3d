from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from crashkit.cli import capture_command, consent, options, program
from crashkit.cli.progress import ProgressDisplay
from crashkit.cli.text import near, printable
from crashkit.errors import CrashkitError

if TYPE_CHECKING:
    from crashkit.api.investigation import Investigation
    from crashkit.bundle import Bundle

_FOR_A_PROGRAM = ("frontend", "via", "output", "no_check")
_STEPS = ("blame", "reduce", "workaround", "bisect", "report")


class _NoFailureError(Exception):
    """There is nothing to investigate, and the message says why."""


@click.command("investigate", cls=program.ProgramOrBundleCommand)
@click.option(
    "--time-limit",
    type=float,
    metavar="SECONDS",
    callback=options.check_seconds,
    help="For the whole command. By default the program has no limit, and the steps after it share 15 minutes.",
)
@click.option(
    "--bisect", is_flag=True, help="Also find the releases that brought and fixed it. This downloads them."
)
@click.option("--versions", metavar="A,B,...", help="Bisect among these releases.")
@options.jobs
@consent.option
@options.as_json
@program.capture_options
def command(
    words: list[str],
    time_limit: float | None,
    bisect: bool,
    versions: str | None,
    jobs: int | None,
    trust: bool,
    as_json: bool,
    **given: Any,
) -> int:
    """From a crash to a workaround and a report: capture, blame, both reductions, workarounds and the report.

    It takes what `capture` takes, or a bundle, by default the newest under ./crashes/. It skips what does not
    apply. After Ctrl-C or the time limit it reports what it has, and another run goes on from there. Exits 1 if
    there is no failure to investigate.
    """
    from crashkit.api.investigation import DEFAULT_SECONDS, investigate
    from crashkit.bundle import to_json
    from crashkit.cli import answer, summary

    started = time.monotonic()
    try:
        bundle, is_new = _bundle_for(words, given, time_limit, as_json)
    except _NoFailureError as error:
        click.echo(printable(str(error)), err=True)
        if as_json:
            click.echo(
                to_json({"bundle": None, "reason": str(error), **dict.fromkeys(_STEPS)}).encode(), nl=False
            )
        return 1

    answer.print_diagnosis(summary.console(stderr=True), bundle)
    trust = trust or _agrees_to_run(bundle)
    # A new capture has recorded its interpreter and its limits. A dump has none of its own.
    kept = () if is_new and given["dump"] is None else ("python", "julia", "timeout", "memory")
    with ProgressDisplay() as progress:
        result = investigate(
            bundle,
            bisect=bisect,
            versions=None if versions is None else versions.replace(",", " ").split(),
            jobs=jobs,
            time_limit=max(0, started + time_limit - time.monotonic()) if time_limit else DEFAULT_SECONDS,
            trust=trust,
            progress=progress,
            **{name: given[name] for name in kept},
        )
    if as_json:
        click.echo(to_json(_as_object(result)).encode(), nl=False)
    else:
        click.echo(err=True)
        answer.print_answer(summary.console(), result)
    return 130 if result.interrupted else 0


def _bundle_for(
    words: list[str], given: dict[str, Any], time_limit: float | None, as_json: bool
) -> tuple[Bundle, bool]:
    """The bundle, and whether it was made just now."""
    from crashkit import api
    from crashkit.bundle import DEFAULT_FOLDER
    from crashkit.capturing.store import names_bundle
    from crashkit.cli import capture_existing

    settings = {name: value for name, value in given.items() if name not in ("log", "dump")}
    if given["log"] is not None or given["dump"] is not None:
        imported = capture_existing.read(given["log"], given["dump"], words, **settings)
        if imported.bundle is None:
            raise _NoFailureError(imported.reason)
        return imported.bundle, True
    if words and not names_bundle(words[0]):
        with _output_on_standard_error() if as_json else contextlib.nullcontext():
            return _captured(words, settings, time_limit), True
    if not words and (given["frontend"] or not DEFAULT_FOLDER.is_dir()):
        raise capture_command.no_program(given["frontend"], "investigate")
    if unused := [name for name in _FOR_A_PROGRAM if given[name]]:
        raise CrashkitError(
            f"--{unused[0].replace('_', '-')} is for capturing a program, and a bundle was given."
        )
    return api.load(words[0] if words else None), False


def _captured(words: list[str], settings: dict[str, Any], time_limit: float | None) -> Bundle:
    from crashkit.crash import Kind
    from crashkit.investigation import earlier

    output, own_limit = settings["output"], settings["timeout"]
    is_bound = time_limit is not None and (own_limit is None or time_limit < own_limit)
    with earlier.kept_aside(output) as replaced:
        result = capture_command.run(words, **{**settings, "timeout": time_limit if is_bound else own_limit})
        if result.bundle is None:
            raise _NoFailureError(
                f"The program ended with status {result.status} and showed no failure. For wrong numbers try "
                "`crashkit isolate`, and for NaNs or a slow JAX program `crashkit triage`."
            )
        if is_bound and result.bundle.crash.kind == Kind.TIMEOUT:
            raise _NoFailureError(
                f"The program was still running at the time limit; {near(result.bundle.path)} shows where. "
                "If it hangs, give --timeout, and a --time-limit many times as long."
            )
        earlier.inherit(result.bundle, replaced if output else earlier.beside(result.bundle))
    return result.bundle


def _agrees_to_run(bundle: Bundle) -> bool:
    """Asked once, for all the steps. Without a yes, those that need one are skipped."""
    from crashkit import trust

    return (
        bool(bundle.crash.ir or bundle.crash.rerunnable_program)
        and not trust.is_own(bundle)
        and consent.agrees(
            f"{bundle.path} comes from another machine or was changed, and some steps would run its code "
            "and install its packages."
        )
    )


@contextlib.contextmanager
def _output_on_standard_error() -> Iterator[None]:
    """Standard output is for the one JSON object, and so not for the program."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _as_object(result: Investigation) -> dict[str, Any]:
    from crashkit.api.source import combined
    from crashkit.cli.show_command import shown

    reduction = combined(result.ir, result.source) if result.ir or result.source else None
    found = (result.blame, reduction, result.workarounds, result.bisection, result.report)
    return {
        "bundle": result.bundle.path,
        "capture": shown(result.bundle),
        "fault": result.fault,
        **dict(zip(_STEPS, found, strict=True)),
        "steps": result.steps,
    }
