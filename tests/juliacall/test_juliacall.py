"""Real aborts and segfaults of Julia inside Python, under the real juliacall."""

import shutil
from pathlib import Path

import pytest

import offline_juliacall
from julia_programs import BACK_END_BUG, DOUBLES, TRACKED_ARGUMENT, TRACKED_CAUSE
from support import REPRODUCERS, capture, cli, cli_json, failing_module, julia_of, line_of, write

BOXED = REPRODUCERS / "julia" / "illegal-inttoptr-boxed-argument" / "program.jl"
GHOST = REPRODUCERS / "julia" / "llvmcall-ghost-argument" / "program.jl"
HOST = 'from juliacall import Main\n\ndef launch():\n    Main.include("program.jl")\n\nlaunch()\n'


@pytest.fixture(scope="session")
def variables():
    return offline_juliacall.variables(julia_of("julia-1.10.4"))


@pytest.fixture(autouse=True)
def _active(_own_folder, variables, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(offline_juliacall.python().parent.parent))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def test_a_healthy_program_leaves_no_bundle():
    program = write("healthy.jl", 'println(ARGS, PROGRAM_FILE, " ", readline())')
    result = cli("capture", "--via", "juliacall", program, "-x", "y", input="typed\n")
    assert (result.returncode, result.stdout) == (0, '["-x", "y"]healthy.jl typed\n'), result.stderr
    assert not Path("crashes").exists()


def test_a_silent_segfault_has_both_stacks():
    shutil.copy(GHOST, ".")
    result, crash = capture(write("host.py", HOST))
    assert (result.returncode, crash["frontend"], crash["kind"], crash["phase"]) == (
        139,
        "julia",
        "signal",
        "compile",
    )
    assert (crash["unit"], crash["compiler_location"]["function"]) == ("echo(::Marker)", "llvm_type_rewrite")
    assert any(frame.startswith("include at ") for frame in crash["frames"])
    assert "launch" in [frame["function"] for frame in crash["python_stack"]]
    assert crash["user_location"]["line"] == line_of("program.jl", "Base.llvmcall")
    assert "PythonCall" in Path("b/project/Project.toml").read_text()
    assert (
        crash["signature"]
        == capture("--no-check", "--julia", "1.10.4", GHOST, bundle="alone")[1]["signature"]
    )

    Path("program.jl").unlink()
    result = cli_json("replay", "b")
    assert (result["verdict"], result["replayed"]) == ("same", "program")


def test_an_abort_has_its_module_and_replays_without_python():
    result, crash = capture("--via", "juliacall", BOXED)
    assert (result.returncode, crash["kind"], crash["unit"]) == (134, "verifier", "kernel(::Tracked)")
    assert crash["environment"]["embedded"]["version"] == "1.10.4"
    assert "ptrtoint" in failing_module()
    result = cli_json("replay", "b")
    assert (result["verdict"], result["replayed"], Path(result["interpreter"]).name) == (
        "same",
        "ir",
        "julia",
    )


def test_an_exception_from_julia_is_the_programs_own():
    write("program.jl", "pick(values) = values[3]\npick([1])\n")
    _, crash = capture(write("host.py", HOST))
    assert (crash["frontend"], crash["kind"], crash["other_failures"]) == ("julia", "program-error", [])
    assert crash["message"].startswith("BoundsError")


@pytest.mark.parametrize(("compiler", "kind"), [("CUDAnative", "verifier"), ("GPUCompiler", "user-error")])
def test_a_kernels_argument_is_named(compiler, kind):
    write("program.jl", TRACKED_ARGUMENT.format(compiler=compiler))
    _, crash = capture("--no-check", write("host.py", HOST), env=DOUBLES)
    assert (crash["kind"], crash["unit"].partition("(")[0]) == (kind, "fill_in")
    assert crash["causes"][0]["summary"].startswith(TRACKED_CAUSE)


def test_a_kernel_that_kills_the_back_end_has_its_module():
    write("program.jl", BACK_END_BUG.format(compiler="GPUCompiler"))
    _, crash = capture(write("host.py", HOST), env=DOUBLES)
    assert (crash["kind"], crash["unit"].partition("(")[0], crash["ir_verdict"]) == (
        "internal-error",
        "share",
        "same",
    )
