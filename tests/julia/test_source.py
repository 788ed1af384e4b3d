"""`reduce --source` on the real Julia. The passes themselves are tested without it, in tests/core."""

import os
import subprocess
from pathlib import Path

import pytest

from crashkit.run.plan import Confinement, RunPlan
from crashkit.run.supervisor import run_detached
from crashkit_julia import launch
from support import capture, cli_json, julia_of, write

pytestmark = pytest.mark.usefixtures("julia")


def test_a_program_of_many_files_and_data_becomes_a_few_lines():
    write("weights.txt", "0.25\n0.5\n")
    write(
        "lib/Buffers/src/Buffers.jl",
        """
        module Buffers
        export locate
        include("addresses.jl")
        "Where the heaviest weight would go."
        function locate(weights::Vector{Float64})
            heaviest = maximum(weights)
            return heaviest > 0 ? as_address(heaviest) : nothing
        end
        end
        """,
    )
    write(
        "lib/Buffers/src/addresses.jl",
        """
        @noinline as_address(bits::Float64) = Core.bitcast(Core.LLVMPtr{UInt8,3}, bits)
        @noinline as_address(bits::Int) = Ptr{UInt8}(bits)
        """,
    )
    write("loading.jl", "load(path) = parse.(Float64, readlines(path))\n")
    Path("run.jl").write_bytes(
        '\ufeffpush!(LOAD_PATH, "lib")\r\nusing Buffers\r\ninclude("loading.jl")\r\n'
        "for época in 1:3\r\n\tprintln(locate(load(ARGS[1])))\r\nend".encode()
    )
    _, crash = capture(
        "--no-check", "run.jl", "weights.txt", env={"JULIA_DEPOT_PATH": f"{Path.cwd() / 'depot'}:"}
    )
    result = cli_json("reduce", "b", "--source", "--jobs=1")
    header, *lines = Path(result["path"]).read_text().splitlines()
    assert header == "# Fails on Julia 1.10.4"
    assert lines == ["as_address(bits) = Core.bitcast(Core.LLVMPtr{UInt8,1}, bits)", "as_address(1.0)"]
    assert result["tests"] < 40
    assert (result["needs_data"], result["variables"]) == (False, {})

    write("elsewhere/alone.jl", "\n".join(lines))
    os.chdir("elsewhere")
    assert capture("--no-check", "alone.jl")[1]["signature"] == crash["signature"]


@pytest.mark.parametrize("release", ["1.0.3", "1.12.5"])
def test_a_mock_has_the_type_and_the_shape_and_none_of_the_data(release):
    program = write(
        "values.jl",
        f"""
        include("{launch.PROBE / "notes.jl"}")
        struct Batch{{T}}
            inputs::T
            count::Int
        end
        for value in Any[fill(7f0, 2, 3), (x = 7.7, name = "7"), [Batch(UInt8[7, 7], 2)]]
            text = CrashkitNotes.Mocks.like(value)
            mock = eval(Meta.parse(text))
            println(typeof(mock) == typeof(value), " ", length(mock) == length(value), " ", text)
        end
        """,
    )
    printed = subprocess.run(
        [julia_of(f"julia-{release}"), program], capture_output=True, text=True, check=True
    )
    assert printed.stdout.splitlines() == [
        "true true ones(Float32, 2, 3)",
        'true true (x = 1.0, name = "")',
        "true true fill(Batch(ones(UInt8, 2), 2), 1)",
    ]


def test_a_confined_julia_precompiles_into_a_depot_of_its_own(julia, tmp_path):
    write("depot/packages/note.txt", "the user's")
    write("scratch/Local/src/Local.jl", "module Local\nanswer() = 42\nend\n")
    scratch = tmp_path / "scratch"
    plan = RunPlan(
        command=(str(julia), "-e", "using Local; print(Local.answer())"),
        language="julia",
        variables={"JULIA_LOAD_PATH": str(scratch), "JULIA_DEPOT_PATH": f"{tmp_path / 'depot'}:"},
        confinement=Confinement(scratch),
    )
    outcome = run_detached(launch.instrument(plan, scratch, ()), scratch)
    assert outcome.logs[0].read_text() == "42"
    assert list(scratch.rglob("compiled/*/Local*.ji"))
    assert os.listdir("depot") == ["packages"]
