"""`blame` and `reduce` on Julia's own LLVM."""

import subprocess
from pathlib import Path

import pytest

from support import REPRODUCERS, capture, cli_json, julia_of


def captured(name, release):
    capture("--julia", julia_of(release), REPRODUCERS / "julia" / name / "program.jl")


@pytest.mark.parametrize(
    ("name", "release", "guilty", "instruction"),
    [
        ("illegal-inttoptr-boxed-argument", "julia-1.10.4", "GCInvariantVerifier", "ptrtoint"),
        ("nvptx-int128-division", "julia-1.12.5", "nvptx-isel", "sdiv i128"),
    ],
)
def test_the_llvm_pass_is_named_with_its_input(name, release, guilty, instruction):
    captured(name, release)
    result = cli_json("blame", "b")
    assert result["pass"] == guilty
    assert instruction in Path(result["before"]).read_text()


def test_a_kernel_comes_down_to_its_division():
    captured("nvptx-int128-division", "julia-1.12.5")
    result = cli_json("reduce", "b", "--ir")
    assert result["size_after"] <= 7 < result["size_before"]
    assert "sdiv i128" in Path(result["path"]).read_text()
    command = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh", julia_of("julia-1.12.5"), result["script"]]
    assert (
        "__divti3" in subprocess.run(command, capture_output=True, text=True, timeout=300, check=False).stderr
    )


def test_an_llvm_from_before_llvm_reduce_is_reduced_too():
    captured("illegal-inttoptr-inliner-llvm6", "julia-1.0.3")
    result = cli_json("reduce", "b", "--ir")
    assert result["size_after"] <= 7 < result["size_before"]
    assert "ptrtoint" in Path(result["path"]).read_text()
    assert set(result["verdicts"]) == {"same", "passes"}
