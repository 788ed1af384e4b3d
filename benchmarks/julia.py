"""What capture costs a healthy Julia program."""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.result import Result, usage_of
from crashkit import plugins
from crashkit.run.environments import silent

PROGRAM = Path(__file__).parent / "programs" / "many_methods.jl"
CRASHKIT = Path(sys.executable).with_name("crashkit")
RELEASES = ("1.10.4", "1.12.5")
PAIRS = 5


def measure() -> list[Result]:
    with tempfile.TemporaryDirectory() as name:
        return [_overhead(release, Path(name)) for release in RELEASES]


def _overhead(release: str, folder: Path) -> Result:
    julia = plugins.language("julia").release(release, silent)
    captured, bare = [], []
    for _ in range(PAIRS):
        bare.append(usage_of([julia, PROGRAM], folder))
        captured.append(usage_of([CRASHKIT, "capture", "--julia", julia, PROGRAM], folder))
    assert not any(each.status for each in (*bare, *captured))
    ours, theirs = (statistics.median(each.cpu for each in runs) for runs in (captured, bare))
    detail = f"{ours:.2f} s against {theirs:.2f} s, medians of {PAIRS} alternating runs"
    return Result(
        f"capture of 300 methods on Julia {release}", 100 * (ours / theirs - 1), 15, "% more CPU", detail
    )
