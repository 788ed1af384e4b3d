"""`reduce --source` from end to end, on the toy compiler and on plain Python."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import support
from crashkit.bundle import Bundle
from crashkit.reduce.source import stored
from crashkit.run import confinement
from support import assert_one_clear_line, capture, cli, cli_json, wait_for, write

LOWERING = """
    import toyc

    def lower(widths, name):
        lines = [f"add {each}" for each in widths]
        if len(widths) > 2:
            lines.append("assert too_many_operands")
        return toyc.compile("\\n".join(lines), name)
"""


def reduced(*options, **more):
    result = cli_json("reduce", "b", "--source", "--jobs=1", *options, **more)
    assert result["path"], result["reason"]
    return result, Path(result["path"]).read_text()


def code_of(text):
    return [line for line in text.splitlines() if line.strip() and not line.startswith("#")]


def run_alone(python, text):
    write("elsewhere/alone.py", text)
    return subprocess.run([python, "alone.py"], cwd="elsewhere", capture_output=True, text=True, check=False)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_package_with_data_becomes_one_file_that_needs_neither(toy, monkeypatch):
    write("my proj/app/__init__.py", "from .model import *")
    write("my proj/app/back/lowering.py", LOWERING)
    write("my proj/app/unused.py", "def never():\n    return 1\n")
    write("my proj/widths.json", "[3, 5, 7, 9]")
    model = """
        # -*- coding: latin-1 -*-
        from .back import lowering
        from . import unused

        class Model:
            def __init__(self, widths):
                self.widths, self.name = widths, "caf\xe9"

            def build(self):
                return lowering.lower(self.widths, "step")
    """
    path = write("my proj/app/model.py", model)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("latin-1"))
    main = """
        import argparse, json, packaging.version
        from app import Model

        parser = argparse.ArgumentParser()
        parser.add_argument("--data")
        with open(parser.parse_args().data) as file:
            widths = json.load(file)
        open("log.txt", "a").write(str(packaging.version.parse("1.0")))
        for epoch in range(100_000):
            Model(widths).build()
    """
    write("my proj/app/__main__.py", main)
    capture("-m", "app", "--data", "widths.json", cwd="my proj", bundle=Path("b").absolute())
    before = snapshot("my proj")

    result, text = reduced()

    assert snapshot("my proj") == before
    assert len(code_of(text)) <= 4
    assert "packaging" not in text
    assert text.startswith("# /// script\n# requires-python = ")
    assert (result["files"], result["needs_data"]) == ([result["path"]], False)
    assert result["size_after"] == sum(bool(line.strip()) for line in text.splitlines())
    assert "too_many_operands" in run_alone(toy, text).stderr
    assert stored(Bundle.open("b")).path == result["path"]


def test_a_parametrised_test_with_fixtures_becomes_a_script(toy):
    write("tests/lowering.py", LOWERING)
    conftest = """
        import pytest
        from lowering import lower

        @pytest.fixture(params=["step"])
        def build(request, tmp_path):
            yield lambda widths: lower(widths, request.param)
    """
    write("tests/conftest.py", conftest)
    test = """
        import pytest

        def test_other():
            assert 1 + 1 == 2

        class TestBuild:
            @pytest.mark.parametrize(("count", "width"), [(1, 4), pytest.param(5, 4, id="many")])
            def test_widths(self, build, count, width):
                assert build([width] * count)
    """
    write("tests/test_build.py", test)
    capture("pytest", "-q", "tests")

    result, text = reduced()

    assert "pytest" not in text
    assert result["arguments"] == ["reproducer.py"]
    assert len(code_of(text)) <= 4
    assert "too_many_operands" in run_alone(toy, text).stderr


def test_a_notebook_is_captured_without_its_outputs_and_reduced(toy):
    write("nb/lowering.py", LOWERING)
    cells = [
        "%matplotlib inline\n!pip install nothing-at-all\n%env TOY_MODE=fast\nfrom lowering import lower",
        "count = (7\n    % 4)\nlower?\nsaid = !echo {count}",
        "%%time\nwidths = [int(said[0])] * count\nwidths",
        "%time lower(widths, 'step')",
        "this is not Python",
    ]
    outputs = [{"output_type": "stream", "text": "a private number"}]
    notebook = {"cells": [{"cell_type": "code", "source": each, "outputs": outputs} for each in cells]}
    Path("nb/my notes.ipynb").write_text(json.dumps(notebook), encoding="utf-8-sig")
    _, record = capture("nb/my notes.ipynb")

    assert record["program"]["files"] == ["lowering.py", "my notes.ipynb.py"]
    assert "private" not in Path("b/sources/my notes.ipynb.py").read_text()
    _, text = reduced()
    assert len(code_of(text)) <= 4
    assert "too_many_operands" in run_alone(toy, text).stderr
    write("broken.ipynb", '{"cells": [')
    assert_one_clear_line(cli("capture", "broken.ipynb"), "broken.ipynb", "not valid JSON")


def test_variables_that_a_library_reads_at_import_are_respected(tmp_path):
    library = "import os\nMODE = os.environ.get('LIB_MODE')\ndef run(x):\n    return {'on': {}}.get(MODE, {x: 0})[x]\n"
    write("site-packages/lib.py", library)
    write(
        "p/main.py",
        """
        import os, sys
        os.environ["UNRELATED"] = "1"
        os.environ["LIB_MODE"] = "on"
        import lib
        os.environ["LIB_MODE"] = "off"
        lib.run("key")
        """,
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    (site,) = Path("venv").glob("lib/*/site-packages")
    Path("site-packages/lib.py").rename(site / "lib.py")
    capture("--python", "venv/bin/python", "p/main.py")

    result, text = reduced()

    assert result["forked"]
    assert code_of(text) == ["import os", 'os.environ["LIB_MODE"] = "on"', "import lib", 'lib.run("key")']


def test_a_variable_of_the_shell_moves_into_the_program_if_it_matters():
    program = write("p.py", "import os\nos.environ.get('JAX_DEVICES') and int(os.environ['JAX_DEVICES'])\n")
    capture(program, env={"JAX_DEVICES": "many", "JAX_PLACES": "cores"})

    result, text = reduced()

    assert result["variables"] == {}
    assert "JAX_PLACES" not in text
    assert "'many'" in run_alone(sys.executable, text).stderr


def test_a_failed_check_keeps_the_computation_that_it_checks():
    program = """
        def mean(values):
            return sum(values) // len(values)

        print("checking")
        got, want = mean([1, 2]), 1.5
        assert got == want, "wrong mean"
    """
    capture(write("check.py", program))

    _, text = reduced()

    assert "assert got == want" in text
    assert "checking" not in text
    scope = {}
    exec(text.partition("assert")[0], scope)
    assert (scope["got"], scope["want"]) == (1, 1.5)


def test_a_hang_is_not_traded_for_another_endless_loop():
    program = """
        def settle(x):
            while x != 0:
                x -= 2
            return x

        print(settle(4))
        settle(3)
    """
    capture("--timeout=0.7", write("hang.py", program))

    _, text = reduced()

    assert code_of(text) == [
        "def settle(x):",
        "    while x != 0:",
        "        x -= 2",
        "settle(3)",
    ]


@pytest.mark.parametrize("is_confined", [True, False])
def test_a_candidate_that_deletes_a_file_outside_its_folder_does_harm_only_if_unconfined(is_confined):
    precious = write("outside/precious.txt", "kept").absolute()
    program = f"""
        import os

        victim = {str(precious)!r}
        print(victim := open("scratch.txt", "w").name)
        os.remove(victim) or os.abort()
    """
    write("p/main.py", program)
    capture("main.py", cwd="p", bundle=Path("b").absolute())

    ran = cli("reduce", "b", env={confinement.VARIABLE: "auto" if is_confined else "off"})

    assert ran.returncode == 0
    assert ran.stdout.startswith("module not reduced")
    assert precious.exists() == is_confined
    assert ("not confined" in ran.stderr.partition("Checking that the program fails")[0]) != is_confined


def test_a_candidate_that_no_longer_fails_does_not_train_to_its_end(toy):
    program = """
        import itertools, toyc

        module = "add"
        module += "\\nassert first_step"
        for step in itertools.count():
            toyc.compile(module, "step")
    """
    capture(write("train.py", program))

    result = cli_json("reduce", "b", "--jobs=2", "--time-limit=120")

    assert (result["ir"]["path"], result["path"]) == (None, result["source"]["path"])
    assert result["ended"] == "finished"
    assert result["verdicts"]["passes"] > 0
    assert "timeout" not in result["verdicts"]


def test_ctrl_c_keeps_the_best_and_a_rerun_goes_on_from_it():
    steps = "".join(f"table[{each}] = pause({each})\n" for each in range(6))
    capture(
        write(
            "p.py",
            f"import time\npause = lambda x: time.sleep(0.03)\ntable = {{}}\n{steps}table[9]\nunreached()\n",
        )
    )
    command = [*support.CRASHKIT, "reduce", "b", "--source", "--json", "-j1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        best = Path("b/reduced/source/reproducer.py")
        wait_for(lambda: best.exists() and "unreached" not in best.read_text())
        process.send_signal(signal.SIGINT)
        first = json.loads(process.stdout.read())
    assert (process.returncode, first["ended"]) == (130, "interrupted")
    assert "unreached" not in Path(first["path"]).read_text()

    result, text = reduced()

    assert result["resumed"]
    assert len(code_of(text)) == 1
    checkpoint = Path("b/reduced/source/checkpoint.json")
    checkpoint.write_text(checkpoint.read_text().replace("[9]", "[8]").replace("[1]", "[8]"))
    again, _ = reduced("--time-limit=0.001")
    assert (again["resumed"], again["ended"]) == (False, "time-limit")
    write("mine/reproducer.py", "mine")
    assert_one_clear_line(cli("reduce", "b", "--source", "-o", "mine"), "would be replaced")


@pytest.mark.parametrize(
    ("chance", "words"),
    [("False", "no longer fails"), ("count == 5", "fails only sometimes: in 1 of 12 runs")],
)
def test_a_program_that_does_not_fail_steadily_gets_a_clear_answer(chance, words, tmp_path):
    counter = tmp_path / "outside" / "counter"
    program = f"""
        import os
        with open({str(counter)!r}, "a+") as file:
            count = file.write("x") and file.tell()
        if count == 1 or {chance}:
            os.abort()
    """
    write("p/main.py", program)
    counter.parent.mkdir()
    capture("--no-check", "main.py", cwd="p", bundle=Path("b").absolute())

    ran = cli("reduce", "b", "--source", env={confinement.VARIABLE: "off"})

    assert ran.returncode == 1
    assert words in ran.stdout


def test_a_bundle_without_a_usable_program_is_refused_in_one_line():
    capture(write("p.py", "x = (1\ny = 2\n"))
    ran = cli("reduce", "b", "--source")
    assert ran.returncode == 2
    assert "does not parse (p.py:1: " in ran.stderr.splitlines()[-1]
    os.remove("b/sources/p.py")
    assert_one_clear_line(cli("reduce", "b"), "no IR to reduce", "lacks sources/p.py")
