"""What the issue and the page both say. Backticks mark code; each renderer makes the rest safe for itself."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from crashkit import plugins
from crashkit.analysis.workarounds import Workaround
from crashkit.crash import Crash, Kind, Phase, Verdict
from crashkit.logs.frames import function_of
from crashkit.report.dossier import Dossier
from crashkit.report.fault import Action, Fault, Party, release_of
from crashkit.report.listings import clipped, visible

TITLE_LENGTH = 130
"""GitHub takes 256 characters, and a list of issues shows about half of that."""

_WHAT = {
    Kind.TIMEOUT: "Hang",
    Kind.OUT_OF_MEMORY: "Out of memory",
    Kind.ENVIRONMENT: "Broken environment",
    Kind.USER_ERROR: "Error",
    Kind.VERIFIER: "Invalid IR",
    Kind.ASSERTION: "Failed assertion",
    Kind.UNSUPPORTED: "Unsupported",
    Kind.INTERNAL_ERROR: "Internal error",
    Kind.SIGNAL: "Crash",
    Kind.MISCOMPILE: "Wrong result",
    Kind.PROGRAM_ERROR: "Error",
}
_HAPPENS = {
    Kind.TIMEOUT: "does not finish in time",
    Kind.OUT_OF_MEMORY: "runs out of memory",
    Kind.VERIFIER: "fails IR verification",
    Kind.ASSERTION: "fails an assertion",
    Kind.UNSUPPORTED: "is refused as unsupported",
    Kind.INTERNAL_ERROR: "fails with an internal error",
    Kind.SIGNAL: "crashes",
    Kind.MISCOMPILE: "gives a wrong result",
}
_DOING = {
    Phase.TRACE: "Tracing",
    Phase.LOWER: "Lowering",
    Phase.COMPILE: "Compiling",
    Phase.LINK: "Linking",
    Phase.RUN: "Running",
}
PARTIES = {
    Party.COMPILER: "A compiler bug",
    Party.USER: "Not a compiler bug",
    Party.ENVIRONMENT: "A broken environment",
    Party.UNSUPPORTED: "Not implemented",
    Party.UNKNOWN: "Cause not established",
}
VERDICTS = {
    Verdict.SAME: "fails the same way",
    Verdict.PASSES: "passes",
    Verdict.DIFFERENT: "fails in another way",
    Verdict.INVALID: "could not be tried",
    Verdict.TIMEOUT: "ran out of time",
}
_ASSERTION = re.compile(r"""Assertion [`'(]+(?:.*&& *"(.{12,})"|(.+?))['`)]* failed""")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@dataclass(frozen=True)
class Release:
    version: str
    verdict: Verdict
    detail: str | None = None


def code(text: object, length: int = 160) -> str:
    return "`" + clipped(" ".join(str(text).replace("`", "'").split()), length) + "`"


def sentence(text: str) -> str:
    """With a full stop, and a capital unless it begins with a name."""
    text = clipped(text.strip(), 600)
    is_word = re.match(r"[a-z]+[ ,]", text) is not None
    return (text[:1].upper() if is_word else text[:1]) + text[1:] + ("" if text.endswith((".", "…")) else ".")


def count(number: int | None, noun: str) -> str:
    return f"{number or 0:,} {noun}{'s' * (number != 1)}"


def title(dossier: Dossier) -> str:
    """Without the tracker's prefix."""
    crash, culprit = dossier.crash, dossier.steps.culprit
    first = " ".join(visible(crash.message.strip().partition("\n")[0][:1000]).split()).rstrip(".: ")
    gist = next(filter(None, found.groups())) if (found := _ASSERTION.search(first)) else first
    if dossier.fault.action == Action.NOTHING or crash.kind in (Kind.MISCOMPILE, Kind.UNSUPPORTED):
        return clipped(gist or _WHAT[crash.kind], TITLE_LENGTH)
    top = next(filter(None, map(function_of, crash.frames)), None) if crash.kind == Kind.SIGNAL else None
    site = (culprit and culprit.pass_) or top or crash.pass_
    what = crash.signal if crash.kind == Kind.SIGNAL and crash.signal else _WHAT[crash.kind]
    when = f" while {_DOING[crash.phase].lower()}" if crash.phase else ""
    where = f" {'after' if crash.kind == Kind.VERIFIER else 'in'} {clipped(site, 60)}" if site else when
    subject = f" on {clipped(crash.operation, 40)}" if crash.operation and crash.operation not in gist else ""
    is_telling = crash.kind not in (Kind.SIGNAL, Kind.TIMEOUT) or "overflow" in gist
    text = f"{what}{where}{subject}" + (f": {gist}" if is_telling and gist else when if site else "")
    return clipped(" ".join(visible(text).split()), TITLE_LENGTH)


def summary(dossier: Dossier) -> Iterator[str]:
    crash, steps = dossier.crash, dossier.steps
    unit = code(crash.unit, 100) if crash.unit else "the program"
    subject = f"{_DOING[crash.phase]} {unit}" if crash.phase else "The program"
    signal = f" ({code(crash.signal, 20)})" if crash.signal else ""
    used = f" with {versions}" if (versions := compiler_versions(crash)) else ""
    yield f"{subject} {_HAPPENS.get(crash.kind, 'fails')}{signal}{used}."
    if crash.kind == Kind.TIMEOUT and crash.run and crash.run.seconds:
        yield f"It was stopped after {crash.run.seconds:.0f} s."
    if target := crash.environment.target:
        device = ", ".join(filter(None, (target.device or target.chip, target.topology)))
        how = ", without the hardware" if target.compile_only else ""
        yield f"The target is {code(target.platform, 20)}{device and f' ({clipped(device, 80)})'}{how}."
    if steps.culprit and steps.culprit.pass_:
        yield f"The guilty pass is {code(steps.culprit.pass_)}."
    sizes = [
        *([f"a program of {count(steps.program.size_after, 'line')}"] if steps.program else []),
        *([f"a module of {count(steps.module.size_after, 'operation')}"] if steps.module else []),
    ]
    if sizes:
        yield f"It reduces to {' and '.join(sizes)}."
    if crash.program is None and crash.run is None:
        yield f"This report was made from a {'dump' if crash.ir else 'log'}, without the program."


def compiler_versions(crash: Crash) -> str:
    frontend, packages = plugins.find_frontend(crash.frontend), crash.environment.packages
    backend = crash.environment.target.packages if crash.environment.target else {}
    wanted = (
        (frontend.name, *frontend.distributions, *frontend.libraries, *list(backend)[:4]) if frontend else ()
    )
    packages = {**backend, **packages}
    return ", ".join(
        f"{name} {clipped(packages[name], 40)}" for name in dict.fromkeys(wanted) if name in packages
    )


def expected(crash: Crash) -> str:
    if crash.kind == Kind.MISCOMPILE:
        return "Both ways of running the computation give the same result."
    if crash.kind in (Kind.TIMEOUT, Kind.OUT_OF_MEMORY):
        return "The program compiles in ordinary time and memory."
    if crash.kind == Kind.UNSUPPORTED:
        return "The program compiles and runs."
    return "The program compiles and runs, or is refused with an error that names what is wrong with it."


def frequency(dossier: Dossier) -> str:
    for subject, result in (("program", dossier.steps.program), ("module", dossier.steps.module)):
        if result and result.steadiness:
            failures, runs = result.steadiness.failures, result.steadiness.runs
            how = "Every time" if failures == runs else "Not every time"
            return f"{how}: the {subject} failed in {failures} of {runs} runs."
    if dossier.crash.ir_verdict == Verdict.SAME:
        return "It failed in the one run of the program, and again when its module was compiled alone."
    return "It was seen once, and not run again."


def releases(dossier: Dossier) -> list[Release]:
    """Those that were run: by a bisection, or else by the corpus on its own case of this bug."""
    bisection, known, recorded = dossier.steps.bisection, dossier.fault.known, release_of(dossier.crash)
    if bisection and bisection.reproduced:
        return [
            Release(each.version, each.verdict, each.failure.message if each.failure else each.reason)
            for each in bisection.trials
        ]
    found = [Release(recorded[1], Verdict.SAME)] if recorded else []
    if known:
        found += [Release(each, Verdict.SAME) for each in known.affected]
        found += [Release(known.fixed_in, Verdict.PASSES)] if known.fixed_in else []
        found += [
            Release(each.version, Verdict.DIFFERENT, each.message)
            for each in known.trades
            if not known.fixed_in
        ]
    return sorted({each.version: each for each in reversed(found)}.values(), key=_order)


def _order(release: Release) -> Version:
    try:
        return Version(release.version)
    except InvalidVersion:
        return Version("9999")


def span(dossier: Dossier) -> str:
    bisection, known, recorded = dossier.steps.bisection, dossier.fault.known, release_of(dossier.crash)
    if bisection and bisection.reproduced:
        same = [each.version for each in bisection.trials if each.verdict == Verdict.SAME] or [
            bisection.recorded
        ]
        start = (
            f"came with {bisection.introduced_in}"
            if bisection.introduced_in
            else f"goes back at least to {same[0]}"
        )
        end = f"is gone in {bisection.fixed_in}" if bisection.fixed_in else f"was last seen in {same[-1]}"
        return f"Rerunning the program on releases of {bisection.package}: the failure {start} and {end}."
    seen = f"Seen on {recorded[0]} {recorded[1]}." if recorded else "The versions are not known."
    if known and known.affected:
        trades = (f" On {each.version}, {code(each.case)} meets another failure." for each in known.trades)
        source = f"The rest is from {code(known.case)}, crashkit's test case with this signature."
        return f"{seen} {source}{''.join(trades)}"
    return f"{seen} No other release was tried."


def destination(fault: Fault) -> str:
    """For the reporter."""
    if fault.action == Action.NOTHING:
        return "No bug report was drafted."
    if fault.action == Action.UPGRADE and fault.known:
        but = " One program with this bug meets another failure there." if fault.known.trades else ""
        return f"It is known, and gone in {fault.known.fixed_in}: report it only if it stays after an upgrade.{but}"
    if fault.action == Action.COMMENT:
        return "It is known. Add what is new here as a comment, in place of a new issue."
    if fault.tracker is None:
        return "No installed plugin knows this compiler's tracker."
    return f"It goes to {fault.tracker.name}, because {fault.tracker.why}."


def command(words: Sequence[str], variables: Mapping[str, str] | None = None) -> str:
    """A line for a shell, in which every word stays one word."""
    settings = (
        f"{name}={shlex.quote(value)}"
        for name, value in (variables or {}).items()
        if _VARIABLE.fullmatch(name)
    )
    return " ".join(filter(None, [*settings, shlex.join(words)]))


def requoted(line: str) -> str:
    """A stored command may be a stranger's. What a shell would expand or chain in it becomes plain words."""
    try:
        return shlex.join(shlex.split(line))
    except ValueError:
        return shlex.quote(line)


def run_line(dossier: Dossier) -> str | None:
    crash, reduced = dossier.crash, dossier.steps.program
    program, interpreter = crash.program, crash.environment.interpreter
    arguments = reduced.arguments if reduced else program.arguments if program else None
    if not arguments or not dossier.program:
        return None
    variables = reduced.variables if reduced else program.variables if program else {}
    plain = {name: value for name, value in variables.items() if os.sep not in value}
    return command([interpreter.language if interpreter else "python", *arguments], plain)


def how_to_apply(workaround: Workaround) -> str | None:
    if workaround.install:
        return requoted(workaround.install)
    lines = (command([], {name: value}) for name, value in workaround.env.items())
    return "\n".join(f"export {each}" for each in lines if each) or None


def findings(dossier: Dossier) -> Iterator[str]:
    """What `isolate` saw."""
    for each in dossier.steps.findings[:8]:
        values = f" The worst element is {code(each.got)}, against {code(each.expected)}." if each.got else ""
        guilty = f" The guilty pass is {code(each.pass_)}." if each.pass_ else ""
        yield f"Isolated to {', '.join(map(code, each.ops[:8]))}: {code(each.message, 300)}.{values}{guilty}"
