from __future__ import annotations

import itertools
import os
import shlex
from typing import TYPE_CHECKING, Any

import click

from crashkit.cli import analysis_options, consent, options
from crashkit.cli.text import listed, near, printable, quoted
from crashkit.errors import CrashkitError

if TYPE_CHECKING:
    from rich.console import Console

    from crashkit.bundle import Bundle
    from crashkit.reduce.ir import Reduction
    from crashkit.reduce.source import SourceReduction

_ENDINGS = {
    "finished": "",
    "time-limit": "at the time limit; run the command again to go on",
    "interrupted": "by Ctrl-C; run the command again to go on",
}
_LINES_SHOWN = 4
_PROGRAM_LINES_SHOWN = 30


@click.command("reduce")
@click.option("--ir", is_flag=True, help="Reduce the compiler's input.")
@click.option("--source", is_flag=True, help="Reduce the program. With neither flag, both are reduced.")
@options.jobs
@options.time_limit
@analysis_options.shared
def command(bundle: str | None, ir: bool, source: bool, trust: bool, as_json: bool, **settings: Any) -> int:
    """Shrink the failing module and the program while they fail the same way. Exits 1 if neither reproduces.

    The best result so far is always on disk: Ctrl-C keeps it, and a rerun goes on from it. --time-limit bounds
    each of the two searches, and --timeout and --memory each test. Without BUNDLE, the newest under ./crashes/.
    """
    from crashkit import api
    from crashkit.api.source import combined, reduce_source
    from crashkit.bundle import to_json
    from crashkit.cli import summary

    opened = api.load(bundle)
    module = program = None
    if ir == source:
        module, program = _both(opened, trust, settings)
    elif ir:
        module = _run(api.reduce_ir, opened, trust, settings)
    else:
        program = _run(reduce_source, opened, trust, settings)
    if as_json:
        click.echo(
            to_json(combined(module, program) if ir == source else module or program).encode(), nl=False
        )
    else:
        out = summary.console()
        if module is not None:
            _print_module(out, module, "module " * (ir == source))
        if module is not None and program is not None:
            out.print()
        if program is not None:
            _print_program(out, program, "program " * (ir == source))
    results = [each for each in (module, program) if each is not None]
    return (
        130
        if any(each.ended == "interrupted" for each in results)
        else int(not any(each.path for each in results))
    )


def _run(function: Any, bundle: Bundle, trust: bool, settings: dict[str, Any]) -> Any:
    return consent.with_consent(
        lambda trusted, progress: function(bundle, trust=trusted, progress=progress, **settings), trust
    )


def _both(bundle: Bundle, trust: bool, settings: dict[str, Any]) -> tuple[Reduction, SourceReduction | None]:
    """One that cannot be done is skipped, with its reason. It is an error if neither can."""
    from crashkit import api
    from crashkit.api.source import reduce_source
    from crashkit.reduce.ir import Reduction
    from crashkit.reduce.source import SourceReduction

    refusal = None
    try:
        module: Reduction = _run(api.reduce_ir, bundle, trust, settings)
    except CrashkitError as error:
        refusal, module = str(error), Reduction(reason=str(error))
    if module.ended == "interrupted":
        return module, None
    output = settings["output"] and os.path.join(settings["output"], "source")
    try:
        return module, _run(reduce_source, bundle, trust, {**settings, "output": output})
    except CrashkitError as error:
        if refusal is None:
            return module, SourceReduction(reason=str(error))
        if refusal == str(error):
            raise
        raise CrashkitError(f"{refusal} {str(error)[:1].upper()}{str(error)[1:]}") from error


def _print_outcome(
    out: Console, result: Reduction | SourceReduction, subject: str, sizes: str, remark: str = ""
) -> None:
    from rich.text import Text

    if result.path is None:
        headline = Text.assemble(
            (f"{subject}not reduced", "bold yellow"), f": {printable(str(result.reason))}"
        )
    else:
        cost = f" in {result.tests:,} tests and {result.seconds:g} s{', resumed' if result.resumed else ''}"
        headline = Text.assemble(
            (f"{result.size_before:,} {sizes} reduced to {result.size_after:,}", "bold green"), remark, cost
        )
    out.print(headline, soft_wrap=True)


def _caveats(result: Reduction | SourceReduction) -> list[tuple[str, str]]:
    steadiness = result.steadiness
    rows = [("stopped", _ENDINGS[result.ended])]
    if steadiness is not None and steadiness.failures < steadiness.runs:
        rows.append(
            (
                "unsteady",
                f"the original fails only sometimes: in {steadiness.failures} of {steadiness.runs} runs",
            )
        )
    return rows


def _print_module(out: Console, result: Reduction, subject: str) -> None:
    from crashkit.cli import summary

    _print_outcome(out, result, subject, "operations")
    if result.path is None:
        return
    cut = result.cut
    rows = [
        ("module", f"{near(result.path)} (fails the same way in a fresh process)"),
        *_caveats(result),
        ("script", near(result.script) if result.script else ""),
        ("guilty pass", (cut and cut.pass_) or ""),
        ("IR before it", near(cut.before) if cut and cut.before else ""),
        ("fails with", (cut and cut.command) or ""),
        *(("your line", f"{near(each.file)}:{each.line}") for each in result.user_locations[:_LINES_SHOWN]),
        *(("another crash", near(each)) for each in result.other_crashes),
    ]
    out.print()
    summary.print_rows(out, [row for row in rows if row[1]])


def _print_program(out: Console, result: SourceReduction, subject: str) -> None:
    from pathlib import Path

    from crashkit.cli import summary

    has_files = (result.files_before or 1) > 1
    lines = Path(result.path).read_text(errors="replace").splitlines() if result.path else []
    code = list(itertools.dropwhile(lambda line: line.startswith("#"), lines))
    remark = f" ({len(lines) - len(code)} of them the header)" * (code != lines)
    _print_outcome(
        out, result, subject, f"lines in {result.files_before} files" if has_files else "lines", remark
    )
    if result.path is None:
        return
    is_script = len(result.files) == 1 and result.arguments == (os.path.basename(result.path),)
    if is_script and (result.size_after or 0) <= _PROGRAM_LINES_SHOWN:
        out.print()
        for line in code:
            text = f"  {printable(line)}".rstrip()
            out.print(text, markup=False, emoji=False, highlight=False, soft_wrap=True)
    where = "beside your data" if result.needs_data else "in a clean folder"
    rows = [
        ("program", f"{near(result.path)} (fails the same way in a fresh process, {where})"),
        *listed("with", [f"{len(result.files) - 1} more files beside it"] * (len(result.files) > 1)),
        *listed(
            "arguments",
            [f"{shlex.join(result.arguments)} (in {quoted(result.cwd or '.')})"] * (not is_script),
        ),
        *listed("variables", (f"{name}={shlex.quote(value)}" for name, value in result.variables.items())),
        *listed(
            "data", ["it does not fail on generated data, so it still reads your files"] * result.needs_data
        ),
        *_caveats(result),
    ]
    out.print()
    summary.print_rows(out, [row for row in rows if row[1]])
