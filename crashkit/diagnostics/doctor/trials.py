"""Runs a doctor's trial in a supervised process of its own, and says how it ended."""

from __future__ import annotations

import tempfile
from pathlib import Path

from crashkit import plugins
from crashkit.abilities.doctor import Attempt, Trial
from crashkit.crash import Environment, Kind, Limits
from crashkit.errors import CrashkitError
from crashkit.logs.reader import read_failures
from crashkit.run import supervisor
from crashkit.run.plan import Outcome, RunPlan, signal_name

SECONDS = 60.0
MEMORY = 8 << 30

_KEPT_BYTES = 64 << 10
_MESSAGE_LENGTH = 400


def guarding_variables(platform: str | None = None) -> dict[str, str]:
    """What every frontend wants set in a process that crashkit starts of its own accord."""
    environment = Environment(devices=platform)
    return {
        name: value
        for each in plugins.frontends()
        for name, value in each.rerun_variables(environment).items()
    }


def run(trial: Trial, scratch: Path, limits: Limits) -> Attempt:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    answers = folder / "answers"
    answers.touch()
    own = {"CRASHKIT_ANSWERS": str(answers), "TMPDIR": str(folder)}
    plan = RunPlan(
        command=trial.command,
        variables={**trial.rewritten, **trial.variables, **own, **guarding_variables(trial.platform)},
        limits=Limits(seconds=limits.seconds or SECONDS * trial.patience, memory=limits.memory or MEMORY),
    )
    start = f"starting {Path(trial.command[0]).name}"
    try:
        outcome = supervisor.run_detached(plan, folder)
    except CrashkitError as error:
        return Attempt(facts={}, output="", step=start, failure=str(error))
    facts = dict(line.partition("\t")[::2] for line in _end_of(answers).splitlines())
    step, output = facts.pop("step", start), _end_of(outcome.logs[0])
    if facts.pop("done", None) is not None:
        if outcome.status == 0:
            return Attempt(facts=facts, output=output, step=step)
        step = "exiting"
    failure = f"{step} {_ending(outcome, plan.limits, facts.get('error'), output)}"
    return Attempt(
        facts=facts, output=output, step=step, failure=failure, hit_a_limit=outcome.limit is not None
    )


def _ending(outcome: Outcome, limits: Limits, error: str | None, output: str) -> str:
    if outcome.limit == Kind.TIMEOUT:
        return f"does not end within {limits.seconds:g} s"
    if outcome.limit == Kind.OUT_OF_MEMORY:
        return f"takes more than {(limits.memory or 0) >> 20} MiB of memory"
    if error:
        return f"raises {_cut(error)}"
    known = [
        each.message for each in read_failures([output], plugins.log_rules()) if each.kind != Kind.SIGNAL
    ]
    if outcome.signal:
        return f"dies of {signal_name(outcome.signal)}" + (f": {_cut(known[0])}" if known else "")
    said = known[:1] or output.strip().splitlines()[-1:]
    return f"exits with status {outcome.status}" + (f": {_cut(said[0])}" if said else "")


def _cut(message: str) -> str:
    """Between words, so that a secret is either whole, and can be recognised, or gone."""
    message = " ".join(message.split())
    return (
        message if len(message) <= _MESSAGE_LENGTH else message[:_MESSAGE_LENGTH].rpartition(" ")[0] + " ..."
    )


def _end_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _KEPT_BYTES))
        return file.read(_KEPT_BYTES).decode(errors="replace")
