"""Julia programs as people run them: healthy, failing in their own code, in projects, and past a limit."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import crashkit
from support import (
    REPRODUCERS,
    assert_one_clear_line,
    capture,
    cli,
    cli_json,
    failing_module,
    julia_of,
    write,
)

pytestmark = pytest.mark.usefixtures("julia")

BOXED = REPRODUCERS / "julia" / "illegal-inttoptr-boxed-argument" / "program.jl"
GHOST = REPRODUCERS / "julia" / "llvmcall-ghost-argument" / "program.jl"


@pytest.mark.parametrize("release", ["1.0.3", "1.10.4", "1.12.5"])
def test_a_healthy_program_behaves_as_it_does_alone(release):
    write("home/.julia/config/startup.jl", 'const GREETING = "hello"')
    program = write(
        "healthy.jl",
        """
        println(GREETING, ARGS, PROGRAM_FILE, readline(), isinteractive())
        println(names(Main; all = true, imported = true))
        println(Base.julia_cmd(), ENV["PATH"])
        try error("caught") catch problem showerror(stderr, problem) end
        """,
    )
    variables = {"HOME": str(Path("home").absolute())}
    command = [julia_of(f"julia-{release}"), program, "-x", "--", "two words"]
    alone = subprocess.run(
        command, input="typed\n", env=os.environ | variables, capture_output=True, text=True, check=True
    )
    captured = cli("capture", "--julia", *command, input="typed\n", env=variables)
    assert (captured.returncode, captured.stdout, captured.stderr) == (0, alone.stdout, alone.stderr)
    assert not Path("crashes").exists()


def test_an_error_of_the_programs_own_is_not_the_compilers():
    result, crash = capture(write("wrong.jl", "pick(values) = values[3]\nprintln(pick([1]))\n"))
    assert (result.returncode, crash["frontend"], crash["kind"], crash["ir"]) == (
        1,
        "julia",
        "program-error",
        [],
    )
    assert crash["message"].startswith("BoundsError")
    assert crash["user_location"]["line"] == 1
    assert cli_json("replay", "b")["verdict"] == "same"


def test_a_segfault_in_the_programs_own_code_is_at_run_time():
    _, crash = capture(write("wild.jl", "peek(at) = unsafe_load(Ptr{Int}(at))\nprintln(peek(8))\n"))
    assert (crash["kind"], crash["phase"], crash["unit"], crash["ir"]) == ("signal", "run", None, [])
    assert crash["user_location"]["line"] == 1


def test_a_project_is_bundled_and_rerun_without_the_original():
    write("app/Project.toml", 'name = "App"\nuuid = "5e0a1f7c-3c1b-4a47-9a53-0d1c2b3a4f5e"\n')
    write("app/Manifest.toml", 'manifest_format = "2.0"\n')
    write("app/src/App.jl", 'module App\ninclude("echo.jl")\nend\n')
    write(
        "app/src/echo.jl",
        'struct Marker end\necho(tag) = Base.llvmcall("ret i32 7", Int32, Tuple{Marker}, tag)\n',
    )
    write("app/run.jl", "using App\nApp.echo(App.Marker())\n")
    variables = {"JULIA_DEPOT_PATH": f"{Path('depot').absolute()}:", "JULIA_PKG_TOKEN": "hunter2hunter2"}
    _, crash = capture("--", "julia", f"--project={Path('app').absolute()}", "app/run.jl", env=variables)
    assert crash["unit"] == "App.echo(::App.Marker)"
    assert (Path(crash["user_location"]["file"]).name, crash["user_location"]["line"]) == ("echo.jl", 2)
    assert sorted(each.name for each in Path("b/project").iterdir()) == ["Manifest.toml", "Project.toml"]
    assert not any("hunter2" in each.read_text() for each in Path("b").rglob("*") if each.is_file())
    shutil.rmtree("app")
    assert cli_json("replay", "b")["verdict"] == "same"


def test_a_julia_that_a_shell_script_starts_is_probed():
    _, crash = capture("--no-check", "--", "sh", "-c", f"julia {GHOST} && true")
    assert (crash["unit"], crash["notes"]) == ("echo(::Marker)", [])


def test_a_child_julia_that_dies_is_read_from_the_log():
    _, crash = capture("--no-check", write("parent.jl", f"run(`$(Base.julia_cmd()) {GHOST}`)"))
    assert (crash["kind"], crash["signal"], crash["phase"]) == ("signal", "SIGSEGV", "compile")
    assert "without the probe" in crash["notes"][0]


def test_the_second_run_reads_the_programs_data_and_leaves_its_files_alone():
    write("data/size.txt", "2")
    start = 'read("data/size.txt"); open(file -> println(file, "ran"), "runs.txt", "a")\n'
    _, crash = capture(write("train.jl", start + BOXED.read_text()))
    assert (crash["ir_verdict"], Path("runs.txt").read_text()) == ("same", "ran\n")
    assert "ptrtoint" in failing_module()


def test_a_hang_in_the_compiler_names_the_method():
    program = write(
        "stuck.jl",
        "@generated slow(x) = (while true; Libc.systemsleep(0.1); end)\nouter(x) = slow(x)\nouter(1)\n",
    )
    result, crash = capture("--timeout", "10", program)
    assert (result.returncode, crash["kind"], crash["phase"], crash["unit"]) == (
        124,
        "timeout",
        "compile",
        "outer(::Int64)",
    )


@pytest.fixture(scope="module")
def boxed_bundle(tmp_path_factory):
    output = tmp_path_factory.mktemp("boxed") / "b"
    return crashkit.capture(BOXED, julia=julia_of("julia-1.10.4"), output=output, attached=False).bundle.path


def test_a_strangers_module_replays_and_their_program_needs_trust(boxed_bundle):
    assert cli_json("replay", boxed_bundle)["verdict"] == "same"
    assert_one_clear_line(cli("replay", "--program", boxed_bundle), "--trust")


def test_another_release_reruns_the_program(boxed_bundle):
    result = cli_json("replay", "--trust", "--julia", julia_of("julia-1.12.5"), boxed_bundle)
    assert (result["verdict"], result["replayed"], result["versions"]) == (
        "same",
        "program",
        {"julia": "1.12.5"},
    )


def test_a_tool_that_dies_on_everything_has_reproduced_nothing(boxed_bundle):
    script = """
        #!/bin/sh
        [ "$1" = --version ] && echo julia version 1.10.4 && exit
        echo Illegal inttoptr >&2
        kill -ABRT $$
    """
    write("broken/julia", script).chmod(0o755)
    result = cli_json("replay", "--julia", "broken/julia", boxed_bundle)
    assert (result["verdict"], result["reason"]) == ("invalid", "the compiler fails on a trivial module too")


def test_llc_stands_in_for_a_julia_that_is_not_to_be_had():
    _, crash = capture(REPRODUCERS / "julia" / "nvptx-int128-division" / "program.jl")
    crash["environment"]["interpreter"]["version"] = "1.10.99"
    Path("b/crash.json").write_text(json.dumps(crash))
    result = cli_json("replay", "b")
    assert (result["verdict"], result["replayed"], Path(result["interpreter"]).name) == ("same", "ir", "llc")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.jl"], "no such program"),
        (["--julia", "nowhere/julia", BOXED], "no Julia at"),
        (["--julia", "true", BOXED], "not a working Julia"),
        (["--via", "pyjulia", BOXED], "juliacall"),
        (["--via", "juliacall", BOXED], "has no module juliacall"),
        (["--frontend", "jax", BOXED], "is a julia program"),
    ],
)
def test_a_wrong_call_gets_one_clear_line(arguments, words):
    assert_one_clear_line(cli("capture", *arguments), words)
