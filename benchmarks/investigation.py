"""What a whole investigation costs, in runs of the program."""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path

import crashkit
from benchmarks.result import Result, usage_of
from crashkit.analysis import workarounds
from crashkit.examples import reproducers
from crashkit.matrix import provisioning
from crashkit.matrix.named_environments import definitions_for
from crashkit.reduce import ir, source
from crashkit.run.environments import silent

CRASHKIT = Path(sys.executable).with_name("crashkit")
CASES = {"jax/dot-transpose": "jax-0.6.2", "catalyst/adjoint-two-expvals": "catalyst-0.13.0"}
COLD_RUNS = 3


def measure() -> list[Result]:
    return [_cost(case, environment) for case, environment in CASES.items()]


def _cost(case: str, environment: str) -> Result:
    python = provisioning.provide(
        environment, definitions_for(reproducers())[environment], (), silent
    ).interpreter
    program = reproducers() / case / "program.py"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cold = statistics.median(usage_of([python, program], folder).cpu for _ in range(COLD_RUNS))
        used = usage_of([CRASHKIT, "investigate", "--python", python, "-o", "b", program], folder)
        bundle = crashkit.load(folder / "b")
        found = workarounds.stored(bundle)
        assert used.status == 0
        assert all((found and found.workarounds, ir.stored(bundle), source.stored(bundle))), (
            "a step gave nothing"
        )
    detail = f"{used.cpu:.0f} s against {cold:.2f} s, the median of {COLD_RUNS}"
    return Result(f"investigate {case}", used.cpu / cold, 60, "cold runs' CPU", detail)
