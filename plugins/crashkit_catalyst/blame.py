"""Finds the guilty pass of Catalyst's pipeline, by running ever shorter beginnings of it.

Catalyst does not verify between passes, so the pass that dies may have been handed broken IR. Then the guilty
one is the pass since which the IR has been broken.
"""

from __future__ import annotations

import dataclasses
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from crashkit import Phase, Verdict
from crashkit.lab import Culprit, Experiment, Lab, fewest, shortest_failing_prefix
from crashkit.reduce.mlir.edits import rewrite
from crashkit.reduce.mlir.module import Module
from crashkit_catalyst import experiments
from crashkit_catalyst.experiments import Step

Cheapen = Callable[[Experiment], Experiment]

_NESTING_PASS = "apply-transform-sequence"
_NESTED = "transform.apply_registered_pass"
_GENERIC = "--mlir-print-op-generic"
_AFTER_OPTIMISER = ("--tool=llc", "--checkpoint-stage=O2Opt")


class Blaming:
    def blame(self, lab: Lab, module: Path, *, shorten: bool) -> Culprit | None:
        lab.progress("Looking for the pass that fails")
        phase = lab.bundle.crash.phase
        if phase in (Phase.LINK, Phase.RUN):
            where = f"after all passes, {'when it is linked' if phase == Phase.LINK else 'at run time'}"
            return Culprit(where=where) if lab.run(experiments.whole(), module).is_same else None
        steps, cheapen = experiments.steps_of(lab), cheapest(lab, module)
        count = failing_prefix(lab, module, steps, cheapen)
        if count is None:
            return _in_llvm(lab, module)
        if count == 0:
            return Culprit(where="before any pass: it is invalid as the Python frontend made it")
        culprit = _in_mlir(lab, module, steps[:count], cheapen)
        culprit = dataclasses.replace(culprit, passes=tuple(each.name for each in steps))
        if not shorten:
            return culprit
        lab.progress("Shortening the pipeline")
        last = steps[count - 1]

        def fails(kept: list[int]) -> bool:
            return lab.run(cheapen(experiments.only([*(steps[each] for each in kept), last])), module).is_same

        needed = [*(steps[each] for each in fewest(count - 1, fails)), last]
        return dataclasses.replace(culprit, pipeline=tuple(each.text for each in needed))


def cheapest(lab: Lab, module: Path) -> Cheapen:
    """The shortcuts of `directly`, unless the failure is known by something that they lose, such as a frame."""
    quick = lab.run(experiments.directly(experiments.only(experiments.steps_of(lab))), module)
    return experiments.directly if quick.is_same else lambda experiment: experiment


def failing_prefix(lab: Lab, module: Path, steps: Sequence[Step], cheapen: Cheapen) -> int | None:
    """How many passes it takes to fail. None if all of them are not enough."""

    def fails(count: int) -> bool:
        return lab.run(cheapen(experiments.only(steps[:count])), module).is_same

    count = shortest_failing_prefix(len(steps) + 1, fails)
    return count if count <= len(steps) else None


def _in_mlir(lab: Lab, module: Path, steps: Sequence[Step], cheapen: Cheapen) -> Culprit:
    """The last of `steps` is the one that dies."""
    dying = steps[-1].name
    evidence = [f"the pipeline fails with {dying}, its pass {len(steps)}, and not before"]

    def is_broken(count: int) -> bool:
        text = experiments.printed(lab, module, steps[:count], _GENERIC)
        return (
            not text or lab.run(experiments.only(()), lab.write("stage.mlir", text)).verdict != Verdict.PASSES
        )

    first, name, where = len(steps) - 1, dying, f"in {dying}"
    if is_broken(first):
        first = max(0, shortest_failing_prefix(first, is_broken) - 1)
        name = steps[first].name
        where = f"in {dying}, on IR that {name} broke"
        evidence.append(f"the IR verifies before {name}, and not after it")
    text = experiments.printed(lab, module, steps[:first])
    if name == _NESTING_PASS and (nested := _nested(lab, module, steps, cheapen)):
        name, where = nested, f"in {nested}, which {_NESTING_PASS} runs"
        evidence.append(f"of the nested passes, it fails with {nested} and not before")
    before = lab.write("before.mlir", text) if text else None
    alone = experiments.only([steps[first]], verifying=first < len(steps) - 1)
    cut = before and lab.run(cheapen(alone), before)
    has_cut = cut and (cut.is_same if first == len(steps) - 1 else cut.verdict == Verdict.DIFFERENT)
    options = ["--tool=opt", experiments.pipeline_option([Step("p", steps[first].text)])]
    if first == len(steps) - 1:
        options.insert(1, "-verify-each=false")
    return Culprit(
        pass_=name,
        crashing_pass=dying if dying != name else None,
        where=where,
        evidence=tuple(evidence),
        before=before,
        command=shlex.join(["catalyst", *options, "before.mlir"]) if has_cut else None,
        position=first,
    )


def _nested(lab: Lab, module: Path, steps: Sequence[Step], cheapen: Cheapen) -> str | None:
    """The passes that decorators ask for are operations of the module, and are cut short there."""
    text = experiments.printed(lab, module, (), _GENERIC)
    if not text:
        return None
    parsed = Module.parse(text)
    applied = [op for op in parsed.ops if op.name == _NESTED]

    def fails(count: int) -> bool:
        later = applied[count:]
        root = rewrite(
            parsed.root, {op.id: () for op in later}, {op.results[0]: op.operands[0] for op in later}
        )
        shorter = lab.write("nested.mlir", parsed.with_root(root).text)
        return lab.run(cheapen(experiments.only(steps)), shorter).is_same

    count = shortest_failing_prefix(len(applied), fails)
    return (applied[count - 1].get("pass_name") or "").strip('"') if count else None


def _in_llvm(lab: Lab, module: Path) -> Culprit | None:
    """After the MLIR passes come LLVM's optimiser, Enzyme and the back end."""
    trial = lab.run(experiments.whole("--keep-intermediate"), module)
    if not trial.is_same or trial.failure is None:
        return None
    name = experiments.running_pass(trial.output()) or trial.failure.pass_
    culprit = Culprit(
        pass_=name,
        where=f"in LLVM's {name}, after the MLIR passes" if name else "in LLVM, after the MLIR passes",
        evidence=("the MLIR passes alone do not fail this way",),
    )
    for optimised in trial.folder.glob("*O2Opt*.ll"):
        before = lab.write("before.ll", optimised.read_text(errors="surrogateescape"))
        if lab.run(experiments.from_llvm_ir(*_AFTER_OPTIMISER), before).is_same:
            return dataclasses.replace(
                culprit,
                evidence=(*culprit.evidence, "the optimised LLVM IR alone fails the same way"),
                before=before,
                command=shlex.join(["catalyst", *_AFTER_OPTIMISER, before.name]),
            )
    return culprit
