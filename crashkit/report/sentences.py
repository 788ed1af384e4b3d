"""What the issue and the page both say. Backticks mark code; each renderer makes the rest safe for itself."""

from __future__ import annotations

import re
from collections.abc import Iterator

from crashkit import plugins
from crashkit.crash import Crash, Kind, Phase, Verdict
from crashkit.report.dossier import Dossier, place
from crashkit.report.fault import Action, Fault, Party
from crashkit.report.listings import clipped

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
DOING = {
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


def code(text: object, length: int = 160) -> str:
    return "`" + clipped(" ".join(str(text).replace("`", "'").split()), length) + "`"


def sentence(text: str) -> str:
    """With a full stop, and a capital unless it begins with a name."""
    text = clipped(text.strip(), 600)
    is_word = re.match(r"[a-z]+[ ,]", text) is not None
    return (text[:1].upper() if is_word else text[:1]) + text[1:] + ("" if text.endswith((".", "…")) else ".")


def count(number: int | None, noun: str) -> str:
    return f"{number or 0:,} {noun}{'s' * (number != 1)}"


def summary(dossier: Dossier) -> Iterator[str]:
    crash, steps = dossier.crash, dossier.steps
    unit = code(crash.unit, 100) if crash.unit else "the program"
    subject = f"{DOING[crash.phase]} {unit}" if crash.phase else "The program"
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


def destination(fault: Fault) -> str:
    """For the reporter."""
    if fault.action == Action.NOTHING:
        return "No bug report was drafted."
    known = fault.known
    if fault.action == Action.UPGRADE:
        but = " One program with this bug meets another failure there." if known and known.trades else ""
        gone = f"It is {'known, and ' * bool(known)}gone in {clipped(str(fault.fixed_in), 40)}"
        return f"{gone}: report it only if it stays after an upgrade.{but}"
    if fault.action == Action.COMMENT:
        traded = ", and an upgrade trades it for another failure" if known and known.fixed_in else ""
        return f"It is known{traded}. Add what is new here as a comment, in place of a new issue."
    if fault.tracker is None:
        return "No installed plugin knows this compiler's tracker."
    return f"It goes to {fault.tracker.name}, because {fault.tracker.why}."


def findings(dossier: Dossier) -> Iterator[str]:
    """What `isolate` saw."""
    for each in dossier.steps.findings[:8]:
        where = f" at {code(place(each.user_location))}" if each.user_location else ""
        values = (
            f": one element is {code(each.got)} where {code(each.expected)} is expected" if each.got else ""
        )
        yield f"Isolated to {', '.join(map(code, each.ops[:8]))}{where}{values}."
