"""Where a Julia comes from: the path, juliaup or conda-forge."""

from pathlib import Path

import pytest

from crashkit import Releases, plugins
from crashkit.run import conda
from crashkit.run.environments import silent
from support import assert_one_clear_line, cli, cli_json, write

JULIA = plugins.language("julia")


@pytest.fixture
def bare_machine(monkeypatch):
    for name, folder in (("PATH", "bin"), ("CRASHKIT_CACHE_DIR", "cache"), ("JULIAUP_DEPOT_PATH", "depot")):
        monkeypatch.setenv(name, str(Path(folder).absolute()))
    for name in ("MAMBA_EXE", "CONDA_EXE"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("bare_machine")
@pytest.mark.parametrize("choice", [[], ["--julia", "1.10.4"]])
def test_with_no_julia_to_be_had_it_says_how_to_get_one(choice):
    assert_one_clear_line(cli("capture", *choice, write("a.jl", "1")), "no Julia", "juliaup", "micromamba")


@pytest.mark.usefixtures("bare_machine")
def test_juliaup_lists_and_installs():
    script = """
        #!/bin/sh
        [ "$1" = list ] && printf ' Channel Version\\n 1.9.4 1.9.4+0\\n 1.11 1.11.2+0\\n 1.11.2 1.11.2+0\\n' && exit
        /bin/mkdir -p "$JULIAUP_DEPOT_PATH/juliaup/julia-$2+0.x64.linux.gnu/bin"
        : > "$JULIAUP_DEPOT_PATH/juliaup/julia-$2+0.x64.linux.gnu/bin/julia"
    """
    write("bin/juliaup", script).chmod(0o755)
    assert (JULIA.releases(), JULIA.installed("1.11")) == (["1.9.4", "1.11.2"], None)
    assert JULIA.release("1.11.2", silent) == JULIA.installed("1.11") != JULIA.installed("1.1")


def test_the_julia_on_the_path_is_taken_if_it_has_the_version(julia, monkeypatch):
    monkeypatch.setenv("CRASHKIT_CACHE_DIR", "empty")
    assert (JULIA.installed("1.10"), JULIA.installed("1.10.1")) == (julia, None)


def test_conda_forge_has_the_releases_in_order():
    assert isinstance(JULIA, Releases)
    listed = JULIA.releases()
    assert listed.index("1.0.3") < listed.index("1.9.4") < listed.index("1.10.4")


def test_what_comes_from_conda_forge_is_listed_with_the_other_environments():
    built = conda.ensure(["julia=1.0.3"])
    listed = {each["name"]: each["requirements"] for each in cli_json("env", "list")["environments"]}
    assert listed[built.name] == ["julia=1.0.3"]
