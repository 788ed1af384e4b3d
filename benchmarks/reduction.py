"""How far `reduce --ir` gets and at what cost, beside Shrink Ray and picire.

With CRASHKIT_PLOT set to a file name, it also draws size against tests there, as SVG.
"""

from __future__ import annotations

import compileall
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import crashkit
from benchmarks import peers
from benchmarks.plot import Curve, draw
from benchmarks.result import Result, usage_of
from crashkit.analysis.workbench import Settings, open_workbench
from crashkit.lab import MlirCompiler
from crashkit.plugins import frontend
from crashkit.reduce.mlir.module import Module
from crashkit.run.environments import silent

ROOT = Path(__file__).parent.parent
COMPILE = Path(__file__).parent / "programs" / "compile_module.py"
PEER_SECONDS = 120.0
PICIRE_TO_FINISH_SECONDS = 1800.0
_POINTS = 8


@dataclass(frozen=True)
class Reduced:
    bundle: crashkit.Bundle
    curve: Curve
    valid: float
    """The share of its candidates that the compiler's verifier took."""


def measure() -> list[Result]:
    for package in ("crashkit", "plugins"):  # As an installed package has it.
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory(prefix="crashkit-benchmark-") as name:
        folder = Path(name)
        programs = peers.install(folder / "peers")
        hybrid = reduced("catalyst/hybrid-model-adjoint", folder / "hybrid")
        small = reduced("jax/transformer-dot-transpose", folder / "small")
        large = reduced("jax/transformer-dot-transpose", folder / "large", layers=120)
        shrinkray, picire = programs / "shrinkray", programs / "picire"
        panels = {
            "catalyst/hybrid-model-adjoint": [
                hybrid.curve,
                by_peer(shrinkray, hybrid.bundle, PEER_SECONDS),
                by_peer(picire, hybrid.bundle, PICIRE_TO_FINISH_SECONDS),
            ],
            "jax/transformer-dot-transpose": [
                small.curve,
                *(by_peer(each, small.bundle, PEER_SECONDS) for each in (shrinkray, picire)),
            ],
        }
        if plot := os.environ.get("CRASHKIT_PLOT"):
            Path(plot).write_text(draw(panels))
        return list(results(hybrid, small, large, list(panels.values())))


def results(hybrid: Reduced, small: Reduced, large: Reduced, beside: list[list[Curve]]) -> Iterator[Result]:
    for name, each, curves, operations, tests in (
        ("hybrid model", hybrid, beside[0], 20, 200),
        ("transformer", small, beside[1], 8, 100),
        ("120 layers", large, [large.curve], 8, 2 * small.curve.tests),
    ):
        yield Result(f"{name}, left", each.curve.size, operations, "operations", "; ".join(map(str, curves)))
        yield Result(f"{name}, tests", each.curve.tests, tests, "tests", "every run of the compiler")
        yield Result(f"{name}, invalid", 100 * (1 - each.valid), 10, "%", "of the candidates")
    picire, compilation = beside[0][2], _compilation(small.bundle)
    growth = large.curve.points[0][1] / small.curve.points[0][1]
    yield Result("hybrid model, CPU", hybrid.curve.cpu / picire.cpu, 1 / 15, "of picire's", str(picire))
    yield Result(
        "transformer, CPU", small.curve.cpu / compilation, 2, "compilations", f"one is {compilation:.1f} s"
    )
    yield Result("120 layers, CPU", large.curve.cpu / small.curve.cpu, growth, "times", "as the module grows")


def reduced(case: str, folder: Path, *, layers: int | None = None) -> Reduced:
    folder.mkdir()
    source = (ROOT / "reproducers" / case / "program.py").read_text()
    (folder / "program.py").write_text(source.replace("BATCH = 12,", f"BATCH = {layers or 12},"))
    bundle = crashkit.capture(folder / "program.py", output=folder / "b", check=False, attached=False).bundle
    assert bundle is not None, f"{case} did not fail"
    usage = usage_of([sys.executable, "-m", "crashkit", "reduce", "b", "--ir", "--jobs=1"], folder)
    assert usage.status == 0, f"{case} was not reduced"
    record = json.loads((folder / "b/reduced/reduction.json").read_text())
    curve = Curve("crashkit", tuple(map(tuple, record["history"])), record["tests"], usage.cpu, finished=True)
    return Reduced(bundle, curve, 1 - record["verdicts"].get("invalid", 0) / sum(record["verdicts"].values()))


def by_peer(program: Path, bundle: crashkit.Bundle, seconds: float) -> Curve:
    module, options = bundle.ir(), bundle.ir("options")
    assert module is not None
    assert options is not None
    python = _python_of(bundle)
    command, needle = [str(python), str(COMPILE)], "ShapeUtil::Compatible(old_instruction"
    if bundle.crash.frontend == "catalyst":
        command = [
            str(python.with_name("catalyst")),
            "--tool=opt",
            *json.loads(options.read_text())["arguments"],
        ]
        needle = "invalid qfunc symbol in adjoint op"
    run = peers.run_peer(program, module, command, needle, bundle.path.parent / program.name, seconds)
    return curve_of(program.name, run, bundle)


def curve_of(name: str, run: peers.PeerRun, bundle: crashkit.Bundle) -> Curve:
    """A peer's candidates are counted in operations afterwards, a sample of them, at no cost to the peer."""
    compiler, module = frontend(str(bundle.crash.frontend)), bundle.ir()
    assert isinstance(compiler, MlirCompiler)
    assert module is not None
    smallest = sorted(run.kept, key=lambda each: each[1].stat().st_size)[:1]
    sample = sorted({(0, module), *run.kept[:: max(1, len(run.kept) // _POINTS)], *smallest})
    with open_workbench(bundle, Settings(), silent) as bench:
        sizes = [len(Module.parse(compiler.generic_form(bench, path)).ops) for _, path in sample]
    points = tuple((test, min(sizes[: index + 1])) for index, (test, _) in enumerate(sample))
    return Curve(name, points, run.tests, run.cpu, finished=run.finished)


def _compilation(bundle: crashkit.Bundle) -> float:
    """The CPU time of the compilation alone, without the start of Python and JAX."""
    variables = {
        **frontend("jax").rerun_variables(bundle.crash.environment),
        "XLA_FLAGS": "--xla_disable_hlo_passes=algsimp",
    }
    command = [str(_python_of(bundle)), str(COMPILE), str(bundle.ir())]
    return float(
        subprocess.run(command, env={**os.environ, **variables}, capture_output=True, check=True).stdout
    )


def _python_of(bundle: crashkit.Bundle) -> Path:
    interpreter = bundle.crash.environment.interpreter
    assert interpreter is not None
    return Path(str(interpreter.executable))
