"""What `isolate` does before any compiler runs."""

import json
from pathlib import Path

import pytest

import crashkit
from crashkit.diagnostics.isolation import stored
from support import assert_one_clear_line, cli, cli_json, write


def bundle(**fields):
    record = {
        "schema_version": 1,
        "frontend": "jax",
        "kind": "miscompile",
        "message": "Wrong result",
        **fields,
    }
    write("b/crash.json", json.dumps(record))


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--runner", "stepwise"], "unknown runner"),
        (["--reference", "without=a,b"], "unknown reference"),
        (["--reference", "default"], "both default"),
        (["--input-limit", "lots"], "lots"),
    ],
)
def test_a_wrong_choice_is_refused_before_the_program_runs(options, word):
    program = write("program.py", "open('ran', 'w')")
    assert_one_clear_line(cli("isolate", *options, program), word)
    assert not Path("ran").exists()


def test_a_program_that_computes_nothing_is_not_called_healthy():
    program = write("program.py", "print('hello'); raise ValueError('no data')")
    result = cli("isolate", program)
    assert result.returncode == 1
    assert result.stdout.startswith("nothing compared")
    assert "ValueError: no data" in result.stdout
    assert not Path("crashes").exists()


def test_a_bundle_that_cannot_be_isolated_says_why():
    bundle(frontend="catalyst")
    assert_one_clear_line(cli("isolate", "b"), "catalyst", "reduce --source")
    bundle()
    assert_one_clear_line(cli("isolate", "b"), "neither recorded inputs nor a program")


def test_a_strangers_program_is_not_run():
    bundle(kind="program-error", program={"root": "/", "files": ["p.py"], "arguments": ["p.py"]})
    write("b/sources/p.py", "")
    assert_one_clear_line(cli("isolate", "b"), "--trust")


def test_a_stored_finding_cannot_lead_out_of_the_bundle():
    bundle()
    write("b/isolated/1/module.mlir", "")
    findings = [{"ops": [], "message": "", "path": path} for path in ("../../secret", "1/module.mlir")]
    write("secret", "")
    write("b/isolated/isolation.json", json.dumps({"findings": findings}))
    assert [each.path for each in stored(crashkit.load("b")).findings] == ["b/isolated/1/module.mlir"]
    write("b/isolated/isolation.json", "{")
    assert stored(crashkit.load("b")) is None


def test_wrong_results_group_by_their_operations_and_not_by_their_amounts():
    for name, ops, amounts in (("a", "pad", "1 of 4"), ("b", "pad", "70 of 90"), ("c", "gather", "1 of 4")):
        write(
            f"{name}.log", f"MiscompileError: Wrong result from stablehlo.{ops}\n{amounts} elements differ\n"
        )
    groups = cli_json("group", "a.log", "b.log", "c.log")["groups"]
    assert [(each["kind"], each["members"]) for each in groups] == [
        ("miscompile", ["a.log", "b.log"]),
        ("miscompile", ["c.log"]),
    ]
