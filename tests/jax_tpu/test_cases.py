"""Failures of the real TPU compiler, on a machine without a TPU."""

from pathlib import Path

import pytest

import crashkit
from accelerators import CASES, NO_METADATA_QUERY, as_if_on_hardware, bundle_of
from crashkit.existing import capture_dump
from crashkit.matrix.case import load_case
from crashkit.matrix.cells import Cell
from crashkit.matrix.runner import Runner
from support import cli, line_of, python_of

TPU = "jax-0.10.2-tpu"
KERNEL, OVERFLOW = "tpu-kernel-reshape", "tpu-hbm-overflow"


def line(case, text):
    return line_of(CASES / case / "program.py", text)


def test_a_kernel_is_captured_with_its_line_target_dump_and_logs_and_replays(runs):
    bundle = bundle_of(KERNEL, TPU)
    crash, target = bundle.crash, bundle.crash.environment.target
    assert (crash.kind, crash.phase, crash.pass_) == ("unsupported", "compile", "infer-vector-layout")
    assert "unsupported shape cast" in crash.message
    assert (crash.user_location.line, crash.user_location.function) == (line(KERNEL, ".reshape("), "flatten")
    assert (target.name, target.topology, target.device) == ("tpu:v5e", "2x2", "TPU v5 lite")
    assert (target.packages, target.compile_only) == ({"libtpu": "0.0.42.1"}, True)
    for name in ("tpu_comp_env.txt", "flagfile", "target_arguments.txt", "hlo_module_config.txt"):
        assert any(bundle.path.glob(f"dump/*.{name}"))
    assert any(bundle.path.glob("dump/mosaic/*-failed.txt"))
    assert "tpu_driver.INFO.log" in crash.logs
    assert "Mosaic failed" in (bundle.path / "tpu_driver.INFO.log").read_text()

    runs.clear()
    result = crashkit.replay(bundle)
    assert (result.verdict, result.replayed, result.target) == ("same", "ir", "tpu:v5e")
    assert runs == ["driver.py"]


def test_a_kernel_reduces_to_its_call_on_parallel_workers(runs):
    result = crashkit.reduce_ir(bundle_of(KERNEL, TPU), jobs=2)
    assert result.size_after <= 5
    assert "(tensor<6x35xf32>) -> tensor<1x210xf32>" in Path(result.path).read_text()
    assert result.script is not None
    assert runs.count("forkserver.py") == 2


def test_blame_names_the_pass_of_mosaic_and_keeps_the_kernel_before_it():
    result = crashkit.blame(bundle_of(KERNEL, TPU))
    assert result.pass_ == "infer-vector-layout"
    assert "tpu.reshape" in Path(result.before).read_text()


def test_the_dump_alone_gives_the_same_bug():
    original = bundle_of(KERNEL, TPU)
    crash = capture_dump(original.path / "dump", python=python_of(TPU)).bundle.crash
    assert (crash.signature, crash.ir_verdict) == (original.crash.signature, "same")
    assert crash.user_location == original.crash.user_location
    assert (crash.environment.target.name, crash.environment.target.topology) == ("tpu:v5e", "2x2")


def test_an_overflow_lists_the_largest_buffers_and_replays():
    bundle = bundle_of(OVERFLOW, TPU)
    assert (bundle.crash.kind, bundle.crash.phase) == ("out-of-memory", "compile")
    shown = cli("show", bundle.path, env=NO_METADATA_QUERY).stdout
    assert "Ran out of memory on HBM" in shown
    for made_by, source in (("dot_general", "points @"), ("mul", "sum(0) *")):
        assert (
            f"53.7 GiB for f32[120000,120000], from {made_by} at program.py:{line(OVERFLOW, source)}" in shown
        )
    assert crashkit.replay(as_if_on_hardware(bundle)).verdict == "same"


@pytest.mark.parametrize("target", ["cpu", "tpu:v5p"])
def test_the_overflow_is_not_on_every_back_end(target):
    result = crashkit.replay(bundle_of(OVERFLOW, TPU), target=target)
    assert (result.verdict, result.target) == ("passes", target), result.reason
    assert "not run" in result.caveat


def test_what_cannot_be_tried_here_is_said_and_runs_nothing(runs):
    bundle = bundle_of(KERNEL, TPU)
    runs.clear()
    elsewhere = crashkit.replay(bundle, target="cpu")
    assert (elsewhere.verdict, "a Mosaic kernel" in elsewhere.reason) == ("invalid", True)
    with pytest.raises(crashkit.CrashkitError, match=r"has no TPU compiler. Install 'jax\[tpu\]==0.10.2'"):
        crashkit.replay(bundle, python=python_of("jax-0.10.2"))
    running = crashkit.replay(as_if_on_hardware(bundle, phase="run"))
    assert (running.verdict, "running it takes the TPU" in running.reason) == ("invalid", True)
    assert runs == []


def test_a_cell_of_the_matrix_has_the_variables(runs):
    result = Runner().run(Cell(load_case(CASES / OVERFLOW / "case.toml"), TPU))
    assert (result.state, runs) == ("as-expected", ["program.py"])
