"""Dumps and logs that the real XLA leaves."""

import os
import subprocess

import pytest

from support import REPRODUCERS, capture, cli, cli_json, python_of, write


def run_with_dump(program, python, flags=""):
    environment = {**os.environ, "XLA_FLAGS": f"--xla_dump_to=dump {flags}"}
    with open("run.log", "wb") as log:
        command = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh", python, program]
        subprocess.run(command, env=environment, stderr=log, timeout=300, check=False)


@pytest.mark.parametrize(
    ("case", "release", "kind", "unit"),
    [
        ("dot-transpose", "jax-0.6.2", "verifier", "jit_rotated_product"),
        ("complex-iota-abs", "jax-0.10.2", "assertion", "jit_weigh"),
        ("sharded-scan-x64", "jax-0.4.30", "verifier", "jit_residual"),
        ("sharded-fft", "jax-0.4.30", "internal-error", "jit_self_filter"),
    ],
)
def test_a_dump_a_log_and_a_live_capture_are_one_bug(case, release, kind, unit):
    program, python = REPRODUCERS / "jax" / case / "program.py", python_of(release)
    run_with_dump(program, python)
    _, record = capture("--python", python, "--dump", "dump")
    assert (record["kind"], record["unit"], record["ir_verdict"]) == (kind, unit, "same")
    assert cli_json("replay", "b")["verdict"] == "same"
    capture("--no-check", "--python", python, program, bundle="live")
    assert [each["members"] for each in cli_json("group", "b", "run.log", "live")["groups"]] == [
        ["b", "run.log", "live"]
    ]


@pytest.mark.parametrize(
    ("flags", "is_invented"), [("", True), ("--xla_dump_hlo_as_text --xla_dump_hlo_as_proto", False)]
)
def test_elided_constants_are_reported_unless_the_dump_has_them_as_a_proto(flags, is_invented):
    source = (REPRODUCERS / "jax/dot-transpose/program.py").read_text()
    scaled = source.replace("rotation), axes)", "rotation), axes), np.arange(99.0) * left.sum()")
    python = python_of("jax-0.6.2")
    run_with_dump(write("program.py", scaled), python, flags)
    result, record = capture("--python", python, "--dump", "dump")
    assert (record["kind"], "invented" in result.stdout) == ("verifier", is_invented)


def test_a_crash_before_hlo_leaves_only_innocent_modules():
    source = (REPRODUCERS / "jax/nested-loop/program.py").read_text()
    python = python_of("jax-0.6.2")
    run_with_dump(write("program.py", f"import jax\njax.jit(lambda x: x)(1.0)\n{source}"), python)
    result = cli("capture", "--python", python, "--dump", "dump")
    assert result.returncode == 1
    assert "not in this dump" in result.stderr
