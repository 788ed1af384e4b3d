"""A crash on one screen: what failed, on which line, in what, and what to do next."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text

from crashkit import plugins
from crashkit.bundle import DUMP, Bundle
from crashkit.cli.advice_rows import advice_rows
from crashkit.cli.known_rows import known_rows
from crashkit.cli.text import listed, near, place, printable, quoted, shorten
from crashkit.crash import Crash, DeviceTarget, Failure, Kind, Location, Phase, Verdict
from crashkit.diagnostics.advice import BundledSources, advice_for
from crashkit.matrix.known import look_up

_KINDS = {
    Kind.TIMEOUT: "timeout",
    Kind.OUT_OF_MEMORY: "out of memory",
    Kind.ENVIRONMENT: "broken environment",
    Kind.USER_ERROR: "a rule of the framework was broken",
    Kind.VERIFIER: "IR failed verification",
    Kind.ASSERTION: "assertion failed",
    Kind.UNSUPPORTED: "unsupported",
    Kind.INTERNAL_ERROR: "internal error",
    Kind.SIGNAL: "fatal signal",
    Kind.MISCOMPILE: "wrong result",
    Kind.PROGRAM_ERROR: "the program failed",
}
_PHASES = {
    Phase.TRACE: "while tracing",
    Phase.LOWER: "while lowering",
    Phase.COMPILE: "while compiling",
    Phase.LINK: "while linking",
    Phase.RUN: "while running",
}
_MODULE_ALONE = {
    None: "",
    Verdict.SAME: " (fails the same way alone)",
    Verdict.INVALID: " (cannot be replayed alone)",
    Verdict.TIMEOUT: " (its replay was cut short)",
}
_MESSAGE_LINES = 4
_LINE_LENGTH = 320
_UNIT_LENGTH = 160
_TOP_FRAMES = 4
_OTHER_FAILURES = 3
_CAUSES = 8

Rows = Iterator[tuple[str, str]]


def console(*, stderr: bool = False) -> Console:
    """Without markup or highlighting: what it prints comes from compilers and strangers."""
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    plain = bool(os.environ.get("NO_COLOR"))
    return Console(
        stderr=stderr, markup=False, highlight=False, emoji=False, color_system=None if plain else "auto"
    )


def print_bundle(out: Console, bundle: Bundle, *, full: bool = False) -> None:
    crash = bundle.crash
    print_failure(out, crash, full=full)
    out.print()
    known, advice = look_up(crash), advice_for(bundle)
    rows = [
        *user_rows(bundle),
        *advice_rows(advice, crash.user_location),
        *_compiler_rows(crash),
        *(known_rows(known) if known and not advice else ()),
        *_evidence(bundle, full),
    ]
    print_rows(out, rows)
    out.print()
    if step := next_step(bundle):
        print_next(out, step)


def next_step(bundle: Bundle) -> str | None:
    crash = bundle.crash
    if crash.kind == Kind.ENVIRONMENT:
        interpreter = crash.environment.interpreter
        if interpreter and interpreter.executable and interpreter.language in ("python", "julia"):
            return f"crashkit doctor --{interpreter.language} {quoted(interpreter.executable)}"
        return "crashkit doctor"
    if crash.kind not in (Kind.USER_ERROR, Kind.PROGRAM_ERROR):
        return f"crashkit investigate {quoted(bundle.path)}"
    return f"crashkit replay {quoted(bundle.path)}" if crash.ir or crash.rerunnable_program else None


def print_next(out: Console, command: str) -> None:
    out.print(Text.assemble(("Next: ", "bold"), printable(command)), soft_wrap=True)


def print_failure(out: Console, failure: Failure, *, full: bool = False) -> None:
    out.print(Text(printable(headline(failure)), "bold red"), soft_wrap=True)
    lines = [line for line in failure.message.splitlines() if line.strip()]
    for line in lines if full else lines[:_MESSAGE_LINES]:
        out.print(
            Text(f"  {printable(line if full else shorten(line, _LINE_LENGTH))}", "bold"), soft_wrap=True
        )


def print_rows(out: Console, rows: list[tuple[str, str]]) -> None:
    """Long values are left to the terminal to wrap, so that a path can be copied whole."""
    width = max(len(label) for label, _ in rows)
    for label, value in rows:
        text = printable(value).replace("\n", "\\n")
        out.print(
            Text.assemble((f"  {label:>{width}}  ", "cyan"), text) if label or text else "", soft_wrap=True
        )


def print_table(out: Console, header: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    """The last column gives way on a narrow terminal."""
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in [header, *rows]]
    widths = [max(len(row[index]) for row in cells) for index in range(len(header) - 1)]
    room = max(30, out.width - sum(widths) - 2 * len(widths)) if out.is_terminal else _LINE_LENGTH
    for row in cells:
        line = "  ".join([*map(str.ljust, row, widths), shorten(row[-1], room)])
        out.print(Text(line, "bold" if row is cells[0] else ""), soft_wrap=True)


def headline(failure: Failure) -> str:
    phase = _PHASES[failure.phase] if failure.phase and failure.kind != Kind.PROGRAM_ERROR else None
    unit = phase and failure.unit and shorten(failure.unit, _UNIT_LENGTH)
    what = _KINDS[failure.kind] if failure.recognised else "unrecognised failure"
    words = filter(None, (what, phase, unit, failure.signal and f"({failure.signal})"))
    return f"{failure.frontend or 'crashkit'}: {' '.join(words)}"


def versions(packages: dict[str, str], frontend_name: str | None) -> list[str]:
    frontend = plugins.find_frontend(frontend_name)
    return [
        f"{name} {packages[name]}"
        for name in ((*frontend.distributions, *frontend.libraries) if frontend else ())
        if name in packages
    ]


def user_rows(bundle: Bundle) -> Rows:
    crash = bundle.crash
    if crash.user_location:
        yield "your line", place(crash.user_location)
        if source := _source_line(bundle, crash.user_location):
            yield "", shorten(source, _LINE_LENGTH)
    for cause in crash.causes[:_CAUSES]:
        yield "cause", shorten(cause.summary, _LINE_LENGTH)
    yield from listed("cure", list(dict.fromkeys(each.cure for each in crash.causes[:_CAUSES] if each.cure)))


def _compiler_rows(crash: Crash) -> Rows:
    if crash.compiler_location:
        yield "compiler", place(crash.compiler_location, Path(crash.compiler_location.file).name)
    if crash.pass_:
        yield "pass", crash.pass_
    if crash.operation:
        yield "operation", crash.operation


def _evidence(bundle: Bundle, full: bool) -> Rows:
    crash, environment = bundle.crash, bundle.crash.environment
    if full or crash.compiler_location is None:
        frames = crash.frames if full else [shorten(frame, 90) for frame in crash.frames[:_TOP_FRAMES]]
        yield from listed("native stack", list(frames))
    if full:
        yield from listed("Python stack", [place(frame) for frame in crash.python_stack])
        yield from listed("variables", [f"{name}={value}" for name, value in environment.variables.items()])
    language = [
        f"{each.language} {each.version}" for each in (environment.embedded, environment.interpreter) if each
    ]
    back_end = []
    if target := environment.target:
        yield "target", _target(target)
        back_end = [f"{name} {version}" for name, version in target.packages.items()]
    if found := [*versions(environment.packages, crash.frontend), *back_end, *language]:
        yield "versions", ", ".join(found)
    yield from listed("also failed", _others(crash, full))
    yield from listed("note", list(crash.notes))
    yield "signature", crash.signature or "none"
    yield "bundle", near(bundle.path)
    if module := crash.ir_with_role("input"):
        alone = _MODULE_ALONE.get(crash.ir_verdict, " (does not fail this way alone)")
        yield (
            "module",
            module.path
            + (" (alone, it dies of this signal in another frame)" if crash.ir_failure else alone),
        )
    if (bundle.path / DUMP).is_dir():
        yield "dump", f"{DUMP}/"


def _target(target: DeviceTarget) -> str:
    process = f"process {target.process} of {target.processes}" if (target.processes or 1) > 1 else None
    parts = (target.name, target.topology, target.device, "compile-only" if target.compile_only else process)
    return ", ".join(filter(None, parts))


def _others(crash: Crash, full: bool) -> list[str]:
    shown = crash.other_failures if full else crash.other_failures[:_OTHER_FAILURES]
    lines = [shorten(f"{each.kind}: {each.message.partition(chr(10))[0]}", 120) for each in shown]
    hidden = len(crash.other_failures) - len(shown)
    return [*lines, f"and {hidden} more"] if hidden else lines


def _source_line(bundle: Bundle, location: Location) -> str | None:
    lines = (BundledSources(bundle).read(location.file) or "").split("\n")
    return lines[location.line - 1].strip() if location.line and 0 < location.line <= len(lines) else None
