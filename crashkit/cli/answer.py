"""The end of an investigation, on one screen and in the order of the user's questions."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from rich.console import Console

from crashkit.analysis.workarounds import Workaround
from crashkit.api.investigation import Investigation
from crashkit.bundle import Bundle
from crashkit.cli import bisect_command, summary, workaround_rows
from crashkit.cli.advice_rows import advice_rows
from crashkit.cli.known_rows import known_rows
from crashkit.cli.summary import Rows
from crashkit.cli.text import listed, near, place, quoted, shorten, wrapped
from crashkit.crash import Kind
from crashkit.diagnostics.advice import advice_for
from crashkit.investigation.steps import State
from crashkit.report import sentences
from crashkit.report.fault import Action, Party

_RAN = {
    "to-end": "verified: it ran to its end",
    "stopped": "verified: it got past the failure",
    "module": "tried on the module alone",
}
_OTHER_WORKAROUNDS = 3
_REASON_LENGTH = 240


def print_diagnosis(out: Console, bundle: Bundle) -> None:
    """What is known before any step has run."""
    out.print()
    summary.print_failure(out, bundle.crash)
    summary.print_rows(out, [*summary.user_rows(bundle), ("bundle", near(bundle.path))])
    out.print()


def print_answer(out: Console, result: Investigation) -> None:
    summary.print_failure(out, result.bundle.crash)
    groups = (_fault, _cure, _history, _sending, _loose_ends)
    summary.print_rows(out, [row for group in groups for row in _set_apart(group(result))])
    if step := _next_step(result):
        out.print()
        summary.print_next(out, step)


def _set_apart(rows: Rows) -> list[tuple[str, str]]:
    found = list(rows)
    return [("", ""), *found] if found else []


def _fault(result: Investigation) -> Rows:
    crash, blame = result.bundle.crash, result.blame
    yield from summary.user_rows(result.bundle)
    yield from wrapped("whose fault", f"{sentences.PARTIES[result.fault.party]}. {result.fault.why}")
    at = crash.compiler_location and place(crash.compiler_location, Path(crash.compiler_location.file).name)
    if blame and blame.pass_:
        died = f"; {blame.crashing_pass} dies of what it leaves" if blame.crashing_pass else ""
        yield "guilty pass", blame.pass_ + died
    elif blame and blame.where:
        yield "it fails", blame.where
    if at:
        yield "compiler", at


def _cure(result: Investigation) -> Rows:
    bundle, found, known = result.bundle, result.workarounds, result.fault.known
    advice = advice_rows(advice_for(bundle), bundle.crash.user_location)
    yield from advice
    if found and found.workarounds:
        first, *others = found.workarounds
        yield "keep working", f"{first.summary} ({_seen(first)})"
        yield from workaround_rows.rows_of(bundle, first, brief=True)
        yield from wrapped("cost", first.cost or "")
        yield from listed("or", (each.summary for each in others[:_OTHER_WORKAROUNDS]))
        if others:
            yield "", f"(`crashkit workaround {quoted(bundle.path)}` shows how)"
        return
    if found and found.tried:
        yield "keep working", f"none of the {len(found.tried)} changes tried was seen to help"
    if known and known.workaround and not advice:
        yield from wrapped("untried", known.workaround)


def _seen(workaround: Workaround) -> str:
    compared = ", and the results agree" if workaround.compared else ""
    return _RAN[workaround.ran] + compared


def _history(result: Investigation) -> Rows:
    if result.fault.party in (Party.USER, Party.ENVIRONMENT):
        return
    if known := result.fault.known:
        yield from (row for row in known_rows(known) if row[0] != "workaround")
    else:
        yield "known", "not among the crashes that crashkit knows"
    if result.bisection:
        yield from listed("releases", bisect_command.answer(result.bisection))
    elif known is None and result.bundle.crash.rerunnable_program:
        yield "fixed", "not tried; --bisect installs other releases to find out"


def _sending(result: Investigation) -> Rows:
    source, module, report = result.source, result.ir, result.report
    if source and source.path:
        yield "reproducer", f"{near(source.path)} ({source.size_after:,} lines, from {source.size_before:,})"
    if module and module.path:
        yield "module", f"{near(module.path)} ({module.size_after:,} operations, from {module.size_before:,})"
    if report is None:
        return
    yield from wrapped("report", sentences.destination(result.fault))
    if report.action in (Action.FILE, Action.COMMENT) and report.url:
        yield "", report.url
    if report.action != Action.NOTHING:
        yield "text", near(report.markdown)
        yield "attach", near(report.archive)
    yield "page", near(report.html)


def _loose_ends(result: Investigation) -> Rows:
    """What went wrong, or was left out for a reason that is not plain from the rest."""
    reasons: dict[tuple[str, str], list[str]] = {}
    for label, command, reason in _problems(result):
        reasons.setdefault((label, shorten(reason, _REASON_LENGTH)), []).append(command)
    for (label, reason), commands in reasons.items():
        yield label, f"{', '.join(commands)}: {reason}"


def _problems(result: Investigation) -> Iterator[tuple[str, str, str]]:
    is_compilers = result.fault.party not in (Party.USER, Party.ENVIRONMENT)
    outcomes = {
        "blame": result.blame,
        "reduce --ir": result.ir,
        "workaround": result.workarounds,
        "reduce --source": result.source,
    }
    for step in result.steps:
        outcome = outcomes.get(step.command)
        if step.state == State.SKIPPED:
            if is_compilers and step.command in outcomes:
                yield "skipped", step.command, str(step.reason)
        elif step.reason:
            yield step.state, step.command, step.reason
        elif outcome is not None and outcome.reason:
            yield "no result", step.command, outcome.reason


def _next_step(result: Investigation) -> str | None:
    bundle = result.bundle
    if any(step.state == State.UNFINISHED for step in result.steps):
        return f"crashkit investigate {quoted(bundle.path)}"
    if bundle.crash.kind == Kind.ENVIRONMENT:
        return summary.next_step(bundle)
    return None
