"""The doctor on the real Catalyst."""

import subprocess

from installations import overlay, problems
from support import cli_json, python_of


def test_an_undeclared_dependency_is_found_and_its_cure_works():
    python = overlay(python_of("catalyst-0.13.0"), without="gast")
    (problem,) = problems("--python", python).values()
    assert "imports gast without declaring it" in problem["summary"]

    subprocess.run(problem["cure"], shell=True, check=True)
    checkup = cli_json("doctor", "--python", python)
    assert checkup["problems"] == []
    assert [(each["name"], each["works"]) for each in checkup["frontends"]] == [
        ("jax", True),
        ("catalyst", True),
    ]
