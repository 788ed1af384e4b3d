"""`workaround` on the real Catalyst."""

from pathlib import Path

import msgspec
import pytest

import crashkit
from crashkit_catalyst import workarounds
from support import REPRODUCERS, capture, python_of, write
from workaround_support import by_name, outcomes, run_with

# One step of gradient descent on the model, from its closed form <Z> = cos(feature) cos(angle).
STEP = [0.30238991, 0.29629736, 0.29868301]


@pytest.mark.parametrize(
    ("release", "offered", "parameter_shift"),
    [("0.13.0", ["diff-method", "gradient-method"], []), ("0.15.0", ["gradient-method"], ["same"])],
)
def test_the_hybrid_model_gets_what_works_in_its_release(release, offered, parameter_shift, monkeypatch):
    """On 3 qubits, where it fails as on 22 in a fraction of the time. Only the changes to gradients are tried."""
    python, case = python_of(f"catalyst-{release}"), REPRODUCERS / "catalyst" / "hybrid-model-adjoint"
    program = write("model.py", (case / "program.py").read_text().replace("QUBITS = 22", "QUBITS = 3"))
    capture("--no-check", "--python", python, program)
    monkeypatch.setenv("CRASHKIT_CACHE_DIR", str(Path("no other releases").absolute()))
    about_gradients = workarounds.remedies()[:2]
    monkeypatch.setattr(workarounds, "remedies", lambda: about_gradients)
    result = msgspec.to_builtins(crashkit.workaround("b"))
    assert list(by_name(result)) == offered
    assert outcomes(result, "diff-method") == parameter_shift
    for each in result["workarounds"]:
        assert each["compared"]
        printed = run_with(each, python, program)
        assert list(map(float, printed.strip("[]\n").split())) == pytest.approx(STEP, abs=1e-6)
