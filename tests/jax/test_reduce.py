"""`blame` and `reduce` on the real XLA."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

import support
from support import REPRODUCERS, assert_one_clear_line, capture, cli, cli_json, line_of, python_of, wait_for


def captured(name, *options):
    program = REPRODUCERS / "jax" / name / "program.py"
    return program, capture("--no-check", *options, program)[1]


def heed_ctrl_c():
    """A shell starts its background jobs deaf to it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def run_alone(script, crash):
    command = [
        "sh",
        "-c",
        'ulimit -c 0; exec "$@"',
        "sh",
        crash["environment"]["interpreter"]["executable"],
        script,
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


@pytest.mark.parametrize(
    ("name", "guilty", "where"),
    [
        ("dot-transpose", "algsimp", "after the pipeline simplification"),
        ("complex-order", "constant_folding", "in constant_folding"),
        ("sharded-scan-x64", "spmd-partitioning", "in spmd-partitioning"),
        ("rank7-reduce", "dot-library-rewriter", "at run time"),
        ("nested-loop", None, "before any HLO pass"),
    ],
)
def test_the_pass_is_named_and_not_its_pipeline(name, guilty, where):
    captured(name)
    result = cli_json("blame", "b")
    assert result["pass"] == guilty
    assert where in result["where"]
    if guilty:
        assert Path(result["before"]).read_text().startswith("HloModule")
        assert guilty in result["pipeline"]
        assert len(result["pipeline"]) <= 3


def test_a_transformer_comes_down_to_its_one_product_across_an_interruption():
    program, crash = captured("transformer-dot-transpose")
    best = Path("b/reduced/module.mlir")
    with subprocess.Popen(
        [*support.CRASHKIT, "reduce", "b", "--ir", "-j1"],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=heed_ctrl_c,
    ) as first:
        wait_for(lambda: best.exists() and best.stat().st_size < 100_000, 300)
        first.send_signal(signal.SIGINT)
        assert "Ctrl-C" in first.communicate(timeout=300)[0]
    assert first.returncode == 130

    result = cli_json("reduce", "b", "--ir")
    assert (result["resumed"], result["size_before"], result["cut"]["pass"]) == (True, 3795, "algsimp")
    assert result["size_after"] <= 8
    assert {"dot_general", "transpose"} <= set(
        re.findall(r"stablehlo\.(\w+)", Path(result["path"]).read_text())
    )
    assert line_of(program, "lax.dot_general") in [each["line"] for each in result["user_locations"]]
    assert "ShapeUtil::Compatible" in run_alone(result["script"], crash).stderr
    for other in result["other_crashes"]:
        assert cli_json("replay", other)["verdict"] == "same"
    assert cli_json("replay", "b")["verdict"] == "same"


def test_a_crash_at_run_time_gets_a_script_with_mock_inputs():
    _, crash = captured("rank7-reduce")
    result = cli_json("reduce", "b", "--ir", "--time-limit", "2")
    assert run_alone(result["script"], crash).returncode == -signal.SIGSEGV


def test_hlo_from_a_dump_is_reduced_to_hlo():
    python = python_of("jax-0.6.2")
    source = (REPRODUCERS / "jax/dot-transpose/program.py").read_text()
    support.write("program.py", source.replace("rotation), axes)", "rotation), axes) * lax.sin(left).sum()"))
    variables = {**os.environ, "XLA_FLAGS": "--xla_dump_to=dump", "JAX_PLATFORMS": "cpu"}
    subprocess.run([python, "program.py"], env=variables, capture_output=True, check=False)
    capture("--python", python, "--dump", "dump")
    result = cli_json("reduce", "b", "--ir")
    text = Path(result["path"]).read_text()
    assert (text.startswith("HloModule"), " dot(" in text, "sine" in text) == (True, True, False)
    assert result["size_after"] <= 6 < result["size_before"]
    assert result["script"] is not None


def test_a_module_that_does_not_fail_is_refused_and_a_trace_error_has_none():
    captured("dot-transpose")
    refused = cli("reduce", "b", "--ir", "--python", python_of("jax-0.12.1"))
    assert (refused.returncode, "in 0 of 12 runs" in refused.stdout) == (1, True)
    captured("branch-on-tracer")
    assert_one_clear_line(cli("reduce", "b", "--ir"), "no IR to reduce")
    assert cli("blame", "b").returncode == 1
