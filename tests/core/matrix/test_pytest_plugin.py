"""The pytest plugin, in a project of someone else's."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import cli_json, failing_module, write


@pytest.fixture
def run_pytest(toy):
    return lambda *words: subprocess.run(
        [toy, "-m", "pytest", *words], capture_output=True, text=True, check=False
    )


@pytest.mark.usefixtures("corpus")
def test_cases_are_ordinary_tests(run_pytest):
    write("reproducers/toy/aborts/test_crashes_on_import.py", "import os; os.abort()")
    write("unrelated/case.toml", "solver = 'icoFoam'")
    assert "2 passed" in run_pytest("-n", "2").stdout
    assert "1 passed, 1 deselected" in run_pytest("-k", "aborts").stdout

    write("reproducers/toy/aborts/program.py", "")
    result = run_pytest("reproducers")
    assert "1 failed, 1 passed" in result.stdout
    assert "fixed: expected" in result.stdout


@pytest.mark.usefixtures("corpus")
def test_an_unavailable_environment_fails_unless_allowed(run_pytest):
    write("reproducers/environments.toml", '[toy]\nfrontend = "toy"\ninterpreter = "gone/python"\n')
    assert "2 failed" in run_pytest().stdout
    assert "2 skipped" in run_pytest("--crashkit-allow-unavailable").stdout


@pytest.mark.usefixtures("corpus")
def test_a_malformed_case_is_a_collection_error(run_pytest):
    write("reproducers/toy/aborts/case.toml", '[expect]\ntoy = "fails"')
    result = run_pytest()
    assert result.returncode == pytest.ExitCode.INTERRUPTED
    assert "case.toml: `title` is missing" in result.stdout


SUITE = """
    import os, pytest, toyc

    @pytest.fixture(scope="session")
    def shared():
        return "add 1"

    def test_before(shared):
        toyc.compile(shared)
    def test_plain_failure():
        assert 1 + 1 == 3
    @pytest.mark.parametrize("module", ["reject loops", "assert a < b", "segfault"])
    def test_dies(module):
        toyc.compile(module)
    def test_expected():
        with pytest.raises(toyc.ToyError):
            toyc.compile("reject this")
    @pytest.mark.skip
    def test_skipped():
        pass
    def test_leaves():
        os._exit(0)
    def test_after(shared):
        toyc.compile(shared)
"""


@pytest.mark.parametrize("options", [[], ["-n", "2"], ["-s"]], ids=["plain", "xdist", "uncaptured"])
def test_each_test_that_dies_in_the_compiler_gets_a_bundle_and_the_run_goes_on(run_pytest, options):
    write("tests/test_model.py", SUITE)
    result = run_pytest("--crashkit", "--junitxml=report.xml", *options)
    assert result.returncode == 1
    assert "5 failed, 3 passed, 1 skipped" in result.stdout
    assert "assert (1 + 1) == 3" in result.stdout
    assert ElementTree.parse("report.xml").find("testsuite").get("tests") == "9"
    bundles = {failing_module(each): each for each in Path("crashes").iterdir()}
    assert sorted(bundles) == ["assert a < b", "reject loops", "segfault"]
    assert f"test_dies[assert a < b]: {bundles['assert a < b']}" in result.stdout
    assert cli_json("replay", "--program", bundles["segfault"])["verdict"] == "same"


def test_a_healthy_suite_runs_in_one_worker_and_leaves_no_bundle(run_pytest):
    write(
        "test_it.py",
        "import os\nseen = []\ndef test_one(): seen.append(1)\ndef test_two(): assert seen == [1]",
    )
    assert run_pytest("--crashkit").returncode == 0
    assert not Path("crashes").exists()
