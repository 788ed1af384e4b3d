"""Turns what a run showed into a workaround, or into the reason why the change is none."""

from __future__ import annotations

from crashkit.abilities.remedies import Change
from crashkit.analysis.workarounds.records import Attempt, Outcome, Workaround
from crashkit.analysis.workarounds.trials import Run, Trials
from crashkit.crash import Failure, Kind, Verdict
from crashkit.lab import Trial

_MESSAGE_LENGTH = 200


def of_program(name: str, change: Change, run: Run, trials: Trials) -> Workaround | Attempt:
    verdict, failure = run.judgement.verdict, run.judgement.failure
    is_at_limit = failure is not None and failure.kind == Kind.TIMEOUT
    if run.state.agrees is False:
        return _attempt(name, change, "wrong-results", str(run.state.comparison))
    if verdict == Verdict.PASSES and run.stop is None:
        ran = f"The program ran to its end in {run.seconds:.0f} s"
    elif run.is_past and (verdict == Verdict.PASSES or (is_at_limit and not trials.is_stuck(run))):
        ran = f"The program got past the failure, and was stopped after {run.seconds:.0f} s"
    elif run.is_past and run.was_refused and failure is not None:
        ran = f"The program got past the failure, and as far as a copy may go ({_said(failure)})"
    elif verdict == Verdict.SAME:
        return _attempt(name, change, "same", "the program fails the same way")
    elif failure is None or is_at_limit:
        where = "in one compilation" if run.is_past else "before it was seen to get past the failure"
        return _attempt(
            name, change, "unsettled", f"the program was stopped after {run.seconds:.0f} s, {where}"
        )
    elif verdict == Verdict.INVALID:
        return _attempt(name, change, "unsettled", str(run.judgement.reason))
    else:
        return _attempt(
            name, change, "different", f"the program fails in another way: {_said(failure)}", failure
        )
    agrees, comparison = _comparison(run, trials)
    times = f", {trials.repeats} times in a row" if trials.repeats > 1 else ""
    return Workaround(
        summary=change.summary,
        verified=True,
        kind="source" if change.files else "variables",
        name=name,
        ran="to-end" if run.stop is None and failure is None else "stopped",
        compared=agrees,
        evidence=f"{ran}{times}; {comparison if agrees else f'nothing was compared: {comparison}'}.",
        cost=change.cost,
    )


def of_module(name: str, change: Change, trial: Trial, why_no_program: str | None) -> Workaround | Attempt:
    if trial.verdict == Verdict.PASSES:
        return Workaround(
            summary=change.summary,
            verified=False,
            kind="source" if change.files else "variables",
            name=name,
            ran="module",
            evidence=f"The module alone no longer fails. The program was not run: {why_no_program}.",
            cost=change.cost,
        )
    if trial.verdict == Verdict.SAME:
        return _attempt(name, change, "same", "the module fails the same way")
    if trial.verdict == Verdict.DIFFERENT and trial.failure:
        why = f"the module fails in another way: {_said(trial.failure)}"
        return _attempt(name, change, "different", why, trial.failure)
    return _attempt(name, change, "unsettled", "the module reaches the time limit")


def _comparison(run: Run, trials: Trials) -> tuple[bool, str]:
    state, kind = run.state, trials.oracle.bundle.crash.kind
    if kind == Kind.MISCOMPILE:
        return True, "the check that found the wrong result finds none"
    if state.comparison is not None:
        return bool(state.agrees), state.comparison
    if kind == Kind.PROGRAM_ERROR:
        return False, "the program's own assertion is the only check"
    if state.running_since is not None:
        return False, "its first call had not returned, and a longer --timeout waits for that"
    return (
        False,
        "the computation was not called where a reference could follow"
        if state.ended
        else "there is no reference",
    )


def _attempt(
    name: str, change: Change, outcome: Outcome, why: str, failure: Failure | None = None
) -> Attempt:
    return Attempt(summary=change.summary, name=name, outcome=outcome, why=why, failure=failure)


def _said(failure: Failure) -> str:
    line = failure.message.strip().partition("\n")[0]
    return line if len(line) <= _MESSAGE_LENGTH else f"{line[: _MESSAGE_LENGTH - 3]}..."
