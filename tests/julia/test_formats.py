"""Julia's log formats that no release here prints on demand. The samples are written for these tests."""

import pytest

from crashkit import plugins
from crashkit.logs.reader import read_failures
from crashkit.logs.signature import signature_of
from crashkit_julia.methods import readable
from support import capture, write

LAUNCH = "Stacktrace:\n [1] launch(n::Int64)\n   @ Main /home/ada/sim.jl:9\n"
FRAMES = "emit_call at /build/src/codegen.cpp:3100\nstep at /home/ada/sim.jl:9\n"


def read(log):
    return read_failures([log], plugins.log_rules())


@pytest.mark.parametrize(
    "head",
    [
        "signal (11): Segmentation fault\nin expression starting at /home/ada/sim.jl:20",
        "[71] signal (11.1): Segmentation fault",
        "[71] signal 11 (2): Segmentation fault: 11",
        "Exception: EXCEPTION_ACCESS_VIOLATION at 0x6b5f -- emit_call at /build/src/codegen.cpp:3100",
    ],
)
def test_every_generation_of_signal_dump_reads_alike(head):
    (failure,) = read(f"{head}\n{FRAMES}Allocations: 5 (Pool: 5; Big: 0); GC: 0\n")
    assert (failure.frontend, failure.kind, failure.signal, failure.phase) == (
        "julia",
        "signal",
        "SIGSEGV",
        "compile",
    )
    assert (failure.compiler_location.line, failure.user_location.line) == (3100, 9)


def test_an_overflow_in_inference_is_one_bug_in_every_wording():
    logs = [
        "Internal error: encountered unexpected error in runtime:\nStackOverflowError()\n",
        "Internal error: stack overflow in type inference of head(NTuple{900, Int64}).\n",
        "Internal error: during type inference of\ntail(NTuple{5000, Char})\nEncountered stack overflow.\n",
    ]
    assert len({signature_of(*read(log)) for log in logs}) == 1


def test_a_segfault_after_an_internal_error_is_a_failure_of_its_own():
    log = 'Internal error: encountered unexpected error during compilation of step:\nErrorException("bad phi")\n'
    first, second = read(f"{log}\n[5] signal (11.1): Segmentation fault\n{FRAMES}")
    assert (first.kind, first.unit, first.signal, second.kind) == ("internal-error", "step", None, "signal")


@pytest.mark.parametrize(
    ("text", "kind", "needle"),
    [
        ("LLVM error: Cannot select: intrinsic", "internal-error", "LLVM ERROR: Cannot select"),
        ("Out of GPU memory trying to allocate 9.000 GiB", "out-of-memory", "Out of GPU memory"),
        ("CUDA driver not found", "environment", "CUDA driver"),
        ("CUDA error: bad toolchain (code 222, ERROR_UNSUPPORTED_PTX_VERSION)", "environment", "code 222"),
        ("ArgumentError: Package CUDA not found in current path.", "environment", "Package CUDA"),
        (
            "NSError: Compiler encountered an internal error (AGXMetalG13X, code 3)",
            "internal-error",
            "Compiler",
        ),
        (
            "GPU compilation of f(Int64) failed\nKernelError: kernel returns a value of type `Int64`",
            "user-error",
            "returns",
        ),
        (
            "GPUCompiler.jl encountered an unexpected internal error.\n\nInternalCompilerError: isempty(uses)",
            "internal-error",
            "isempty(uses)",
        ),
        ("DomainError with -1.0", "program-error", "DomainError"),
    ],
)
def test_an_exception_has_its_kind_and_the_users_line(text, kind, needle):
    (failure,) = read(f"ERROR: LoadError: {text}\n{LAUNCH}")
    assert (failure.frontend, failure.kind, failure.user_location.line) == ("julia", kind, 9)
    assert needle in failure.message


def test_cudanatives_debug_log_names_the_kernel_that_never_finished():
    started = '┌ Debug: (Re)compiling function\n┌ Debug: Module entry point:\n│   LLVM.name(entry) = "{}"\n'
    log = f"{started.format('ptxcall_a_1')}┌ Debug: Compiled a\n{started.format('ptxcall_b_2')}Illegal inttoptr\n"
    assert [(each.kind, each.unit) for each in read(log)] == [("verifier", "ptxcall_b_2")]


def test_other_programs_errors_are_not_julias():
    assert "julia" not in [each.frontend for each in read("ERROR: No matching distribution found for jaxx\n")]


@pytest.mark.parametrize(
    ("types", "method"),
    [
        ("Tuple{typeof(Main.f), Dict{Int64, Main.A}, Tuple{}}", "f(::Dict{Int64, A}, ::Tuple{})"),
        ("Tuple{Type{Main.Point{2}}, Int64}", "Point{2}(::Int64)"),
        ("Tuple{Main.Layer, T} where T", "(::Layer)(::T)"),
    ],
)
def test_a_signature_reads_as_a_call(types, method):
    assert readable(types) == method


def test_versions_come_from_versioninfo_and_the_package_status():
    log = "Julia Version 1.10.4\n  LLVM: libLLVM-15.0.7 (ORCJIT)\n  [052768ef] CUDA v5.4.2\n- GPUCompiler: 0.26.5\n"
    write("pasted.txt", f"{log}Illegal inttoptr\n")
    environment = capture("--log", "pasted.txt")[1]["environment"]
    assert environment["interpreter"]["version"] == "1.10.4"
    assert {"libLLVM": "15.0.7", "CUDA": "5.4.2", "GPUCompiler": "0.26.5"}.items() <= environment[
        "packages"
    ].items()
