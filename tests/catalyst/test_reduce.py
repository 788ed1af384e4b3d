"""`blame` and `reduce` on the real Catalyst."""

import shlex
import subprocess
from pathlib import Path

import pytest

from support import REPRODUCERS, capture, cli_json, python_of


def captured(name):
    crash = capture("--no-check", REPRODUCERS / "catalyst" / name / "program.py")[1]
    return Path(crash["environment"]["interpreter"]["executable"])


def run(*command, cwd="."):
    quiet = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh", *command]
    return subprocess.run(quiet, cwd=cwd, capture_output=True, text=True, timeout=300, check=False)


@pytest.mark.parametrize(
    ("name", "guilty", "crashing", "needle"),
    [
        ("jacobian-of-vmap", "lower-gradients", "buffer-hoisting", "does not dominate"),
        ("to-ppr-controlled-gate", "to-ppr", "apply-transform-sequence", "# of replacement values"),
        ("enzyme-constant-argument", "EnzymeNewPM", None, "DUP_NONEED"),
    ],
)
def test_the_guilty_pass_fails_alone_on_the_ir_before_it(name, guilty, crashing, needle):
    python = captured(name)
    result = cli_json("blame", "b")
    assert (result["pass"], result["crashing_pass"]) == (guilty, crashing)
    program, *options = shlex.split(result["command"])
    assert needle in run(python.with_name(program), *options, cwd="b/blame").stderr


def test_the_hybrid_model_stays_on_its_bug_whatever_the_jobs():
    python = captured("hybrid-model-adjoint")
    result = cli_json("reduce", "b", "--ir", "--jobs=1")
    text = Path(result["path"]).read_text()
    assert (result["size_before"], result["cut"]["pass"]) == (410, "convert-gradient-to-llvm")
    assert result["size_after"] <= 20
    assert [text.count(each) for each in ("gradient.grad", "quantum.expval", "quantum.dealloc")] == [1, 2, 1]
    assert "invalid qfunc symbol" in run(python, result["script"]).stderr
    assert (
        run(python_of("catalyst-0.15.0").with_name("catalyst"), result["path"], "-o", "out.ll").returncode
        == 0
    )
    assert Path(cli_json("reduce", "b", "--ir", "--jobs=3", "-o", "again")["path"]).read_text() == text
    assert {cli_json("replay", each)["verdict"] for each in result["other_crashes"]} == {"same"}


def test_a_module_that_is_invalid_from_the_start_is_reduced_too():
    captured("value-and-grad-argnums")
    result = cli_json("reduce", "b", "--ir")
    assert result["size_after"] < result["size_before"]
    assert "gradient.value_and_grad" in Path(result["path"]).read_text()
    assert result["cut"]["pass"] is None


def test_a_module_that_gets_loaded_resumes_only_from_its_own_checkpoint():
    captured("link-pivoted-qr")
    first = cli_json("reduce", "b", "--ir", "--time-limit=0.1")
    assert (first["ended"], first["resumed"], bool(first["script"])) == ("time-limit", False, True)
    assert cli_json("reduce", "b", "--ir", "--time-limit=0.1")["resumed"]
    with Path("b/reduced/located.mlir").open("a") as checkpoint:
        checkpoint.write("// changed elsewhere\n")
    assert not cli_json("reduce", "b", "--ir", "--time-limit=0.1")["resumed"]
