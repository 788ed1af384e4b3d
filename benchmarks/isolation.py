"""What it costs to isolate a wrong result within a thousand operations."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.result import Result, usage_of
from crashkit.examples import reproducers
from crashkit.matrix import provisioning
from crashkit.matrix.named_environments import definitions_for
from crashkit.run.environments import silent

_PROGRAM = Path(__file__).parent / "programs" / "long_computation.py"
_ENVIRONMENT = "jax-0.10.2"


def measure() -> list[Result]:
    definition = definitions_for(reproducers())[_ENVIRONMENT]
    python = provisioning.provide(_ENVIRONMENT, definition, (), silent).interpreter
    printed = [subprocess.check_output([python, _PROGRAM, "compile"], text=True).split() for _ in range(3)]
    operations, whole = int(printed[0][0]), statistics.median(float(each[1]) for each in printed)
    assert operations >= 1000
    with tempfile.TemporaryDirectory() as name:
        command: list[str | Path] = [
            sys.executable,
            "-m",
            "crashkit",
            "isolate",
            "--python",
            python,
            "-o",
            "b",
            _PROGRAM,
        ]
        ours = usage_of(command, Path(name))
        (finding,) = json.loads(Path(name, "b", "isolated", "isolation.json").read_text())["findings"]
    assert (finding["ops"], finding["pass"]) == (["stablehlo.dynamic_slice"] * 2, "algsimp")
    detail = f"{ours.cpu:.1f} s for the whole command against {whole:.2f} s, in {operations:,} operations"
    return [Result("isolation", ours.cpu / whole, 50, "compilations of the whole", detail)]
