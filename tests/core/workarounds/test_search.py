"""What counts as a verified workaround, with a toy compiler."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import crashkit
import support
from crashkit.analysis import workarounds
from support import assert_one_clear_line, capture, cli, cli_json, wait_for, write
from workaround_support import by_name, contents, outcomes, run_with

CURE = {"replace": ["assert x", "add 1"]}
SIMPLE = "import toyc\ntoyc.compile('assert x')\nprint('done')\n"


@pytest.fixture(autouse=True)
def _toy_remedies(toy, monkeypatch):
    monkeypatch.setattr(support, "CRASHKIT", [str(toy), str(Path(__file__).parent / "toy_remedies.py")])


def search(remedies, *options):
    Path("remedies.json").write_text(json.dumps(remedies))
    return cli_json("workaround", "b", *options)


def test_only_what_works_and_gives_right_numbers_is_offered(toy):
    program = write(
        "p.py", "import os, toyc\ntoyc.compile(os.environ.get('TOY_MODULE', 'assert x'))\nprint('done')"
    )
    capture(program)
    modules = ("assert x", "assert y", "wrong", "add 1", "add 2")
    result = search(
        {
            "variable": [{"variables": {"TOY_MODULE": each}} for each in modules],
            "edit": [{"replace": ["assert x", "fatal reference"]}],
            "last-resort": [CURE],
        },
        "-j1",
    )
    assert outcomes(result, "variable") == ["same", "different", "wrong-results"]
    variable, edit = result["workarounds"]
    assert (variable["env"], variable["program"], variable["compared"]) == (
        {"TOY_MODULE": "add 1"},
        None,
        True,
    )
    assert (edit["ran"], edit["compared"]) == ("to-end", False)
    assert "the reference ends the process" in edit["evidence"]
    assert [run_with(each, toy, program) for each in (variable, edit)] == ["done\n"] * 2

    again = search({"edit": [{"replace": ["assert x", "assert y"]}]})
    assert (again["resumed"], again["workarounds"]) == (True, result["workarounds"])

    shutil.move("b", "moved")
    (_, kept) = workarounds.stored(crashkit.load("moved")).workarounds
    assert Path(kept.program) == Path("moved/workarounds/edit/p.py").absolute()
    Path("moved/workarounds/workarounds.json").write_text('{"workarounds": [7]}')
    assert workarounds.stored(crashkit.load("moved")) is None


def test_a_long_program_is_stopped_only_once_it_is_past_the_very_step_that_failed():
    program = """
        import time, toyc
        for step in range(10**6):
            toyc.compile("assert x" if step == 3 else "add 1")
            time.sleep(0.01)
        """
    capture(write("p.py", program))
    stalls = {"replace": ["sleep(0.01)", "sleep(0.01 if step < 2 else 600)"]}
    result = search({"stalls": [stalls], "cures": [CURE]}, "--timeout", "8", "-j2")
    assert outcomes(result, "stalls") == ["unsettled"]
    (cure,) = result["workarounds"]
    assert (cure["name"], cure["ran"], cure["compared"]) == ("cures", "stopped", True)


def test_a_hang_is_worked_around_but_a_slow_program_is_no_hang():
    capture("--no-check", "--timeout", "3", write("p.py", "import toyc\ntoyc.compile('hang')"))
    result = search({"edit": [{"replace": ["hang", "add 1"]}]})
    assert by_name(result)["edit"]["ran"] == "to-end"
    shutil.rmtree("b")
    write("p.py", "import time, toyc\nwhile True: toyc.compile('add 1'); time.sleep(0.1)")
    capture("--no-check", "--timeout", "3", "p.py")
    result = search({"edit": [{"replace": ["add 1", "add 2"]}]})
    assert result["workarounds"] == []


def test_the_patched_copy_runs_as_it_is_and_the_users_files_stay_as_they_were(toy):
    project = Path("my project")
    write(project / "data/x.txt", "1")
    write(project / "logs/run.log", "")
    write(project / "late.py", "WORD = 'late'")
    write(project / "lib/the model.txt", "")
    (project / "lib/model.py").write_bytes(
        b"# coding: latin-1\r\nimport toyc\r\ntoyc.compile('assert x')  # \xe9"
    )
    program = """
        import pathlib
        here = pathlib.Path(__file__).parent
        (here / "logs" / "run.log").open("a").write("started")
        import model, late
        print((here / "data" / "x.txt").read_text(), late.WORD)
        """
    path = {"PYTHONPATH": str(project / "lib")}
    capture(write(project / "train.py", program), env=path)
    before = contents(project)
    (cure,) = search({"edit": [CURE]})["workarounds"]
    assert contents(project) == before
    assert run_with(cure, toy, None, env=path) == "1 late\n"

    lines = cli("workaround", "b").stdout.splitlines()
    (command,) = [each.partition("apply  ")[2] for each in lines if "apply  " in each]
    subprocess.run(command, shell=True, check=True, capture_output=True)
    model = project / "lib/model.py"
    assert model.read_bytes() == before[model].replace(b"assert x", b"add 1")
    assert (project / "data/x.txt").exists()


def test_nothing_is_offered_if_the_unchanged_copy_does_not_fail():
    write("module.txt", "assert x")
    capture(write("p.py", "import toyc\ntoyc.compile(open('module.txt').read())"))
    write("module.txt", "add 1")
    result = search({"useless": [{"variables": {"TOY_ANYTHING": "1"}}]})
    assert (result["workarounds"], result["reason"]) == (
        [],
        "an unchanged copy of the program does not fail here",
    )


def test_without_a_program_a_flag_is_checked_on_the_module_and_said_to_be_so():
    capture(write("p.py", SIMPLE))
    shutil.rmtree("b/sources")
    flags = [{"variables": {"TOY_FLAG": each}, "module": each} for each in ("assert x", "add 1")]
    result = search({"flag": flags})
    (flag,) = result["workarounds"]
    assert (flag["env"], flag["verified"], flag["ran"]) == ({"TOY_FLAG": "add 1"}, False, "module")
    assert outcomes(result, "flag") == ["same"]


def test_the_programs_own_error_is_answered_without_a_run():
    capture(write("p.py", "import toyc\n1 / 0"))
    result = cli("workaround", "b")
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.startswith("no workaround: the program failed, and nothing points at a compiler")


def test_a_search_that_is_cut_short_keeps_what_it_found_and_goes_on_from_there():
    capture(write("p.py", SIMPLE))
    remedies = {"quick": [CURE], "endless": [{"replace": ["assert x", "hang"]}]}
    Path("remedies.json").write_text(json.dumps(remedies))
    command = [*support.CRASHKIT, "workaround", "b", "--json", "-j1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: (found := workarounds.stored(crashkit.load("b"))) and found.workarounds)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.stdout.read())
    assert (process.returncode, result["ended"], list(by_name(result))) == (130, "interrupted", ["quick"])

    result = search(remedies, "--time-limit", "4")
    assert (result["ended"], list(by_name(result))) == ("time-limit", ["quick"])
    assert outcomes(result, "endless") == []
    assert result["tests"] <= 2
    assert Path(result["workarounds"][0]["program"]).is_file()


def test_a_strangers_program_needs_trust_and_a_folder_of_the_users_is_never_replaced():
    capture(write("p.py", SIMPLE))
    Path("remedies.json").write_text(json.dumps({"edit": [CURE]}))
    elsewhere = {"XDG_STATE_HOME": str(Path("elsewhere").absolute())}
    assert_one_clear_line(cli("workaround", "b", env=elsewhere), "run its program", "--trust")
    write("out/edit/mine.txt", "mine")
    assert_one_clear_line(cli("workaround", "b", "-o", "out"), "is in the way")
    assert Path("out/edit/mine.txt").read_text() == "mine"
