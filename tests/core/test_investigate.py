"""`investigate` on what needs no compiler: what it takes, what it skips, and how it ends."""

import json
from pathlib import Path

import pytest

from support import assert_one_clear_line, capture, cli, cli_json, write

CRASHING = "import toyc\nprint('training')\nunused = 1\ntoyc.compile('assert x > 0', 'kernel')\n"
TRACER_ERROR = """
    Traceback (most recent call last):
      File "/home/ada/train.py", line 7, in step
        if x > 0:
      File "/venv/lib/python3.11/site-packages/jax/_src/core.py", line 1554, in error
        raise TracerBoolConversionError(arg)
    jax.errors.TracerBoolConversionError: Attempted boolean conversion of traced array with shape bool[].
"""


def states(result):
    return {step["command"]: step["state"] for step in result["steps"]}


def test_a_healthy_program_gives_no_bundle_and_its_output_stays_out_of_the_json():
    write("p.py", "print('fine')")
    result = cli("investigate", "p.py", "--json")
    assert (result.returncode, json.loads(result.stdout)["bundle"]) == (1, None)
    assert "fine" in result.stderr
    assert not list(Path().glob("crashes/*"))


@pytest.mark.usefixtures("toy")
def test_the_same_command_again_reuses_the_results_until_the_program_changes():
    write("p.py", CRASHING)
    first = cli_json("investigate", "p.py")
    assert states(first)["reduce --source"] == "done"
    assert "unused" not in Path(first["reduce"]["source"]["path"]).read_text()
    assert all(Path(first["report"][name]).is_file() for name in ("markdown", "html", "archive"))

    again = cli_json("investigate", "p.py")
    assert again["bundle"] != first["bundle"]
    assert states(again)["reduce --source"] == "reused"
    assert Path(again["reduce"]["source"]["path"]).resolve().is_relative_to(Path(again["bundle"]).resolve())

    write("p.py", CRASHING + "print('more')\n")
    assert states(cli_json("investigate", "-o", "b", "p.py"))["reduce --source"] == "done"
    assert states(cli_json("investigate", "-o", "b", "p.py"))["reduce --source"] == "reused"


@pytest.mark.usefixtures("toy")
def test_a_strangers_program_is_not_run_and_the_report_is_written_all_the_same(tmp_path):
    write("p.py", f"open({str(tmp_path / 'ran')!r}, 'w')\n{CRASHING}")
    capture("p.py")
    Path("ran").unlink()
    result = cli("investigate", "b", "--time-limit", "300", env={"XDG_STATE_HOME": str(tmp_path / "other")})
    assert result.returncode == 0
    assert "--trust" in result.stdout
    assert not Path("ran").exists()
    assert Path("b/report/issue.md").is_file()


def test_a_pasted_error_of_the_users_gets_advice_and_no_bug_report():
    result = cli("investigate", "--log", write("error.log", TRACER_ERROR))
    assert result.returncode == 0
    for expected in ("train.py:7", "Not a compiler bug", "concretization", "No bug report"):
        assert expected in result.stdout


def test_a_program_that_outlasts_the_time_limit_is_not_called_a_hang():
    result = cli("investigate", "--time-limit", "1", "-c", "import time; time.sleep(600)")
    assert result.returncode == 1
    assert "still running at the time limit" in result.stderr
    assert not list(Path().glob("crashes/*/report"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give the program to run"),
        (["missing.py"], "no such program"),
        (["folder"], "is not a bundle"),
        (["folder", "--frontend", "jax"], "--frontend is for capturing"),
        (["--time-limit", "0", "folder"], "above zero"),
    ],
)
def test_a_wrong_call_gets_one_clear_line(arguments, words):
    Path("folder").mkdir()
    assert_one_clear_line(cli("investigate", *arguments), words)
