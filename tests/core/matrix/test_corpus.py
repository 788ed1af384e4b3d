"""What can be said of the shipped corpus without running it."""

import json
import re
import shutil
import subprocess
import sys

import pytest

import crashkit
from crashkit import Failure, Kind, Phase
from crashkit.matrix.case import load_corpus
from crashkit.matrix.cells import select
from crashkit.matrix.known import look_up
from crashkit.matrix.named_environments import definitions_for
from crashkit.run.scripts import Script
from support import REPRODUCERS, ROOT, cli, cli_json

CASES = load_corpus(REPRODUCERS)
ENVIRONMENTS = definitions_for(REPRODUCERS)


def test_every_program_is_a_case():
    assert {case.folder for case in CASES} == {each.parent for each in REPRODUCERS.glob("*/*/program.*")}
    assert len(CASES) >= 35
    assert {case.description.frontend for case in CASES} == {"jax", "catalyst", "julia"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_shows_its_bug_and_its_header_is_an_environment_where_it_does(case):
    with_bug = [name for name in case.expectations if case.shows_its_bug_in(name)]
    assert with_bug
    if case.arguments == ("program.py",):
        assert Script.read(case.folder / "program.py").pins() in [
            ENVIRONMENTS[name].pins() for name in with_bug
        ]
    assert look_up(case.description.failure.as_failure()) is not None


def test_environments_are_pinned_exactly_and_named_for_their_release():
    for name, definition in ENVIRONMENTS.items():
        assert re.sub(r"-(tpu|cuda)$", "", name) == f"{definition.frontend}-{definition.release}"
        assert len(definition.versions) == len(definition.requirements)


def test_the_workflow_has_a_session_for_each_environment():
    (selection,) = re.findall(r"\|\| '(not .*)' }}", (ROOT / ".github/workflows/ci.yml").read_text())
    command = [sys.executable, "-m", "nox", "--list", "--json", "-k", selection]
    listed = subprocess.run(command, cwd=ROOT, capture_output=True, check=True)
    sessions = {each["session"] for each in json.loads(listed.stdout)}
    own = {"jax-0.10.2-tpu": "jax-tpu", "jax-0.10.2-cuda": "jax-cuda"}
    assert {own.get(name, f"{each.frontend}({name})") for name, each in ENVIRONMENTS.items()} <= sessions


def test_quick_takes_one_environment_with_the_bug_and_one_without():
    cells = select(CASES, keyword="catalyst/adjoint-two-expvals", quick=True)
    assert [cell.environment for cell in cells] == ["catalyst-0.14.1", "catalyst-0.15.0"]


def test_a_pasted_forum_post_is_a_known_bug_whose_upgrade_has_a_catch():
    (post,) = (ROOT / "tests").rglob("forum-post.txt")
    assert "catalyst/issues/2420" in str(cli("capture", "-o", "b", "--log", post))
    known = cli_json("show", "b")["known"]
    assert (known["case"], known["fixed_in"]) == ("catalyst/adjoint-two-expvals", "0.15.0")
    assert known["upstream"].endswith("/catalyst/issues/2420")
    assert known["affected"] == ["0.12.0", "0.13.0", "0.14.1"]
    assert [(each["case"], each["version"]) for each in known["trades"]] == [
        ("catalyst/hybrid-model-adjoint", "0.15.0")
    ]


@pytest.mark.parametrize("kind", [Kind.TIMEOUT, Kind.OUT_OF_MEMORY, Kind.SIGNAL])
def test_a_bare_hang_kill_or_signal_is_not_taken_for_a_known_bug(kind):
    failure = Failure(
        frontend="jax", kind=kind, phase=Phase.COMPILE, message="Killed", unit="jit_f", signal="SIGSEGV"
    )
    assert look_up(failure) is None


def test_a_clone_with_its_own_copy_of_the_corpus_is_told_of_a_catch_once():
    shutil.copytree(ROOT / "reproducers" / "catalyst", "reproducers/catalyst")
    shutil.copy(ROOT / "reproducers" / "environments.toml", "reproducers")
    log = ROOT / "tests/core/logs/samples/cases/catalyst-adjoint-two-expvals.log"
    assert len(crashkit.known(crashkit.capture_log(log).bundle).trades) == 1


def test_the_releases_of_several_cases_with_one_bug_are_in_order():
    log = ROOT / "tests/core/logs/samples/cases/julia-illegal-inttoptr-boxed-argument.log"
    assert crashkit.known(crashkit.capture_log(log).bundle).affected == ("1.0.3", "1.10.4", "1.12.5")
