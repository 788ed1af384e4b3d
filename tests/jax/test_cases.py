"""Real JAX crashes: each is captured as what it is, and replays the same."""

import shutil
from pathlib import Path

import pytest

from support import REPRODUCERS, capture, cli_json, failing_module, line_of

SHAPE_CHECK = "ShapeUtil::Compatible(old_instruction->shape(), new_instruction->shape())"

# name: kind, phase, signal, text in the message, text on the user's line, text in the module, replayed
CASES = {
    "branch-on-tracer": ("user-error", "trace", None, "boolean conversion", "if size >", None, "program"),
    "complex-iota-abs": ("assertion", "compile", "SIGABRT", SHAPE_CHECK, "jnp.abs", "@jit_weigh", "ir"),
    "complex-order": ("assertion", "compile", "SIGABRT", "unhandled direction", "print(", "compare", "ir"),
    "dilated-window": ("program-error", "run", None, "MISCOMPILE", "assert (", None, "program"),
    "dot-transpose": ("verifier", "compile", None, "shape equal to", "dot_general", "dot_general", "ir"),
    "empty-rfft": ("verifier", "lower", None, "Cannot lower jaxpr with verifier", "rfft(", "fft", "program"),
    "high-rank": (
        "out-of-memory",
        "compile",
        "SIGABRT",
        "std::bad_alloc",
        ".compile()",
        "@jit_overlap",
        "ir",
    ),
    "int4-matmul": ("unsupported", "compile", None, "s4 is currently only", "jnp.matmul", "xi4>", "ir"),
    "leaked-activation": ("user-error", "trace", None, "unexpected tracer", "jnp.tanh", None, "program"),
    "mask-changes-shape": ("user-error", "trace", None, "must be concrete", "readings >= 0", None, "program"),
    "nested-dynamic-slice": ("program-error", "run", None, "MISCOMPILE", "assert (", None, "program"),
    "nested-loop": ("signal", "compile", "SIGSEGV", "Segmentation", "print(", "@jit_drain", "ir"),
    "ordered-callback": (
        "assertion",
        "run",
        "SIGABRT",
        "has_layout()",
        "jit(noisy)",
        "@jit_noisy",
        "program",
    ),
    "rank7-reduce": ("signal", "run", "SIGSEGV", "Segmentation", "total =", "5x1x2x2x8x8x8", "ir"),
    "sharded-fft": (
        "internal-error",
        "compile",
        None,
        "IsMonotonicWithDim0",
        "print(",
        "@jit_self_filter",
        "ir",
    ),
    "sharded-scan-x64": (
        "verifier",
        "compile",
        None,
        "different element types",
        "lax.scan",
        "@jit_residual",
        "ir",
    ),
    "slow-fold": ("timeout", "compile", None, "Constant folding an instruction", "blur =", "600x600", "ir"),
    "transformer-dot-transpose": (
        "assertion",
        "compile",
        "SIGABRT",
        SHAPE_CHECK,
        "dot_general",
        "@jit_train",
        "ir",
    ),
}
LIMITS = {"high-rank": ["--memory", "1G"], "slow-fold": ["--timeout", "15"]}
FRAMES = {"nested-loop": "xla::XlaBuilder::While(", "complex-iota-abs": "xla::AlgebraicSimplifier::RunImpl("}


@pytest.mark.parametrize("name", CASES)
def test_a_case_is_captured_and_replays_the_same_elsewhere(name):
    kind, phase, signal, needle, source, in_module, replayed = CASES[name]
    program = Path(shutil.copy(REPRODUCERS / "jax" / name / "program.py", "."))
    _, crash = capture(*LIMITS.get(name, ()), program)

    assert (crash["frontend"], crash["kind"], crash["phase"], crash["signal"]) == ("jax", kind, phase, signal)
    assert needle in crash["message"]
    assert crash["user_location"]["line"] == line_of(program, source)
    assert crash["notes"] == []
    assert in_module in failing_module() if in_module else crash["ir"] == []
    assert name not in FRAMES or any(frame.startswith(FRAMES[name]) for frame in crash["frames"])
    if replayed == "ir" and name != "nested-loop":  # That one dies before there is any HLO to dump.
        (dumped,) = Path("b/dump").glob("*before_optimizations.txt")
        assert crash["unit"] in dumped.name

    program.unlink()
    shutil.move("b", "moved")
    if replayed == "ir":
        shutil.rmtree("moved/sources")
    result = cli_json("replay", "moved")
    assert (result["verdict"], result["replayed"]) == ("same", replayed)
