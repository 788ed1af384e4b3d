"""The steps of an investigation share one clock, and none can end it by failing."""

import time
from types import SimpleNamespace

import pytest

from crashkit import CrashkitError, UntrustedBundleError
from crashkit.analysis.workbench import NoModuleError
from crashkit.investigation import steps
from crashkit.investigation.clock import Clock
from crashkit.investigation.steps import Step, run_steps
from crashkit.run.environments import silent


def step(run, **fields):
    return Step(command="step", run=lambda seconds, progress: run(seconds), **{"weight": 1, **fields})


def raising(error):
    def run(seconds):
        raise error

    return run


def ending(how):
    return SimpleNamespace(ended=how)


def states(*given, seconds=1000):
    run_steps(given, Clock.allowing(seconds), silent)
    return [each.record.state for each in given]


@pytest.mark.parametrize(
    ("error", "state", "reason"),
    [
        (CrashkitError("no compiler here."), "failed", "no compiler here."),
        (KeyError("bug"), "failed", "KeyError: 'bug'"),
        (NoModuleError("no module"), "skipped", "no module"),
        (UntrustedBundleError("it is a stranger's."), "skipped", "--trust"),
    ],
)
def test_the_next_step_runs_after_one_that_raises(error, state, reason):
    broken, healthy = step(raising(error)), step(lambda _: "found")
    assert states(broken, healthy) == [state, "done"]
    assert reason in broken.record.reason
    assert healthy.result == "found"


def test_what_is_finished_or_does_not_apply_is_not_run():
    never = raising(AssertionError())
    assert states(step(never, result=ending("finished")), step(never, skipped_because="why")) == [
        "reused",
        "skipped",
    ]


def test_what_was_left_unfinished_is_resumed():
    resumed = step(lambda _: ending("finished"), result=ending("time-limit"))
    assert states(resumed) == ["done"]


def test_time_is_shared_by_weight_and_what_is_left_is_handed_on():
    given = []
    states(step(given.append), step(given.append, weight=3))
    assert given == pytest.approx([200, 800], rel=0.05)


def test_a_step_that_ran_out_of_its_share_gets_the_time_that_others_left():
    endings = iter(["time-limit", "finished"])
    assert states(step(lambda _: ending(next(endings))), step(lambda _: "found")) == ["done", "done"]


def test_a_step_that_ignores_the_limit_is_stopped(monkeypatch):
    monkeypatch.setattr(steps, "LEAST_SECONDS", 0.05)
    hanging = step(lambda _: time.sleep(3600))
    assert run_steps([hanging], Clock.allowing(0.5), silent)
    assert (hanging.record.state, hanging.record.reason) == ("unfinished", "stopped at the time limit")


def test_nothing_is_begun_without_time():
    assert states(step(raising(AssertionError())), seconds=0) == ["unfinished"]


@pytest.mark.parametrize("run", [raising(KeyboardInterrupt()), lambda _: ending("interrupted")])
def test_ctrl_c_ends_the_remaining_steps(run):
    first, second = step(run), step(raising(AssertionError()))
    assert not run_steps([first, second], Clock.allowing(1000), silent)
    assert [each.record.state for each in (first, second)] == ["unfinished", "unfinished"]
