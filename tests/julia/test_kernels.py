"""The GPU compilers' hooks, against doubles that really compile to PTX, and against GPUCompiler where it is."""

import os
import subprocess

import pytest

from julia_programs import BACK_END_BUG, DOUBLES, HEALTHY_KERNEL, TRACKED_ARGUMENT, TRACKED_CAUSE
from support import capture, cli, cli_json, failing_module, julia_of, line_of, write

pytestmark = pytest.mark.usefixtures("julia")

SHARE = "share(::Ptr{Int128}, ::Ptr{Int128}, ::Ptr{Int128})"


def test_a_back_end_bug_has_its_kernel_and_module_from_the_first_run():
    program = write("kernels.jl", BACK_END_BUG.format(compiler="GPUCompiler"))
    _, crash = capture("--no-check", program, env=DOUBLES)
    assert (crash["kind"], crash["unit"], crash["causes"]) == ("internal-error", SHARE, [])
    assert crash["user_location"]["line"] == line_of(program, "function share")
    assert "sdiv i128" in failing_module()
    result = cli_json("replay", "b")
    assert (result["verdict"], result["replayed"]) == ("same", "ir")


@pytest.mark.parametrize("interface", ["f", "ft", "specTypes", "stages"])
def test_a_kernel_error_is_the_users_and_names_the_field(interface):
    program = write("kernels.jl", TRACKED_ARGUMENT.format(compiler="GPUCompiler"))
    result, crash = capture(program, env={**DOUBLES, "DOUBLE_INTERFACE": interface})
    assert (crash["kind"], crash["notes"]) == ("user-error", [])
    assert crash["unit"].startswith("fill_in(::Ptr{UInt64}, ::Int64, ::Broadcasted{")
    assert crash["user_location"]["line"] == line_of(program, "cufunction")
    assert TRACKED_CAUSE in result.stderr


@pytest.mark.parametrize("release", ["1.0.3", "1.10.4"])
def test_an_abort_under_cudanative_names_the_argument_behind_it(release):
    text = TRACKED_ARGUMENT.format(compiler="CUDAnative")
    program = write("kernels.jl", text)
    _, crash = capture("--julia", julia_of(f"julia-{release}"), program, env=DOUBLES)
    assert (crash["kind"], crash["signal"]) == ("verifier", "SIGABRT")
    first_line = (
        "address(source" if release == "1.0.3" else "function fill_in"
    )  # Where it says a method begins.
    assert crash["user_location"]["line"] == line_of(program, first_line)
    (cause,) = crash["causes"]
    assert cause["summary"].startswith(TRACKED_CAUSE)
    assert "tracked array" in cause["cure"]


def test_invalid_ir_is_unsupported_and_gives_each_reason_its_line():
    program = write(
        "kernels.jl",
        """
        using GPUCompiler
        scale = 2
        function chatty(out)
            println(scale)
            show(scale)
            return nothing
        end
        GPUCompiler.cufunction(chatty, Tuple{Ptr{Float32}})
        """,
    )
    _, crash = capture(program, env=DOUBLES)
    assert (crash["kind"], crash["unit"]) == ("unsupported", "chatty(::Ptr{Float32})")
    assert crash["user_location"]["line"] == 4
    reasons = crash["message"].splitlines()[1:]
    assert [each.rpartition("(call to ")[2] for each in reasons] == [
        f"println) at {program.absolute()}:4",
        f"show) at {program.absolute()}:5",
    ]


@pytest.mark.parametrize("compiler", ["GPUCompiler", "CUDAnative"])
def test_healthy_kernels_compile_once_and_reflection_still_works(compiler):
    text = HEALTHY_KERNEL.format(compiler=compiler) + (
        f"for _ in 1:3 {compiler}.cufunction(twice, Tuple{{Ptr{{Float32}},Float32}}) end\n"
        f"println({compiler}.compilations[])\n"
        f"{compiler}.@device_code {compiler}.cufunction(twice, Tuple{{Ptr{{Int}},Int}})\n"
    )
    result = cli("capture", write("kernels.jl", text), env=DOUBLES)
    assert (result.returncode, result.stdout) == (0, "true\n1\nreflected\n"), result.stderr
    assert not os.path.exists("crashes")


def test_a_kernel_is_recorded_after_the_program_has_cleared_the_hook():
    text = TRACKED_ARGUMENT.format(compiler="CUDAnative").replace(
        "\nmutable", "\nCUDAnative.compile_hook[] = nothing\nmutable"
    )
    _, crash = capture("--no-check", write("kernels.jl", text), env=DOUBLES)
    assert crash["causes"][0]["summary"].startswith(TRACKED_CAUSE)


def test_a_finished_kernel_is_not_blamed_for_a_later_crash():
    text = HEALTHY_KERNEL.format(compiler="CUDAnative") + (
        'struct Marker end\necho(tag) = Base.llvmcall("ret i32 7", Int32, Tuple{Marker}, tag)\necho(Marker())\n'
    )
    _, crash = capture(write("kernels.jl", text), env=DOUBLES)
    assert (crash["kind"], crash["unit"]) == ("signal", "echo(::Marker)")


REAL = """
using GPUCompiler
module Runtime
    signal_exception() = return
    malloc(size) = C_NULL
    report_oom(size) = return
    report_exception(exception) = return
    report_exception_name(exception) = return
    report_exception_frame(index, func, file, line) = return
end
struct Parameters <: AbstractCompilerParams end
GPUCompiler.runtime_module(::CompilerJob{<:Any,Parameters}) = Runtime
function to_ptx(f, types)
    config = CompilerConfig(PTXCompilerTarget(cap = v"7.0"), Parameters(); kernel = true)
    JuliaContext(_ -> GPUCompiler.compile(:asm, CompilerJob(methodinstance(typeof(f), types), config)))
end
struct Holder
    values::Vector{Float32}
end
first_of(out, holder) = (unsafe_store!(out, holder.values[1]); nothing)
chatty(out) = (println(unsafe_load(out)); nothing)
share(out) = (unsafe_store!(out, Base.sdiv_int(unsafe_load(out, 1), unsafe_load(out, 2))); nothing)
"""


@pytest.mark.parametrize(
    ("launch", "kind", "shown"),
    [
        ("first_of, Tuple{Ptr{Float32},Holder}", "user-error", "argument 3 .values is a Vector{Float32}"),
        ("chatty, Tuple{Ptr{Float32}}", "unsupported", "Reason: unsupported"),
        ("share, Tuple{Ptr{Int128}}", "internal-error", "ir/input.ll (fails the same way alone)"),
    ],
)
def test_the_real_gpucompiler(julia, launch, kind, shown):
    found = [julia, "--startup-file=no", "-e", 'exit(Base.find_package("GPUCompiler") === nothing)']
    if subprocess.run(found, check=False).returncode:
        pytest.skip(
            "GPUCompiler.jl is not installed for Julia 1.10; set JULIA_PROJECT to a project that has it"
        )
    result, crash = capture(write("kernels.jl", f"{REAL}to_ptx({launch})\n"))
    assert (crash["kind"], crash["unit"].partition("(")[0]) == (kind, launch.partition(",")[0])
    assert shown in result.stderr.rpartition("\njulia: ")[2]
