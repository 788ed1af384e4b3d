"""What capture costs a healthy program, and what a flood of output costs crashkit."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.result import Result, usage_of
from crashkit.examples import reproducers
from crashkit.run import environments
from crashkit.run.scripts import Script

PROGRAMS = Path(__file__).parent / "programs"
CRASHKIT = Path(sys.executable).with_name("crashkit")
PAIRS = 5


def measure() -> list[Result]:
    pins = Script.read(reproducers() / "jax" / "complex-iota-abs" / "program.py").pins()
    assert pins is not None
    python = environments.ensure(pins).python
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [_start_up(folder), _overhead(python, folder), _disk_use(python, folder), _flood(folder)]


def _start_up(folder: Path) -> Result:
    pairs = [
        (usage_of([CRASHKIT, "--help"], folder), usage_of([sys.executable, "-c", ""], folder))
        for _ in range(30)
    ]
    ours, bare = (statistics.median(pair[side].wall for pair in pairs) for side in (0, 1))
    detail = f"{ours * 1000:.0f} ms against {bare * 1000:.0f} ms, medians of 30"
    return Result("crashkit --help", ours / bare, 10, "times a bare interpreter's start", detail)


def _overhead(python: Path, folder: Path) -> Result:
    program: list[str | Path] = [PROGRAMS / "many_compilations.py", "300"]
    captured, bare = [], []
    for _ in range(PAIRS):
        bare.append(usage_of([python, *program], folder))
        captured.append(usage_of([CRASHKIT, "capture", "--python", python, *program], folder))
    assert not any(each.status for each in (*bare, *captured))
    ours, theirs = (statistics.median(each.cpu for each in runs) for runs in (captured, bare))
    detail = f"{ours:.2f} s against {theirs:.2f} s, medians of {PAIRS} alternating runs"
    return Result("capture of 300 JAX compilations", 100 * (ours / theirs - 1), 5, "% more CPU", detail)


def _disk_use(python: Path, folder: Path) -> Result:
    def used(count: int) -> int:
        command: list[str | Path] = [
            CRASHKIT,
            "capture",
            "--python",
            python,
            PROGRAMS / "many_compilations.py",
            str(count),
            "crashes",
        ]
        return int(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)

    few, many = used(30), used(300)
    return Result(
        "disk after 300 compilations", many / few, 1.1, "times that after 30", f"{many:,} and {few:,} bytes"
    )


def _flood(folder: Path) -> Result:
    usage = usage_of(
        [CRASHKIT, "capture", "-o", "flood", "--python", sys.executable, PROGRAMS / "flood.py"], folder
    )
    record = json.loads((folder / "flood" / "crash.json").read_bytes())
    with (folder / "flood" / "output.log").open("rb") as log:
        assert log.readline() == b"the start\n"
    assert "the end" in record["message"]
    detail = f"{usage.wall:.0f} s; the start and the failure were kept"
    return Result("capture of 1 GB of output, half of it not UTF-8", usage.memory / 1e6, 100, "MB", detail)
