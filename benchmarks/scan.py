"""What the scan costs over parsing, and how often it speaks up, on the sources of optax and flax."""

from __future__ import annotations

import ast
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from uv import find_uv_bin

from benchmarks.result import Result
from crashkit.api.checks import scan

_CORPUS = ("optax==0.2.9", "flax==0.12.8")
_ROUNDS = 3


def _cpu_of(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def measure() -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [find_uv_bin(), "pip", "install", "-q", "--no-deps", "--target", folder, *_CORPUS], check=True
        )
        sources = [each.read_bytes() for each in sorted(Path(folder).rglob("*.py"))]

        def parse() -> None:
            for each in sources:
                ast.parse(each)

        result = scan(folder, exclude=["*.ipynb"])
        assert (result.files, result.skipped) == (len(sources), ())
        rounds = [
            (_cpu_of(parse), _cpu_of(lambda: scan(folder, exclude=["*.ipynb"]))) for _ in range(_ROUNDS)
        ]
    parsing, scanning = map(min, zip(*rounds, strict=True))
    lines, findings = sum(each.count(b"\n") for each in sources), len(result.findings)
    return [
        Result(
            "scan",
            scanning / parsing,
            5,
            "times the CPU of ast.parse",
            f"{scanning:.2f} s against {parsing:.2f} s, for {len(sources)} files",
        ),
        Result(
            "scan's alarms", findings / lines * 5000, 1, "per 5,000 lines", f"{findings} in {lines:,} lines"
        ),
    ]
