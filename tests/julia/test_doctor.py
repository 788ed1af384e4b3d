"""The doctor on the real Julia."""

import pytest

from installations import problems
from support import cli_json, julia_of, write


@pytest.mark.parametrize("version", ["1.0.3", "1.12.5"])
def test_a_pinned_julia_is_healthy(version):
    checkup = cli_json("doctor", "--julia", julia_of(f"julia-{version}"))
    assert checkup["problems"] == []
    assert checkup["environment"]["interpreter"]["version"] == version
    assert checkup["frontends"][0]["works"]


def test_a_project_that_is_not_instantiated():
    uuids = {"CUDA": "052768ef-5323-5732-b1bb-66c8b64840ba", "Printf": "de0858da-6303-5e67-8744-51eddeeeb8d7"}
    write("Project.toml", "[deps]\n" + "".join(f'{name} = "{uuid}"\n' for name, uuid in uuids.items()))
    (problem,) = problems("--julia", julia_of("julia-1.10.4"), env={"JULIA_PROJECT": "."}).values()
    assert problem["summary"].endswith("not installed: CUDA")
    assert problem["cure"].endswith("'using Pkg; Pkg.instantiate()'")


def test_an_option_that_llvm_does_not_know():
    found = problems("--julia", julia_of("julia-1.10.4"), env={"JULIA_LLVM_ARGS": "-no-such-option"})
    assert [each["cure"] for each in found.values()] == ["unset JULIA_LLVM_ARGS"]
