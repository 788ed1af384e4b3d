"""The matrix: its states, its outputs, and cases that are made or broken."""

import json
import shutil
import signal
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

import crashkit
import support
from crashkit.logs import signature
from crashkit.matrix.case import load_case
from support import assert_one_clear_line, capture, cli, cli_json, wait_for, write

pytestmark = pytest.mark.usefixtures("corpus")

ABORTS = Path("reproducers/toy/aborts/case.toml")


def compiles(case, module):
    write(f"reproducers/toy/{case}/program.py", f"import toyc\ntoyc.compile({module!r})\n")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def states(*arguments):
    result = cli("matrix", "--json", *arguments)
    return {cell["case"]: cell["state"] for cell in json.loads(result.stdout)["cells"]}, result.returncode


def lose_the_interpreter():
    write("reproducers/environments.toml", '[toy]\nfrontend = "toy"\ninterpreter = "gone/python"\n')


def test_a_true_corpus_is_green():
    result = cli("matrix")
    assert result.returncode == 0
    assert result.stdout == "2 cells: 2 as-expected\n\ntoy      toy\naborts   fails\nhealthy  passes\n"
    assert "[2/2]" in result.stderr


@pytest.mark.parametrize(
    ("case", "module", "state"),
    [
        ("aborts", "add 1", "fixed"),
        ("healthy", "assert rank < 7", "regressed"),
        ("aborts", "assert size > 0", "changed"),
        ("aborts", "segfault", "changed"),
    ],
)
def test_each_surprise_turns_it_red_and_update_accepts_it(case, module, state):
    compiles(case, module)
    expected = {"toy/aborts": "as-expected", "toy/healthy": "as-expected"}
    assert states() == ({**expected, f"toy/{case}": state}, 1)
    assert cli("matrix", "--update").returncode == 0
    assert states() == (expected, 0)
    assert "# A comment that must stay." in ABORTS.read_text()


def test_an_unavailable_environment_is_red_unless_allowed_and_always_shown():
    lose_the_interpreter()
    before = ABORTS.read_text()
    assert states("-k", "aborts", "--update") == ({"toy/aborts": "unavailable"}, 1)
    assert ABORTS.read_text() == before
    allowed = cli("matrix", "--allow-unavailable")
    assert allowed.returncode == 0
    assert "UNAVAILABLE" in allowed.stdout
    assert "no Python interpreter at" in allowed.stdout


def test_update_learns_an_environment_that_a_case_does_not_name(toy):
    with Path("reproducers/environments.toml").open("a") as file:
        file.write(f'["toy-2.0"]\nfrontend = "toy"\ninterpreter = {json.dumps(str(toy))}\n')
    cli("matrix", "-e", "toy-2.0", "--update")
    assert load_case(ABORTS).description.expect == {"toy": "fails", "toy-2.0": "fails"}


def test_shards_cover_every_cell_once():
    for number in range(3):
        shutil.copytree("reproducers/toy/healthy", f"reproducers/toy/copy{number}")
    lose_the_interpreter()
    shards = [list(states("--shard", f"{index}/3")[0]) for index in (1, 2, 3)]
    assert sorted(name for shard in shards for name in shard) == sorted(states()[0])
    assert sorted(map(len, shards)) == [1, 2, 2]
    assert_one_clear_line(cli("matrix", "--shard", "4/3"), "I/N")


def test_a_case_cannot_change_its_own_folder_and_gets_its_data():
    write("reproducers/toy/healthy/data.txt", "add 1")
    write(
        "reproducers/toy/healthy/program.py",
        "import os, toyc\ntoyc.compile(open('data.txt').read())\nos.remove('data.txt')",
    )
    assert states("reproducers/toy/healthy") == ({"toy/healthy": "as-expected"}, 0)
    assert Path("reproducers/toy/healthy/data.txt").exists()


def test_every_output_keeps_hostile_text_as_text():
    hostile = "<script>alert(1)</script> | `tick` @someone \x1b[2J\x07"
    compiles("aborts", f"assert {hostile}")
    edit(ABORTS, "https://localhost/issues/1", "javascript:alert(1)")
    result = cli("matrix", "--junit", "out/j.xml", "--markdown", "out/s.md", "--html", "out/m.html")
    assert "\x07" not in result.stdout

    suite = ElementTree.parse("out/j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert "<script>" in suite.find("testcase/failure").get("message")

    (line,) = [line for line in Path("out/s.md").read_text().splitlines() if "@someone" in line]
    assert line.partition("`toy`: ")[2].startswith("`` expected")
    assert line.endswith(" ``")

    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(Path("out/m.html").read_text())
    assert not [tag for tag, attributes in tags if tag == "script" or "src" in attributes]
    links = {attributes["href"] for tag, attributes in tags if tag == "a"}
    panels = {f"#{attributes['id']}" for tag, attributes in tags if tag == "section"}
    assert len(panels) == 2
    assert links == panels | {"#closed"}


def test_an_interrupt_ends_the_running_cases():
    write(
        "reproducers/toy/healthy/program.py",
        f"import os, time\nopen({str(Path('pid').absolute())!r}, 'w').write(str(os.getpid()))\ntime.sleep(600)",
    )
    with subprocess.Popen([*support.CRASHKIT, "matrix"], stderr=subprocess.DEVNULL) as process:
        case = psutil.Process(int(wait_for(lambda: Path("pid").exists() and Path("pid").read_text())))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not case.is_running()


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ('title = "Rank seven"', "", "`title` is missing"),
        ('title = "Rank seven"', "title = 7", "`title` is wrong"),
        ('title = "Rank seven"', "title = Rank seven", "title = Rank seven"),
        ('frontend = "toy"', 'frontend = "Toy"', '`frontend` must be "toy"'),
        ("workaround", "workround", "`workround` is not a key"),
        ("workaround", "timeout = -1\nworkaround", "`timeout` is wrong"),
        ("workaround", 'memory = "lots"\nworkaround', "`memory` is wrong"),
        ("workaround", 'cwd = "../.."\nworkaround', "`cwd` must stay inside"),
        ("[failure]", '[failure]\nkind = "odd"', "`failure.kind` is wrong"),
        ('toy = "fails"', 'toy = "crashes"', '`expect."toy"` must be'),
        ('toy = "fails"', "toy = { message = 'x' }", '`expect."toy".signature` is missing'),
        ('toy = "fails"', 'nowhere = "fails"', '`expect."nowhere"` is not a known environment'),
        ('toy = "fails"', 'jax-0.6.2 = "fails"', "Put a name with dots in quotes"),
        ('toy = "fails"', "", "`expect` names no environment"),
    ],
)
def test_a_malformed_case_names_its_file_and_key(old, new, key):
    edit(ABORTS, old, new)
    assert_one_clear_line(cli("matrix"), str(ABORTS), key)


def test_a_malformed_environment_names_its_file_and_key():
    write("reproducers/environments.toml", "[toy]\npython = 3.11")
    assert_one_clear_line(cli("matrix"), "environments.toml", "`toy.python` is wrong")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_case_that_windows_saved_reads_the_same(encoding):
    clean = load_case(ABORTS)
    ABORTS.write_bytes(ABORTS.read_text().replace("\n", "\r\n").encode(encoding))
    assert load_case(ABORTS) == clean


def test_a_case_outlives_a_change_of_the_signature_algorithm(monkeypatch):
    cli("add", "first", "again")
    own = load_case(Path("reproducers/toy/again/case.toml")).description.failure
    symptom = signature.symptom
    monkeypatch.setattr(signature, "VERSION", signature.VERSION + 1)
    monkeypatch.setattr(signature, "symptom", lambda failure: symptom(failure)._replace(file="changed"))
    failure = crashkit.load("first").crash
    assert signature.signature_of(failure) != own.signature
    assert own.matches(failure)


@pytest.mark.parametrize("layout", ["script", "package"])
def test_add_makes_a_case_that_the_matrix_accepts(layout):
    body = "import os, sys, toyc\ntoyc.compile(f'reject {sys.argv[1]} {os.environ[\"TOY_MODE\"]}')\n"
    write("src/model.py" if layout == "package" else "train.py", body)
    if layout == "package":
        write("train.py", "import model")
    capture(Path("train.py").absolute(), "wide", env={"TOY_MODE": "eager", "PYTHONPATH": "src"})
    added = cli_json("add", "b", "wide-kernel", "--corpus", "mine", "--upstream", "https://localhost/2")
    Path("train.py").unlink()
    shutil.rmtree("src", ignore_errors=True)
    assert added["case"] == "toy/wide-kernel"
    assert states("mine") == ({"toy/wide-kernel": "as-expected"}, 0)
    assert str(Path.cwd()) not in Path(added["path"], "case.toml").read_text()
    assert (
        cli_json("show", "b", env={"CRASHKIT_CORPUS": "mine"})["known"]["upstream"] == "https://localhost/2"
    )


@pytest.mark.parametrize(
    ("name", "words"), [("aborts", "exists already"), ("../up", "will not do as a name")]
)
def test_add_overwrites_nothing(name, words):
    before = ABORTS.read_text()
    assert_one_clear_line(cli("add", "first", name), words)
    assert ABORTS.read_text() == before


def test_add_asks_before_taking_a_strangers_program():
    assert_one_clear_line(
        cli("add", "first", "new", env={"XDG_STATE_HOME": str(Path("else").absolute())}), "--trust"
    )
    assert not Path("reproducers/toy/new").exists()


def test_capture_and_show_know_a_crash_of_the_users_corpus():
    result, _ = capture("p.py")
    for expected in ("toy/aborts: Rank seven", "https://localhost/issues/1", "Reshape first."):
        assert expected in result.stderr
    assert cli_json("show", "b")["known"]["case"] == "toy/aborts"
    capture("-c", "import toyc; toyc.compile('assert size > 0')")
    assert cli_json("show", "b")["known"] is None


def test_a_malformed_case_does_not_get_in_the_way_of_a_capture():
    edit(ABORTS, "title", "titel")
    result, crash = capture("p.py")
    assert (result.returncode, crash["kind"]) == (134, "assertion")
    assert result.stderr.count("That case was left out") == 1


def test_attempts_get_past_a_failure_that_takes_another_form_now_and_then():
    seen = Path("seen").absolute()
    write(
        "reproducers/toy/aborts/program.py",
        f"""
        import pathlib, toyc
        seen = pathlib.Path({str(seen)!r})
        module = "assert rank < 7" if seen.exists() else "segfault"
        seen.touch()
        toyc.compile(module)
        """,
    )
    assert states("-k", "aborts") == ({"toy/aborts": "changed"}, 1)
    seen.unlink()
    edit(ABORTS, "workaround", "attempts = 2\nworkaround")
    assert states("-k", "aborts") == ({"toy/aborts": "as-expected"}, 0)
