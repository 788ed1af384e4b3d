"""Real Catalyst crashes: each is captured as what it is, and replays the same."""

import shutil
from pathlib import Path

import pytest

from support import REPRODUCERS, capture, cli_json, failing_module, line_of

QFUNC = "invalid qfunc symbol in adjoint op"
ABORT = ("compile", "SIGABRT")
ERROR = ("compile", None)

# name: kind, phase, signal, text in the message, text on the user's line, the module's name
CASES = {
    "adjoint-dynamic-allocation": ("unsupported", *ERROR, "Unhandled operation in adjoint", "qjit(", "undo"),
    "adjoint-two-expvals": ("assertion", *ABORT, QFUNC, "qjit(", "grad.pair"),
    "enzyme-constant-argument": ("assertion", *ABORT, "DIFFE_TYPE::DUP_NONEED", "qjit(", "grad._lambda_"),
    "fft-not-bufferized": ("unsupported", *ERROR, "op was not bufferized", "jnp.fft.fft", "spectrum"),
    "grad-device-without-wires": ("verifier", *ERROR, "not free of quantum ops", "qjit(", "grad.tilt"),
    "grad-one-shot-enzyme": ("internal-error", *ERROR, "Enzyme: failed to deduce type", "qjit(", "grad.tilt"),
    "graph-decomposition-adder": ("internal-error", *ABORT, "GraphSolverFailedError", "qjit(", "add"),
    "hybrid-model-adjoint": ("assertion", *ABORT, QFUNC, "slope =", "grad.squared_error"),
    "input-array-overwritten": ("program-error", "run", None, "WRONG RESULT", "assert ", None),
    "jacobian-of-vmap": ("assertion", *ABORT, "Use leaves the current parent", "qjit(", "grad.vmap.tilt"),
    "link-pivoted-qr": ("unsupported", "link", None, "undefined symbol: lapack_dgeqp3_ffi", "qjit(", "work"),
    "stack-overflow-in-loop": ("signal", "run", "SIGSEGV", "stack overflow", "qjit(", "churn"),
    "to-ppr-controlled-gate": ("assertion", *ABORT, "incorrect # of replacement values", "qjit(", "program"),
    "value-and-grad-argnums": ("verifier", *ERROR, "op result types do not match", "qjit(", "grad.weighted"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_case_is_captured_and_replays_the_same_elsewhere(name):
    kind, phase, signal, needle, source, unit = CASES[name]
    program = Path(shutil.copy(REPRODUCERS / "catalyst" / name / "program.py", "."))
    _, crash = capture("--no-check", program)

    assert (crash["frontend"], crash["kind"], crash["phase"], crash["signal"]) == (
        "catalyst",
        kind,
        phase,
        signal,
    )
    assert needle in crash["message"]
    assert crash["user_location"]["line"] == line_of(program, source)
    assert (crash["unit"], crash["notes"]) == (unit, [])
    assert failing_module().startswith(f"module @{unit} ") if unit else crash["ir"] == []

    program.unlink()
    shutil.move("b", "moved")
    if unit:
        shutil.rmtree("moved/sources")
    result = cli_json("replay", "moved")
    assert (result["verdict"], result["replayed"]) == ("same", "ir" if unit else "program")
