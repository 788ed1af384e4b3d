"""What the reducer of Python programs should know about JAX."""

from __future__ import annotations

from crashkit import Crash, Phase
from crashkit.abilities.source import PythonHints
from crashkit_jax.experiments import PROBE
from crashkit_jax.reduce import FAILED_CHECK

_JAX = 'MODULE("jax")'


def python_hints(crash: Crash) -> PythonHints:
    calls = {
        f"{_JAX}.jit(FUNCTION)(*ARGUMENTS)": "",
        f"{_JAX}.jit({_JAX}.grad(lambda *args: FUNCTION(*args).sum()))(*ARGUMENTS)": "grad|vjp|jacrev|hessian",
    }
    if crash.phase == Phase.RUN:  # A program that does not wait may end before its computation fails.
        calls = {f"print({call})": sign for call, sign in calls.items()}
    return PythonHints(
        preload=("jax", "jax.numpy", "numpy.random", "jaxlib.mlir.dialects.mhlo"),
        probe=PROBE / "mocks.py",
        aliases={"jax.numpy": "jnp"},
        compiled_calls=calls,
        last_words=FAILED_CHECK,
    )


def has_drifted(original: str, candidate: str) -> bool:
    """XLA's messages name the operation or the check, so the signature is enough."""
    return False
