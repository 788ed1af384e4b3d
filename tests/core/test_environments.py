"""Which interpreter runs a program, and the cache of pinned environments. The wheels are made here."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import support
from crashkit.run import environments
from crashkit.run.environments import Pins
from crashkit.run.scripts import Script
from support import assert_one_clear_line, capture, cli, cli_json, write

PINNED = """\
# /// script
# dependencies = ["tiny==1.0"]
# ///
import sys, tiny
print(sys.prefix)
"""


@pytest.fixture(autouse=True)
def _own_cache_and_index(monkeypatch, tmp_path):
    Path("wheels").mkdir()
    with zipfile.ZipFile("wheels/tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "def fail(): raise KeyError('tiny')")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr(
            "tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("tiny-1.0.dist-info/RECORD", "tiny.py,,\n")
    write("uv.toml", f"no-index = true\nfind-links = [{json.dumps(str(tmp_path / 'wheels'))}]")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("CRASHKIT_CACHE_DIR", str(tmp_path / "cache"))


def test_a_header_is_built_once_with_progress_then_listed_and_removed():
    write("p.py", PINNED)
    first, second = cli("capture", "p.py"), cli("capture", "p.py")
    assert "Building environment" in first.stderr
    assert (second.stdout, second.stderr) == (first.stdout, "")
    (built,) = cli_json("env", "list")["environments"]
    assert (built["requirements"], built["name"]) == (["tiny==1.0"], Path(first.stdout.strip()).name)
    assert "tiny==1.0" in cli("env").stdout
    assert cli("env", "remove", built["name"]).returncode == 0
    assert not Path(first.stdout.strip()).exists()


def test_python_wins_over_the_header_and_gets_nothing_installed():
    write("p.py", PINNED)
    _, crash = capture("--python", sys.executable, "p.py")
    assert (crash["kind"], crash["message"]) == ("environment", "No module named 'tiny'")
    assert not Path("cache").exists()


def test_without_a_header_the_active_environment_is_used():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "mine"], check=True)
    mine = str(Path("mine").absolute())
    assert (
        cli("capture", "-c", "import sys; print(sys.prefix)", env={"VIRTUAL_ENV": mine}).stdout == f"{mine}\n"
    )


def test_processes_that_want_one_environment_build_it_once():
    write("p.py", PINNED)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    running = [subprocess.Popen([*support.CRASHKIT, "capture", "p.py"], **pipes) for _ in range(3)]
    outputs, errors = zip(*(each.communicate() for each in running), strict=True)
    assert [each.returncode for each in running] == [0, 0, 0]
    assert len(set(outputs)) == 1
    assert "".join(errors).count("Building environment") == 1


def test_a_build_that_was_cut_short_is_not_used():
    pins = Pins.of(["tiny==1.0"])
    write(environments.root() / pins.key / "bin" / "python", "half built")
    assert environments.cached() == []
    assert (
        subprocess.run([environments.ensure(pins).python, "-c", "import tiny"], check=False).returncode == 0
    )


def test_a_package_that_cannot_be_had_is_named():
    write("p.py", PINNED.replace("1.0", "9.9"))
    result = cli("capture", "p.py")
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].startswith("error: cannot build the environment")
    assert "tiny==9.9" in result.stderr.splitlines()[-1]
    assert not list(environments.root().glob("*/"))


def test_replay_rebuilds_the_environment_when_the_interpreter_is_gone():
    write("p.py", PINNED + "tiny.fail()")
    _, crash = capture("p.py")
    assert crash["environment"]["requirements"] == ["tiny==1.0"]
    shutil.rmtree("cache")
    result = cli_json("replay", "b")
    assert result["verdict"] == "same"
    assert os.path.exists(result["interpreter"])


@pytest.mark.parametrize(
    "saved",
    [
        PINNED.replace("\n", "\r\n").encode(),
        PINNED.encode("utf-8-sig"),
        PINNED.replace("\n", "  \n").encode(),
        b"#!/usr/bin/env python\n# coding: latin-1\n# caf\xe9\n" + PINNED.encode(),
        PINNED.replace('["tiny==1.0"]', '[\n#\n#   "Tiny == 1.0",  # pinned\n# ]').encode(),
    ],
    ids=["crlf", "bom", "trailing spaces", "latin-1", "spelling"],
)
def test_a_header_as_editors_save_it_means_the_same(saved):
    Path("p.py").write_bytes(saved)
    assert Script.read(Path("p.py")).pins() == Pins.of(["tiny==1.0"])


@pytest.mark.parametrize(
    ("wrong", "right"),
    [('["tiny', "[tiny"), ('["tiny==1.0"]', '"tiny"'), ("==1.0", "=1.0"), ("# ///\ni", "i")],
)
def test_a_malformed_header_is_refused(wrong, right):
    write("p.py", PINNED.replace(wrong, right))
    assert_one_clear_line(cli("capture", "p.py"), "script header of p.py")
