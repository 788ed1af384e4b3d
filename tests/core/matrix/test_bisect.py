"""Bisection, over releases of the toy compiler that are made here."""

import json
import math
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import support
from crashkit import Verdict
from crashkit.analysis.search import find_edge
from support import ROOT, assert_one_clear_line, capture, cli, cli_json, wait_for, write

TOYC = (ROOT / "docs" / "example-plugin" / "toyc.py").read_text()


def wheel(name, version, files, requires=()):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        **files,
        f"{stem}.dist-info/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(f"wheels/{stem}-py3-none-any.whl", "w") as archive:
        for path, text in {
            **files,
            f"{stem}.dist-info/RECORD": "".join(f"{each},,\n" for each in files),
        }.items():
            archive.writestr(path, text)


@pytest.fixture
def publish(toy, monkeypatch, tmp_path):
    """Publishes one release per letter (s: the bug, p: passes, d: another bug, x: does not install), and captures."""
    Path("wheels").mkdir()
    write("uv.toml", f"no-index = true\nfind-links = [{json.dumps(str(tmp_path / 'wheels'))}]")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("CRASHKIT_CACHE_DIR", str(tmp_path / "cache"))

    def publish(history, recorded, helper_requires=()):
        for minor, letter in enumerate(history):
            module = {"s": "assert the bug", "d": "assert another"}.get(letter, "add 1")
            source = f"{TOYC}\nKERNEL = {module!r}\n"
            wheel("crashkit-toy", f"1.{minor}", {"toyc.py": source}, ["nowhere"] if letter == "x" else [])
        wheel("helper", "0.9", {"helper.py": "version = 0.9"})
        wheel("helper", "1.0", {"helper.py": "version = 1.0"}, helper_requires)
        wheel("helper", "2.0", {"helper.py": "raise SystemExit('not the recorded helper')"}, helper_requires)
        header = f'# /// script\n# dependencies = ["crashkit-toy==1.{recorded}", "helper==1.0"]\n# ///\n'
        write("p.py", f"{header}import helper, toyc\ntoyc.compile(toyc.KERNEL)")
        capture("--no-check", "p.py")

    return publish


def environments_built():
    return len(cli_json("env", "list")["environments"])


def test_both_ends_are_found_with_few_environments(publish):
    publish("p" * 13 + "s" * 31 + "p" * 20, recorded=30)
    result = cli_json("bisect", "b")
    assert (result["introduced_in"], result["fixed_in"]) == ("1.13", "1.44")
    assert (result["versions"]["1.12"], result["versions"]["1.43"]) == ("passes", "same")
    assert environments_built() == len(result["versions"]) <= 3 * math.log2(64)


def test_releases_that_cannot_tell_are_stepped_around_and_never_called_fixed(publish):
    publish("ppxsssxdd", recorded=4)
    result = cli("bisect", "b")
    assert result.returncode == 0
    assert result.stdout.splitlines()[:3] == [
        "crashkit-toy: introduced in 1.3, last seen in 1.5, and not shown to be fixed.",
        "Upgrading to 1.8 trades this crash for another.",
        "It may have come earlier: 1.2 could not show either way.",
    ]
    answer = cli_json("bisect", "b")
    assert (answer["fixed_in"], answer["versions"]["1.6"], answer["versions"]["1.8"]) == (
        None,
        "invalid",
        "different",
    )


def test_a_dependency_that_does_not_go_with_a_release_gives_way_and_that_is_said(publish):
    publish("pss", recorded=2, helper_requires=["crashkit-toy>=1.1"])
    result = cli_json("bisect", "b")
    assert result["introduced_in"] == "1.1"
    assert [trial["notes"] for trial in result["trials"]] == [["with helper==0.9"], [], []]


def test_named_versions_are_the_only_ones_reported(publish):
    publish("psssp", recorded=2)
    result = cli_json("bisect", "--versions", "1.4, v1.3,9.9", "b")
    assert result["versions"] == {"1.3": "same", "1.4": "passes", "9.9": "invalid"}
    assert (result["introduced_in"], result["fixed_in"]) == (None, "1.4")
    assert_one_clear_line(cli("bisect", "--versions", "newest", "b"), "'newest' is not a version")


def test_an_interrupted_bisection_resumes(publish):
    publish("p" * 5 + "s" * 20 + "p" * 7, recorded=15)
    with subprocess.Popen([*support.CRASHKIT, "bisect", "b"], stderr=subprocess.DEVNULL) as process:
        wait_for(
            lambda: (
                Path("b/bisect.json").exists() and Path("b/bisect.json").read_text().count('"verdict"') >= 3
            )
        )
        process.send_signal(signal.SIGINT)
    done = [trial["version"] for trial in json.loads(Path("b/bisect.json").read_text())["trials"]]
    resumed = cli("bisect", "b")
    assert resumed.stdout.startswith("crashkit-toy: introduced in 1.5, fixed in 1.25.")
    assert "Trying" in resumed.stderr
    assert not [version for version in done if f"Trying crashkit-toy {version}\n" in resumed.stderr]


def test_a_program_that_no_longer_fails_is_not_bisected(publish):
    publish("psp", recorded=1)
    write("b/sources/p.py", "import toyc")
    assert_one_clear_line(cli("bisect", "b"), "--trust")
    result = cli("bisect", "--trust", "--json", "b")
    assert (result.returncode, json.loads(result.stdout)["fixed_in"], environments_built()) == (1, None, 1)


def test_the_matrix_runs_on_the_newest_release(publish):
    publish("ssp", recorded=1)
    cli("add", "b", "the-bug")
    assert "crashkit-toy==1.1" in Path("reproducers/toy/the-bug/program.py").read_text()
    cells = cli_json("matrix", "-e", "toy-1.1", "-e", "newest")["cells"]
    assert {(cell["environment"], cell["state"]) for cell in cells} == {
        ("toy-1.1", "as-expected"),
        ("toy-1.2 (newest)", "fixed"),
    }


RUNS = st.integers(0, 300)


@given(RUNS, RUNS, RUNS, RUNS, st.booleans())
def test_the_search_is_exact_and_logarithmic(failing, unsettled, passing, beyond, far_end_first):
    line = [Verdict.SAME] * (failing + 1) + [Verdict.INVALID] * unsettled + [Verdict.PASSES] * passing
    line += [Verdict.DIFFERENT] * beyond
    asked = set()
    edge = find_edge(
        list(map(str, range(len(line)))),
        lambda at: asked.add(at) or line[int(at)],
        far_end_first=far_end_first,
    )
    assert edge.last_same == str(failing)
    assert len(asked) <= 4 * math.log2(len(line) + 1)
    if passing and not (unsettled and beyond):  # Between two runs that cannot tell, passes may go unseen.
        assert edge.first_pass == str(failing + 1 + unsettled)


@given(st.lists(st.sampled_from(Verdict), max_size=40), st.booleans())
def test_the_search_claims_only_what_it_saw(rest, far_end_first):
    line = [Verdict.SAME, *rest]
    edge = find_edge(list(map(str, range(len(line)))), lambda at: line[int(at)], far_end_first=far_end_first)
    assert line[int(edge.last_same)] == Verdict.SAME
    assert edge.first_pass is None or line[int(edge.first_pass)] == Verdict.PASSES
