"""What a triage costs, against a plain run of the same program."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from benchmarks.result import Result, usage_of
from crashkit.examples import reproducers
from crashkit.run import environments
from crashkit.run.scripts import Script

PROGRAMS = Path(__file__).parent / "programs"
CRASHKIT = Path(sys.executable).with_name("crashkit")
PLAIN_RUNS = 3


def measure() -> list[Result]:
    leak = reproducers() / "jax" / "leaked-activation" / "program.py"
    pins = Script.read(leak).pins()
    assert pins is not None
    python = environments.ensure(pins).python
    return [
        _cost("a short program with a leak", python, [leak], status=0),
        _cost("a healthy training of 5,000 steps", python, [PROGRAMS / "training.py"], status=1),
        _cost(
            "a program that compiles 40 times", python, [PROGRAMS / "many_compilations.py", "40"], status=0
        ),
    ]


def _cost(name: str, python: Path, program: list[str | Path], *, status: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        plain = sorted(usage_of([python, *program], Path(folder)).cpu for _ in range(PLAIN_RUNS))[
            PLAIN_RUNS // 2
        ]
        ours = usage_of([CRASHKIT, "triage", "--python", python, *program], Path(folder))
    assert ours.status == status
    detail = f"{ours.cpu:.1f} s against {plain:.2f} s, the median of {PLAIN_RUNS}"
    return Result(f"triage of {name}", ours.cpu / plain, 8, "plain runs' CPU", detail)
