"""The crashkit plugin for the toy compiler: a frontend that replays, a log format, and a command."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

import crashkit
from crashkit import Clue, Kind, Location, Role


class Toy(crashkit.Frontend):
    name = "toy"
    module = "toyc"
    probe = Path(__file__).parent / "probe"
    distributions = ("crashkit-toy",)
    variables = ("TOY_*",)

    def plan_replay(self, request: crashkit.ReplayRequest) -> crashkit.ModuleReplay:
        command = (
            str(request.interpreter),
            str(Path(__file__).parent / "probe" / "driver.py"),
            str(request.module),
        )
        return crashkit.ModuleReplay(plan=crashkit.RunPlan(command=command, cwd=request.scratch))


@crashkit.rule(r"ToyError: \[(\S+):(\d+)\] (.*)", "ToyError: ")
def toy_error(match: re.Match[str], following: Sequence[str]) -> Clue:
    where = Location(match[1], int(match[2]))
    return Clue(
        role=Role.ERROR, frontend="toy", kind=Kind.UNSUPPORTED, message=match[3], compiler_location=where
    )


@click.command("toy-module")
@click.argument("bundle", required=False)
def print_module(bundle: str | None) -> None:
    """Print the toy module that failed."""
    module = crashkit.load(bundle).ir()
    click.echo(module.read_text() if module else "This bundle has no module.")


@crashkit.hookimpl
def crashkit_frontends() -> list[crashkit.Frontend]:
    return [Toy()]


@crashkit.hookimpl
def crashkit_log_rules() -> list[crashkit.LogRule]:
    return [toy_error]


@crashkit.hookimpl
def crashkit_commands() -> list[click.Command]:
    return [print_module]
