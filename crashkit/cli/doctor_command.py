from __future__ import annotations

from typing import TYPE_CHECKING

import click

from crashkit.cli import options
from crashkit.cli.progress import ProgressDisplay
from crashkit.cli.text import printable

if TYPE_CHECKING:
    from crashkit.diagnostics.doctor.checkup import Checkup

_STATES = {True: "compiles and runs a tiny program", False: "does not work", None: "was not tried"}


@click.command("doctor")
@click.option("--python", metavar="EXE", help="The Python to check. By default, the active one.")
@click.option("--julia", metavar="EXE", help="The Julia to check. By default, the one on the path.")
@options.timeout
@options.memory
@options.as_json
def command(
    python: str | None, julia: str | None, timeout: float | None, memory: int | None, as_json: bool
) -> int:
    """Check an installation of JAX, Catalyst or Julia, and give a cure for each problem.

    It installs and downloads nothing, and works when importing the framework crashes or hangs. Exits 1 if there
    is a problem.
    """
    from crashkit.api.checks import doctor
    from crashkit.bundle import to_json

    with ProgressDisplay() as progress:
        checkup = doctor(python=python, julia=julia, timeout=timeout, memory=memory, progress=progress)
    if as_json:
        click.echo(to_json(checkup).encode(), nl=False)
    else:
        _print(checkup)
    return 1 if checkup.problems else 0


def _print(checkup: Checkup) -> None:
    def say(text: str = "", style: str | None = None) -> None:
        out.print(printable(text), style=style, soft_wrap=True)

    from crashkit.cli import summary

    out = summary.console()
    count, environment = len(checkup.problems), checkup.environment
    say(f"{count or 'No'} problem{'s' * (count != 1)} found", "bold red" if count else "bold green")
    for problem in checkup.problems:
        say()
        say(f"{problem.frontend or 'crashkit'}: {problem.summary}", "bold")
        summary.print_rows(
            out, [*([("seen", problem.evidence)] if problem.evidence else []), ("cure", problem.cure)]
        )
    rows = [
        (each.language, f"{each.version} at {each.executable}")
        for each in (environment.interpreter, environment.embedded)
        if each
    ]
    rows.append(("platform", environment.platform or "unknown"))
    for state in checkup.frontends:
        rows += [(state.name, _STATES[state.works]), *state.facts.items()]
    flags = [f"{name}={value}" for name, value in environment.variables.items()] or ["none set"]
    rows += [("" if index else "flags", each) for index, each in enumerate(flags)]
    rows += [("note", each) for each in checkup.notes]
    say()
    summary.print_rows(out, rows)
    if checkup.problems:
        say()
        say(f"Next: {checkup.problems[0].cure}")
