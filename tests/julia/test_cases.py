"""Real Julia crashes: each is captured as what it is, on its own release, and replays the same."""

import os
import shutil
from pathlib import Path

import pytest

from support import REPRODUCERS, capture, cli_json, failing_module, julia_of, line_of, tools_of

POINTERS = "(::Ptr{Float32}, ::Float32)"
ABORT = (134, "SIGABRT")
SEGFAULT = (139, "SIGSEGV")

# name: release, kind, status, signal, text in the failure, text on the user's line, unit, text in the IR, replayed
CASES = {
    "atomic-replace-split-on-stack": (
        *("1.10.4", "signal", *SEGFAULT, "Segmentation fault"),
        *("function close_once", "close_once()", "cmpxchg", "ir"),
    ),
    "bitcast-float-to-llvmptr": (
        *("1.12.5", "internal-error", *ABORT, "LLVM ERROR: Cannot select"),
        *("Core.bitcast", "as_address(::Float64)", "inttoptr double", "program"),
    ),
    "illegal-inttoptr-boxed-argument": (
        *("1.10.4", "verifier", *ABORT, "Illegal inttoptr"),
        *("kernel(arg::", "kernel(::Tracked)", "ptrtoint", "ir"),
    ),
    "illegal-inttoptr-inliner-llvm6": (
        *("1.0.3", "verifier", *ABORT, "llvm-gc-invariant-verifier.cpp:178"),
        *("kernel(arg, step)", "kernel", "ptrtoint", "ir"),
    ),
    "inference-overflow-long-tuple": (
        *("1.10.4", "internal-error", 0, None, "stack overflow in type inference"),
        *("words[1:5]", "opening(::NTuple{3000, String})", None, "program"),
    ),
    "llvmcall-ghost-argument": (
        *("1.12.5", "signal", *SEGFAULT, "llvm_type_rewrite"),
        *("Base.llvmcall", "echo(::Marker)", None, "program"),
    ),
    "nvptx-bang-in-symbol": (
        *("1.12.5", "unsupported", *ABORT, "Symbol name with unsupported characters"),
        *("weigh!(out", f"weigh!{POINTERS}", "nvptx64", "ir"),
    ),
    "nvptx-int128-division": (
        *("1.12.5", "internal-error", *ABORT, 'Undefined external symbol "__divti3"'),
        *("function share", "share(::Ptr{Int128}, ::Ptr{Int128}, ::Ptr{Int128})", "sdiv i128", "ir"),
    ),
    "ptxas-unresolved-host-call": (
        *("1.12.5", "internal-error", 1, None, "Unresolved extern function"),
        *("weigh(out", f"weigh{POINTERS}", "nvptx64", "ir"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_case_is_captured_and_replays_the_same_elsewhere(name, monkeypatch):
    release, kind, status, signal, needle, source, unit, in_module, replayed = CASES[name]
    if name.startswith("ptxas"):
        monkeypatch.setenv("PATH", str(tools_of(f"julia-{release}")), prepend=os.pathsep)
    program = Path(shutil.copy(REPRODUCERS / "julia" / name / "program.jl", "."))
    # Now and then the stack of this one runs out inside malloc, and Julia deadlocks instead.
    attempts, limit = (3, ["--timeout", "60"]) if name == "inference-overflow-long-tuple" else (1, [])
    for _ in range(attempts):
        result, crash = capture(*limit, "--julia", julia_of(f"julia-{release}"), program)
        if result.returncode != 124:
            break

    assert (result.returncode, crash["signal"]) == (status, signal)
    assert (crash["frontend"], crash["kind"], crash["phase"], crash["unit"]) == (
        "julia",
        kind,
        "compile",
        unit,
    )
    assert needle in "\n".join([crash["message"], *crash["frames"]])
    assert not any("_ZN" in frame for frame in crash["frames"])
    assert crash["user_location"]["file"] == str(program.absolute())
    assert crash["user_location"]["line"] == line_of(program, source)
    assert crash["environment"]["packages"]["julia"] == release
    assert f"Julia Version {release}" in Path("b/environment.txt").read_text()
    assert in_module in failing_module() if in_module else crash["ir"] == []
    if name.startswith("ptxas"):
        assert ".extern .func" in Path("b/ir/kernel.ptx").read_text()

    program.unlink()
    shutil.move("b", "moved")
    if replayed == "ir":
        shutil.rmtree("moved/sources")
    for _ in range(attempts):
        result = cli_json("replay", *limit, "moved")
        if result["verdict"] != "timeout":
            break
    assert (result["verdict"], result["replayed"]) == ("same", replayed)
