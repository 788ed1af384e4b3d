"""Warm workers, on the toy compiler: a fork is judged as a fresh process is."""

import dataclasses
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import psutil
import pytest

from crashkit import Bundle, Crash, Kind, ModuleReplay, RunPlan, Verdict
from crashkit.analysis.oracle import Oracle
from crashkit.analysis.results import ResultFolder
from crashkit.analysis.workbench import Workbench
from crashkit.crash import Limits
from crashkit.errors import CrashkitError
from crashkit.lab import Experiment
from crashkit.run.environments import silent
from support import write

SCRIPT = """
    import sys
    import toyc

    print("warm" if "wave" in sys.modules else "cold", flush=True)
    toyc.compile(open(sys.argv[1]).read())
"""


@pytest.fixture
def bench(tmp_path):
    crash = Crash(kind=Kind.TIMEOUT, message="It hung")
    limits = Limits(seconds=3, memory=1 << 30)
    workbench = Workbench(
        Oracle(bundle=Bundle(tmp_path, crash), interpreter=sys.executable, limits=limits), tmp_path, silent
    )
    yield workbench
    workbench.close()
    assert not psutil.Process().children(recursive=True)


@pytest.fixture
def plan(toy_site):
    script = str(write("compile.py", SCRIPT).absolute())
    return lambda request: ModuleReplay(
        plan=RunPlan(
            command=(sys.executable, script, str(request.module)), variables={"PYTHONPATH": str(toy_site)}
        )
    )


def test_forks_fail_as_fresh_processes_do_and_leave_nothing_to_the_next(bench, plan):
    experiment = Experiment(plan, preload=("wave",))
    for text in ("assert x > 0", "fine", "segfault", "reject no", "fine"):
        module = bench.write("module", text)
        warm, cold = bench.run(experiment, module), bench.run(experiment, module, fresh=True)
        assert (warm.output()[:4], cold.output()[:4]) == ("warm", "cold")
        assert warm.verdict == cold.verdict == (Verdict.PASSES if text == "fine" else Verdict.DIFFERENT)
        assert (warm.failure and warm.failure.signature) == (cold.failure and cold.failure.signature)


def test_a_hang_is_ended_at_the_limit_and_sooner_once_it_is_past_the_failure(bench, plan):
    module = bench.write("module", "hang")
    assert bench.run(Experiment(plan), module).is_same
    assert bench.run(Experiment(plan, is_past=lambda log: "cold" in log), module).verdict == Verdict.PASSES


def test_a_worker_outlives_the_thread_that_asked_for_it(bench, plan):
    module = bench.write("module", "fine")
    with ThreadPoolExecutor(1) as executor:
        executor.submit(bench.run, Experiment(plan), module).result()
    assert bench.run(Experiment(plan), module).verdict == Verdict.PASSES


def test_a_run_ends_at_last_words_that_tell_the_failure(bench, plan):
    module = bench.write("module", "assert x > 0")
    failure = bench.run(Experiment(plan), module).failure
    crash = Crash(**msgspec.structs.asdict(failure))
    bench.oracle = dataclasses.replace(bench.oracle, bundle=Bundle(bench.folder, crash))
    experiment = Experiment(plan, last_words=r"^toyc: .*Assertion")
    early = bench.run(experiment, module)
    assert (early.verdict, bool(failure.frames), early.failure.frames) == (Verdict.SAME, True, ())
    assert bench.run(experiment, bench.write("module", "assert other")).verdict == Verdict.DIFFERENT


def test_results_do_not_follow_a_link_out_of_a_bundle(tmp_path):
    bundle, outside = Bundle(tmp_path / "b", Crash(kind=Kind.SIGNAL, message="")), write("outside", "mine")
    folder = ResultFolder.of(bundle, "reduced", None)
    (folder.path / "module.mlir").symlink_to(outside.absolute())
    assert folder.read("module.mlir") is None
    folder.write("module.mlir", "new")
    assert (outside.read_text(), folder.read("module.mlir")) == ("mine", "new")
    (bundle.path / "blame").symlink_to(tmp_path)
    with pytest.raises(CrashkitError, match="is a link"):
        ResultFolder.of(bundle, "blame", None)
