"""Reading logs: time against a plain loop, growth with size, memory, one huge line, and grouping."""

from __future__ import annotations

import random
import sys
import tempfile
from pathlib import Path

from benchmarks.result import Result, Usage, usage_of

_SAMPLES = Path(__file__).parent.parent / "tests" / "core" / "logs" / "samples" / "cases"
_FAILURE = _SAMPLES / "jax-complex-iota-abs.log"
_CRASHKIT = (sys.executable, "-m", "crashkit")
_PLAIN_LOOP = """
import re, sys
search = re.compile(r"Check failed|RET_CHECK|Error: ").search
with open(sys.argv[1], encoding="utf-8", errors="replace") as log:
    print(sum(1 for line in log if search(line)))
"""
_READ_EACH = """
import pathlib, sys
import crashkit.cli.summary, crashkit.existing
from crashkit.evidence.pasted import findings_in
from crashkit.logs.decoding import text_of
for path in pathlib.Path(sys.argv[1]).iterdir():
    findings_in(text_of(path, path.name))
"""
_MEGABYTE = 1_000_000
_LOGS = 1_000


def measure() -> list[Result]:
    with tempfile.TemporaryDirectory(prefix="crashkit-") as name:
        folder = Path(name)
        small, large = (_capture(_training_log(folder, size)) for size in (10, 100))
        plain = _best(folder, sys.executable, "-c", _PLAIN_LOOP, "100.log")
        line = _capture(_one_line(folder))
        _many_logs(folder / "many")
        grouped = _best(folder, *_CRASHKIT, "group", "--json", "many", runs=1)
        read = _best(folder, sys.executable, "-c", _READ_EACH, "many", runs=1)
    peak = max(each.memory for each in (small, large, line, grouped))
    return [
        _ratio("a 100 MB log against a plain loop", large, plain, 5),
        _ratio("a 100 MB log against a 10 MB log", large, small, 11),
        _ratio("one 50 MB line against a 100 MB log", line, large, 2),
        _ratio(f"grouping {_LOGS:,} logs against reading them", grouped, read, 1.5),
        Result("peak memory", peak / _MEGABYTE, 150, "MB", "the largest of crashkit's runs above"),
    ]


def _ratio(name: str, ours: Usage, theirs: Usage, limit: float) -> Result:
    return Result(name, ours.cpu / theirs.cpu, limit, "x", f"{ours.cpu:.2f} s and {theirs.cpu:.2f} s of CPU")


def _best(folder: Path, *command: str, runs: int = 3) -> Usage:
    usages = [usage_of(command, folder) for _ in range(runs)]
    if any(each.status for each in usages):
        raise RuntimeError(f"{' '.join(command)} failed")
    return min(usages, key=lambda each: each.cpu)


def _capture(log: Path) -> Usage:
    usage = _best(log.parent, *_CRASHKIT, "capture", "-o", "bundle", "--log", log.name)
    if "RET_CHECK failure" not in (log.parent / "bundle" / "crash.json").read_text():
        raise RuntimeError(f"the failure in {log.name} was not found")
    return usage


def _training_log(folder: Path, megabytes: int) -> Path:
    """Timestamped progress, with XLA's chatter and harmless errors among it, and a crash in the middle."""
    numbers = random.Random(0)
    chatter = (
        "I0304 09:02:11.{}    4177 pjrt_client.cc:301] transfer finished",
        "WARNING: /venv/lib/python3.12/site-packages/jax/_src/core.py:{}: UserWarning: a slow path was taken",
        "eval error: 0.{} failed batches 0",
    )
    path = folder / f"{megabytes}.log"
    with path.open("w") as log:
        for half in (1, 2):
            while log.tell() < megabytes * _MEGABYTE * half // 2:
                for step in range(1_000):
                    number = numbers.randrange(10**6)
                    usual = f"step {step} loss {numbers.random():.6f} grad_norm 1.{number} tokens/s {number}"
                    said = usual if step % 10 else numbers.choice(chatter).format(number)
                    log.write(f"2026-03-02T10:15:{step % 60:02}.{number:07}Z {said}\n")
            log.write(_FAILURE.read_text() if half == 1 else "")
    return path


def _one_line(folder: Path) -> Path:
    """It is full of the beginnings of what the rules look for."""
    piece = 'loc("a"(b.cc:1: Assertion ( : error: File "x ptxas ; %1 = f32[ RET_CHECK failure ( ' * 1_000
    path = folder / "line.log"
    with path.open("w") as log:
        while log.tell() < 50 * _MEGABYTE:
            log.write(piece)
        log.write("\n" + _FAILURE.read_text())
    return path


def _many_logs(folder: Path) -> None:
    folder.mkdir()
    samples = [path.read_text() for path in sorted(_SAMPLES.glob("*.log"))]
    for index in range(_LOGS):
        text = samples[index % len(samples)].replace("/home/user/", f"/home/user{index}/")
        (folder / f"{index}.log").write_text(text)
