"""Blames and reduces every case of the corpus that fails while compiling a module that replays alone."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

import crashkit
from benchmarks.result import Result
from crashkit import plugins
from crashkit.matrix.case import Case, load_corpus
from crashkit.run import environments
from crashkit.run.sizes import parse_size

CORPUS = Path(__file__).parent.parent / "reproducers"
SECONDS = 60.0
HANG_SECONDS = 3.0

# Model-labelled, from the upstream reports and from runs without crashkit.
GUILTY = {
    "catalyst/adjoint-dynamic-allocation": "adjoint-lowering",
    "catalyst/adjoint-two-expvals": "convert-gradient-to-llvm",
    "catalyst/enzyme-constant-argument": "EnzymeNewPM",
    "catalyst/fft-not-bufferized": "one-shot-bufferize",
    "catalyst/grad-device-without-wires": "lower-gradients",
    "catalyst/grad-one-shot-enzyme": "EnzymeNewPM",
    "catalyst/graph-decomposition-adder": "graph-decomposition",
    "catalyst/hybrid-model-adjoint": "convert-gradient-to-llvm",
    "catalyst/jacobian-of-vmap": "lower-gradients",
    "catalyst/to-ppr-controlled-gate": "to-ppr",
    "jax/complex-iota-abs": "algsimp",
    "jax/complex-order": "constant_folding",
    "jax/dot-transpose": "algsimp",
    "jax/sharded-scan-x64": "spmd-partitioning",
    "jax/slow-fold": "constant_folding",
    "jax/transformer-dot-transpose": "algsimp",
}


@dataclass(frozen=True)
class Row:
    name: str
    guilty: str | None
    reduction: crashkit.Reduction

    def __str__(self) -> str:
        return f"{self.name} {self.reduction.reason or f'{self.reduction.size_before} to {self.reduction.size_after}'}"


def measure() -> list[Result]:
    cases = load_corpus(CORPUS)
    compiling = [
        each for each in cases if each.description.failure and each.description.failure.phase == "compile"
    ]
    rows = [row for row in map(tried, compiling) if row]
    unreduced = [row for row in rows if row.reduction.path is None]
    wrong = [row.name for row in rows if row.guilty != GUILTY.get(row.name, row.guilty)]
    invalid = sum(row.reduction.verdicts.get(crashkit.Verdict.INVALID, 0) for row in rows)
    candidates = sum(sum(row.reduction.verdicts.values()) for row in rows)
    return [
        Result("corpus, not reduced", len(unreduced), 0, "cases", "; ".join(map(str, rows))),
        Result(
            "corpus, another pass blamed", len(wrong), 0, "cases", ", ".join(wrong) or f"of {len(GUILTY)}"
        ),
        Result("corpus, invalid", 100 * invalid / candidates, 10, "%", f"of {candidates} candidates"),
    ]


def tried(case: Case) -> Row | None:
    """None for a case that has no module that fails alone."""
    description = case.description
    program = case.folder / case.arguments[0]
    julia = None
    if description.frontend == "julia":  # A Python program names its own environment.
        name = next(each for each in reversed(case.by_release()) if case.shows_its_bug_in(each))
        julia = plugins.language("julia").release(str(case.environments[name].release), environments.silent)
    with tempfile.TemporaryDirectory(prefix="crashkit-benchmark-") as folder:
        bundle = crashkit.capture(
            program,
            julia=julia,
            output=Path(folder, "b"),
            timeout=description.timeout,
            memory=parse_size(description.memory) if description.memory else None,
            attached=False,
        ).bundle
        timeout = description.timeout and HANG_SECONDS
        if bundle is None or (blame := crashkit.blame(bundle, timeout=timeout)).where is None:
            return None
        try:
            reduction = crashkit.reduce_ir(bundle, timeout=timeout, time_limit=SECONDS)
        except crashkit.CrashkitError as error:
            reduction = crashkit.Reduction(reason=str(error))
    return Row(case.name, blame.pass_, reduction)
