"""How far `reduce --source` gets and at what cost, beside Shrink Ray.

Shrink Ray may use the CPU time that a row allows crashkit. CRASHKIT_PEER_SECONDS sets a lower cap, though never
one below what crashkit took, and 0 leaves Shrink Ray out. CRASHKIT_ROWS chooses rows by name, such as `julia,package`.
"""

from __future__ import annotations

import compileall
import os
import re
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import crashkit
from benchmarks import peers, planted_package
from benchmarks.result import Result, usage_of
from crashkit.matrix import provisioning
from crashkit.matrix.named_environments import definitions_for
from crashkit.reduce.source import stored
from crashkit.run.environments import silent

ROOT = Path(__file__).parent.parent
REPRODUCERS = ROOT / "reproducers"

_COLD_RUNS = 3
_MAX_WIRES = 2
_ALLOCATION = re.compile(r"quantum\.alloc\(\s*(\d+)\)|nqubits_attr = (\d+)")


@dataclass(frozen=True)
class Row:
    name: str
    environment: str
    make: Callable[[Path, Path], Path]
    """Given an empty folder and the interpreter, writes the program and returns its main file."""
    needle: str
    """What the peer's test looks for."""
    lines: int
    cold_runs: int


def _case(name: str) -> Callable[[Path, Path], Path]:
    return lambda folder, _: Path(shutil.copy(REPRODUCERS / name / "program.py", folder))


def _planted_depot(folder: Path, julia: Path) -> Path:
    reproducer = (REPRODUCERS / "julia/atomic-replace-split-on-stack/program.jl").read_text()
    definitions, _, call = reproducer.strip().rpartition("\n")
    text = (ROOT / "benchmarks/programs/depot.jl").read_text()
    (folder / "depot.jl").write_text(text.replace("# DEFINITIONS", definitions).replace("# CALL", call))
    return folder / "depot.jl"


_ALGSIMP = "ShapeUtil::Compatible(old_instruction"
ROWS = (
    Row("hybrid", "catalyst-0.13.0", _case("catalyst/hybrid-model-adjoint"), "invalid qfunc symbol", 12, 40),
    Row("transformer", "jax-0.10.2", _case("jax/transformer-dot-transpose"), _ALGSIMP, 12, 40),
    Row("package", "jax-0.10.2", planted_package.make, _ALGSIMP, 25, 150),
    Row("julia", "julia-1.10.4", _planted_depot, "updateCGAndAnalysisManagerForPass", 12, 150),
)


def measure() -> list[Result]:
    for package in ("crashkit", "plugins"):  # As an installed package has it.
        compileall.compile_dir(ROOT / package, quiet=1)
    chosen, cap = os.environ.get("CRASHKIT_ROWS"), float(os.environ.get("CRASHKIT_PEER_SECONDS", "inf"))
    with tempfile.TemporaryDirectory(prefix="crashkit-benchmark-") as name:
        shrinkray = peers.install(Path(name, "peers")) / "shrinkray" if cap else None
        rows = (row for row in ROWS if not chosen or row.name in chosen.split(","))
        return [result for row in rows for result in _measured(row, Path(name, row.name), shrinkray, cap)]


def _measured(row: Row, folder: Path, shrinkray: Path | None, cap: float) -> Iterator[Result]:
    definition = definitions_for(REPRODUCERS)[row.environment]
    interpreter = provisioning.provide(row.environment, definition, (), silent).interpreter
    (folder / "program").mkdir(parents=True)
    program = row.make(folder / "program", interpreter)
    sources = sorted(program.parent.rglob(f"*{program.suffix}"))
    original = _captured(program, interpreter, folder / "b")
    cold = statistics.median(usage_of([interpreter, program], program.parent).cpu for _ in range(_COLD_RUNS))
    usage = usage_of([sys.executable, "-m", "crashkit", "reduce", "b", "--source", "--jobs=1"], folder)
    result = stored(original)
    assert result is not None, f"{row.name} was not reduced"
    files = [Path(each) for each in result.files]

    (folder / "clean").mkdir()
    again = _captured(Path(shutil.copy(files[0], folder / "clean")), interpreter, folder / "again")
    assert again.crash.signature == original.crash.signature, f"{row.name}: the result does not fail alone"
    print(files[0].read_text(), file=sys.stderr)

    detail = f"of {_lines(sources)} in {len(sources)} files, after {result.tests} tests"
    if shrinkray is not None:
        seconds = max(usage.cpu, min(cap, row.cold_runs * cold))
        detail += f"; {_by_peer(shrinkray, row, program, interpreter, seconds)}"
    yield Result(f"{row.name}, left", _lines(files), row.lines, "lines", detail)
    yield Result(
        f"{row.name}, CPU",
        usage.cpu / cold,
        row.cold_runs,
        "cold runs",
        f"{usage.cpu:.0f} s; one is {cold:.1f} s",
    )
    if original.crash.frontend == "catalyst" and (module := again.ir()):
        wires = max(int("".join(each)) for each in _ALLOCATION.findall(module.read_text()))
        yield Result(f"{row.name}, wires", wires, _MAX_WIRES, "wires", "in the module that it compiles")


def _captured(program: Path, interpreter: Path, output: Path) -> crashkit.Bundle:
    option = "--julia" if program.suffix == ".jl" else "--python"
    usage_of(
        [
            sys.executable,
            "-m",
            "crashkit",
            "capture",
            "--no-check",
            option,
            interpreter,
            "-o",
            output,
            program.name,
        ],
        program.parent,
    )
    return crashkit.Bundle.open(output)


def _by_peer(shrinkray: Path, row: Row, program: Path, interpreter: Path, seconds: float) -> str:
    """A program of several files is given as its folder, less what Python has compiled there."""
    folder, subject, command = program.parent.with_name("peer"), program, [str(interpreter)]
    if len(list(program.parent.rglob(f"*{program.suffix}"))) > 1:
        subject = program.parent.with_name("sources")
        shutil.copytree(program.parent, subject, ignore=shutil.ignore_patterns("__pycache__"))
        command = ["sh", "-c", f'exec "$0" -B "$1/{program.name}"', str(interpreter)]
    run = peers.run_peer(shrinkray, subject, command, row.needle, folder, seconds, by_cpu=True)
    kept = (each.rglob(f"*{program.suffix}") if each.is_dir() else [each] for _, each in run.kept)
    ending = "finished" if run.finished else "stopped"
    return (
        f"Shrink Ray: {min(map(_lines, kept))} lines, {run.tests} tests, {ending} at {run.cpu:.0f} s of CPU"
    )


def _lines(files: Iterable[Path]) -> int:
    """Those that are not blank. Comments count, and so does a header."""
    return sum(bool(line.strip()) for file in files for line in file.read_bytes().splitlines())
