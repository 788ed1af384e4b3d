"""The doctor on the real juliacall."""

import offline_juliacall
from installations import problems
from support import cli_json, julia_of


def test_a_juliacall_that_is_set_up_is_imported():
    variables = offline_juliacall.variables(julia_of("julia-1.10.4"))
    checkup = cli_json("doctor", "--python", offline_juliacall.python(), env=variables)
    assert (checkup["problems"], checkup["frontends"][0]["works"]) == ([], True)
    assert checkup["environment"]["embedded"]["version"] == "1.10.4"
    assert not any("not imported" in each for each in checkup["notes"])


def test_one_that_is_not_set_up_downloads_nothing():
    python = offline_juliacall.python()
    checkup = cli_json("doctor", "--python", python, env={"PYTHON_JULIAPKG_OFFLINE": "yes"})
    assert checkup["problems"] == []
    assert "not imported" in checkup["notes"][0]
    assert not (python.parent.parent / "julia_env").exists()


def test_a_julia_that_it_cannot_use():
    variables = {"PYTHON_JULIAPKG_EXE": str(julia_of("julia-1.0.3"))}
    (problem,) = problems("--python", offline_juliacall.python(), env=variables).values()
    assert problem["summary"].startswith("juliacall 0.9.37 needs Julia ^1.10.3")
    assert problem["cure"] == "unset PYTHON_JULIAPKG_EXE"


def test_an_executable_without_a_project():
    variables = {"PYTHON_JULIACALL_EXE": str(julia_of("julia-1.10.4"))}
    (problem,) = problems("--python", offline_juliacall.python(), env=variables).values()
    assert "only together" in problem["summary"]
