"""The oracle's five verdicts, and what a replay may take from a bundle."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import assert_one_clear_line, capture, cli, cli_json, record, write

pytestmark = pytest.mark.usefixtures("toy")


@pytest.fixture
def bundle(toy):
    write("p.py", "import toyc; toyc.compile(open('data.txt').read())")
    write("data.txt", "assert x.size() == 3")
    capture("p.py")


def edit_record(change):
    crash = record()
    change(crash)
    Path("b/crash.json").write_text(json.dumps(crash))


def on_another_machine():
    return {"XDG_STATE_HOME": str(Path("elsewhere").absolute())}


@pytest.mark.usefixtures("bundle")
@pytest.mark.parametrize(
    ("module", "verdict"),
    [
        ("add 1\nassert x.size() == 3", "same"),
        ("assert y.empty()", "different"),
        ("segfault", "different"),
        ("add 1", "passes"),
        ("\0", "invalid"),
        ("hang", "timeout"),
    ],
)
def test_each_verdict(module, verdict):
    Path("b/ir/input.toy").write_text(module)
    result = cli("replay", "--json", "--timeout", "3" if verdict == "timeout" else "60", "b")
    assert (json.loads(result.stdout)["verdict"], result.returncode) == (verdict, int(verdict != "same"))


@pytest.mark.usefixtures("bundle")
def test_the_module_alone_replays_on_another_machine_without_trust():
    shutil.move("b", "moved here")
    shutil.rmtree("moved here/sources")
    Path("p.py").unlink()
    Path("data.txt").unlink()
    result = cli_json("replay", "moved here", env=on_another_machine())
    assert (result["verdict"], result["replayed"]) == ("same", "ir")


@pytest.mark.usefixtures("bundle")
def test_a_program_whose_data_is_gone_is_invalid_and_not_fixed():
    assert cli_json("replay", "--program", "b")["verdict"] == "same"
    Path("data.txt").unlink()
    result = cli_json("replay", "--program", "b")
    assert result["verdict"] == "invalid"
    assert "data.txt" in result["reason"]


def test_a_failure_without_a_module_reruns_the_bundled_program_and_says_so():
    write("project/lib/helper.py", "def check(n): assert n < 0, f'{n} is too large'")
    write("project/main.py", "import sys, helper; open('output', 'w'); helper.check(int(sys.argv[1]))")
    capture(Path("project/main.py").absolute(), "5", env={"PYTHONPATH": "project/lib"})
    shutil.rmtree("project")
    Path("output").unlink()
    result = cli("replay", "b")
    assert result.stdout.startswith("same: the program")
    assert "because this failure has no module to replay" in result.stdout
    assert not list(Path().rglob("output"))


@pytest.mark.parametrize("change", ["another machine", "edited source", "edited arguments"])
def test_a_strangers_program_needs_trust(change):
    write("p.py", "import os; open(os.environ.get('WITNESS', os.devnull), 'w'); 1 / 0")
    capture("p.py")
    env = {
        "WITNESS": str(Path("ran").absolute()),
        **(on_another_machine() if change == "another machine" else {}),
    }
    if change == "edited source":
        Path("b/sources/p.py").write_text(Path("p.py").read_text() + " # edited")
    elif change == "edited arguments":
        edit_record(lambda crash: crash["program"]["arguments"].append("more"))
    assert_one_clear_line(cli("replay", "b", env=env), "run its program", "--trust")
    assert not Path("ran").exists()
    assert cli_json("replay", "--trust", "b", env=env)["verdict"] == "same"
    assert Path("ran").exists()


@pytest.mark.usefixtures("bundle")
def test_the_interpreter_that_a_stranger_names_is_never_run():
    planted = write("planted", "#!/bin/sh\ntouch $(dirname $0)/ran").absolute()
    planted.chmod(0o755)
    edit_record(lambda crash: crash["environment"]["interpreter"].update(executable=str(planted)))
    assert cli_json("replay", "--trust", "b")["verdict"] == "same"
    assert not Path("ran").exists()


@pytest.mark.usefixtures("bundle")
@pytest.mark.parametrize(
    ("pin", "complaint"), [("crashkit-toy==2.0", "--trust"), ("toy @ file:///tmp/toy.whl", "name==version")]
)
def test_a_strangers_pins_are_not_installed_unasked(pin, complaint):
    def change(crash):
        crash["environment"]["packages"]["crashkit-toy"] = "2.0"
        crash["environment"]["compiler_requirements"] = [pin]

    edit_record(change)
    assert_one_clear_line(cli("replay", "b"), complaint)


@pytest.mark.usefixtures("bundle")
def test_an_interpreter_without_the_framework_is_refused():
    assert_one_clear_line(cli("replay", "--python", sys.executable, "b"), "has no toyc")


@pytest.mark.usefixtures("bundle")
def test_candidates_go_through_any_executor(toy):
    write("passes.toy", "add 1")
    script = write(
        "judge.py",
        """
        import sys
        from concurrent.futures import ProcessPoolExecutor
        from pathlib import Path
        import crashkit
        from crashkit.analysis.oracle import ModuleCandidate, Oracle, limits_for

        bundle = crashkit.load("b")
        oracle = Oracle(bundle=bundle, interpreter=Path(sys.executable), limits=limits_for(bundle.crash))
        candidates = [ModuleCandidate(Path("passes.toy")), ModuleCandidate(bundle.ir())]
        print(*(each.verdict for each in oracle.judge_all(candidates, ProcessPoolExecutor(2))))
        """,
    )
    assert subprocess.run([toy, script], capture_output=True, text=True, check=True).stdout == "passes same\n"


def test_a_rerun_gets_the_programs_thread_count():
    write("p.py", "import os\nif os.environ.get('OMP_NUM_THREADS') == '37':\n    raise ValueError('a race')")
    capture("p.py", env={"OMP_NUM_THREADS": "37"})
    assert cli_json("replay", "b")["verdict"] == "same"
