import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import crashkit
from crashkit.crash import Limits
from crashkit.diagnostics import bench
from crashkit_jax.triage import advice
from support import python_of

PROGRAMS = Path(__file__).parent / "programs"
PINNED = "jax-0.10.2"


def expected_in(program):
    lines = enumerate(program.read_text().splitlines(), 1)
    return {(found[1], number) for number, line in lines if (found := re.search(r"# finds: (\S+)", line))}


def kinds_and_lines(findings):
    return {(each.kind, each.user_location and each.user_location.line) for each in findings}


def watched(program, environment):
    """The watched run alone, which is where silent faults are found."""
    settings = bench.Settings(python=str(python_of(environment)), limits=Limits(seconds=600))
    ready = bench.of_program(
        [shutil.copy(program, ".")], settings, Path("scratch").absolute(), lambda step: None
    )
    ready.why_once = "this is a test"
    result = ready.triager.triage(ready, None, thorough=False)
    assert (result.failure, result.notes[:-1]) == (None, ())
    return result.findings


def switches_of(result):
    return {each["name"]: each["outcome"] for each in result["switches"]}


@pytest.mark.parametrize("environment", ["jax-0.4.30", "jax-0.12.1"])
def test_each_silent_fault_is_found_at_its_line(environment):
    findings = watched(PROGRAMS / "silent_faults.py", environment)
    assert kinds_and_lines(findings) == expected_in(PROGRAMS / "silent_faults.py")
    for each in findings:
        compile(each.inspect, "inspect", "exec")


def test_healthy_programs_give_no_finding():
    assert watched(PROGRAMS / "healthy.py", PINNED) == ()


@pytest.mark.parametrize("environment", os.environ.get("E", "jax-0.4.30 jax-0.12.1").split())
def test_each_error_gets_its_advice_from_the_log(environment):
    program = PROGRAMS / "errors.py"
    subprocess.run([python_of(environment), program], check=True, env={**os.environ, "JAX_PLATFORMS": "cpu"})

    class Sources:
        command = ""

        def read(self, file):
            return Path(file).read_text()

    found = set()
    for log in Path().glob("*.log"):
        crash = crashkit.capture_log(log, output=log.stem).bundle.crash
        found |= kinds_and_lines(advice.advise(crash, log.read_text(), Sources()))
    assert found == expected_in(program)
