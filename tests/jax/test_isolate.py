"""`isolate` on the real XLA. The oldest release compiles fastest, so it serves wherever it has the bug."""

import json
import subprocess
from pathlib import Path

import crashkit
from crashkit.bundle import to_json
from crashkit.diagnostics.isolation import stored
from crashkit.evidence.session import ProbeSession
from crashkit.run.plan import RunPlan
from crashkit.run.supervisor import environment_of
from support import REPRODUCERS, capture, cli, cli_json, line_of, python_of, record, write

PROGRAMS = Path(__file__).parent / "isolation"
WRONG = PROGRAMS / "wrong.py"
SLICES = ["stablehlo.dynamic_slice"] * 2


def isolate(release, *args):
    return cli_json("isolate", "--python", python_of(f"jax-{release}"), "-o", "b", *args)


def by_line(result):
    return {each["user_location"]["line"]: each for each in result["findings"]}


def test_a_program_that_exits_0_gives_a_bundle_that_the_other_commands_take():
    source = (REPRODUCERS / "jax/nested-dynamic-slice/program.py").read_text().partition("assert (")[0]
    program = write("my wörk/window.py", source)
    printed = cli("isolate", "--python", python_of("jax-0.4.30"), "-o", "b", program)
    assert (printed.returncode, printed.stdout.splitlines()[0]) == (0, "wrong result from 2 x dynamic_slice")
    assert "at [0], default gives 11 and stepwise 5" in printed.stdout
    result = json.loads(to_json(stored(crashkit.load("b"))))
    (finding,) = result["findings"]
    assert (result["status"], finding["ops"], finding["pass"]) == (0, SLICES, "algsimp")
    assert (finding["differing"], finding["elements"], finding["max_abs_error"]) == (3, 3, 6)
    place = finding["user_location"]
    assert (place["file"], place["line"]) == (str(program.resolve()), line_of(program, "return lax"))
    assert Path(finding["path"]).read_text().count("stablehlo.") == 2
    assert Path(finding["script"]).with_name("inputs.npz").is_file()
    assert (record()["kind"], record()["pass"], record()["ir_verdict"]) == ("miscompile", "algsimp", "same")

    Path("b").rename("moved")
    assert stored(crashkit.load("moved")).findings[0].path == "moved/isolated/1/module.mlir"
    fixed = cli_json("replay", "moved", "--python", python_of("jax-0.12.1"))
    assert (fixed["verdict"], fixed["replayed"]) == ("passes", "ir")
    assert cli("add", "moved", "slices", "--corpus", "corpus").returncode == 0
    assert 'CRASHKIT_COMPARE = "default,stepwise"' in Path("corpus/jax/slices/case.toml").read_text()
    reduced = cli_json("reduce", "moved", "--ir", "-j", "1", "--time-limit", "1")
    assert Path(reduced["path"]).read_text().count("stablehlo.dynamic_slice") == 2
    assert reduced["script"]
    Path("moved/ir/inputs.npz").unlink()
    assert cli_json("replay", "moved", "--python", python_of("jax-0.4.30"))["verdict"] == "same"


def test_bugs_buried_in_hundreds_of_operations_are_told_apart():
    result = isolate("0.10.2", WRONG, "buried")
    assert min(each["operations"] for each in result["computations"]) > 300
    assert {line: (each["ops"], each["pass"]) for line, each in by_line(result).items()} == {
        line_of(WRONG, "# sliced"): (SLICES, "algsimp"),
        line_of(WRONG, "# pooled"): (["stablehlo.reduce_window"], "dot-library-rewriter"),
    }
    assert (
        by_line(result)[line_of(WRONG, "# pooled")]["not_finite"] >= 2000
    )  # XLA leaves half of the result unwritten.
    (other,) = record()["other_failures"]
    assert other["signature"] != record()["signature"]


def test_a_rerun_fails_of_a_wrong_result_in_a_late_call():
    watching = {"CRASHKIT_COMPARE": "default,stepwise"}
    ran, crash = capture("--no-check", "--python", python_of("jax-0.4.30"), WRONG, "late_call", env=watching)
    assert (ran.returncode, crash["kind"], crash["operation"]) == (0, "miscompile", SLICES[0])
    assert crash["user_location"]["line"] == line_of(WRONG, "# late")


def test_healthy_programs_give_no_finding_and_no_bundle():
    result = isolate("0.4.30", "--input-limit", "8M", PROGRAMS / "healthy.py")
    assert (result["findings"], result["bundle"], result["status"], result["notes"]) == ([], None, 0, [])
    assert not Path("b").exists()
    done = {each["unit"]: each for each in result["computations"]}
    assert len(done) > 20
    assert "past the limit" in done.pop("jit_large_input")["notes"][0]
    assert all(each["compared"] for each in done.values())
    assert {unit for unit in done if done[unit]["notes"]} == {"jit_long_loop_and_branches", "jit_callbacks"}
    assert (done["jit_step"]["calls"], done["jit_step"]["compared"]) == (100, 38)


def test_the_search_lets_rounding_through_and_finds_faults_wherever_they_are():
    command = (str(python_of("jax-0.4.30")), str(PROGRAMS / "faulty_runner.py"))
    plan = ProbeSession(Path("journal")).instrument(RunPlan(command=command))
    printed = subprocess.check_output(plan.command, env=environment_of(plan.variables))
    found = json.loads(printed)
    assert found["by rounding"] == []
    for name in ("slightly", "bfloat16"):
        assert [set(each) - {"broadcast_in_dim", "multiply"} for each in found[name]] == [{"exponential"}]
    assert (found["loop"], found["nan"]) == ([["while"]], [["log"]])
    assert found["branch_in_a_loop"] == found["hidden"] == [["dynamic_slice"] * 2]
    assert [set(each) - {"broadcast_in_dim"} for each in found["cropped"]] == [{"pad", "reduce_window"}]


def test_a_crash_leads_to_the_instruction_that_crashes_alone():
    program = REPRODUCERS / "jax/int4-matmul/program.py"
    result = isolate("0.4.30", program)
    (finding,) = result["findings"]
    assert (result["notes"], record()["kind"]) == ([], "unsupported")
    assert finding["user_location"]["line"] == line_of(program, "matmul(")
    assert (finding["ops"], finding["max_abs_error"]) == (["stablehlo.dot_general"], None)
    assert Path(finding["path"]).is_file()
