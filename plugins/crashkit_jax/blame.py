"""Finds the guilty HLO pass.

The last pass in the log is innocent when the failure comes after it, and XLA's "Failed after" may name a whole
pipeline. So a pass is guilty only if the module behaves otherwise without it.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from crashkit import Kind, Phase, Verdict
from crashkit.lab import Culprit, Lab, Trial, fewest
from crashkit_jax.experiments import DUMP, Trace, compiling

_DUMPS_TRIED = 6
_STAGE = re.compile(
    r"(?P<kernel>.*/\d+)-\d+-mosaic-dump-.*?-(?:original|post-(?P<name>.+?)(?P<failed>-failed)?)\.txt"
)
_DEVICE_MEMORY = re.compile(r"Ran out of memory (on|in memory space) ")


class Blaming:
    def blame(self, lab: Lab, module: Path, *, shorten: bool) -> Culprit | None:
        lab.progress("Following the passes")
        trial = lab.run(compiling(), module)
        if not trial.is_same:
            return None
        trace = Trace.of(trial.output())
        if found := _in_mosaic(lab, module, trial) or _out_of_device_memory(lab, trace):
            return dataclasses.replace(found, passes=found.passes or trace.passes)
        culprit = _in_a_pass(lab, module, trial, trace) or _by_elimination(lab, module, trial, trace)
        culprit = dataclasses.replace(culprit, passes=trace.passes)
        if culprit.pass_ is None:
            return culprit
        culprit = _with_ir_before(lab, module, culprit, culprit.pass_)
        return _shortened(lab, module, culprit, trace) if shorten else culprit


def _in_mosaic(lab: Lab, module: Path, trial: Trial) -> Culprit | None:
    """Mosaic's passes cannot be disabled. It dumps a kernel after each, and marks the one that failed."""
    failure = trial.failure
    if failure is None or not re.search(
        r"\b[Mm]osaic\b|mlir::tpu::", f"{failure.message} {failure.frames[:20]}"
    ):
        return None
    lab.progress("Following Mosaic's passes")
    again = lab.run(compiling(dump_kernels=True), module)
    stages = [
        found
        for each in sorted((again.folder / DUMP).glob("mosaic/*"))
        if (found := _STAGE.fullmatch(str(each)))
    ]
    failed = next((each for each in stages if each["failed"]), None) if again.is_same else None
    if failed is None:
        return Culprit(where="in Mosaic, the compiler of Pallas kernels, after all HLO passes")
    earlier = [each for each in stages if each["kernel"] == failed["kernel"] and each.string < failed.string]
    name = failed["name"]
    return Culprit(
        pass_=name,
        where=f"in {name}, a pass of Mosaic, the compiler of Pallas kernels",
        evidence=(f"Mosaic's dump of the kernel ends with the failure of {name}",),
        before=lab.write("before.mlir", Path(earlier[-1].string).read_text(errors="replace"))
        if earlier
        else None,
        passes=tuple(each["name"] for each in (*earlier, failed) if each["name"]),
    )


def _out_of_device_memory(lab: Lab, trace: Trace) -> Culprit | None:
    """Each pass has a say in what is allocated, so one that tips the balance is not guilty."""
    crash = lab.bundle.crash
    if crash.kind != Kind.OUT_OF_MEMORY or not _DEVICE_MEMORY.search(crash.message) or trace.unfinished:
        return None
    return Culprit(where="in no pass: the module's buffers do not fit in the device's memory")


def _in_a_pass(lab: Lab, module: Path, trial: Trial, trace: Trace) -> Culprit | None:
    """The pass that never ended, or the one after which the verifier complained."""
    named = trial.failure and trial.failure.pass_
    name = trace.unfinished or (named if named in trace.passes else None)
    if name is None:
        return None
    without = lab.run(compiling(without=[name]), module)
    if without.is_same:
        return None
    cured = without.verdict == Verdict.PASSES
    return Culprit(
        pass_=name,
        where=f"in {name}",
        evidence=(f"without {name} it {'no longer fails' if cured else 'fails in another way'}",),
        cured_by=(name,) if cured else (),
    )


def _by_elimination(lab: Lab, module: Path, trial: Trial, trace: Trace) -> Culprit:
    names = list(dict.fromkeys(reversed(trace.passes)))
    named = trial.failure and trial.failure.pass_
    if not trace.pipelines:
        where = "before any HLO pass, on its way from StableHLO to HLO"
    elif lab.bundle.crash.phase == Phase.RUN:
        where = "at run time, after all passes"
    elif named in trace.pipelines:
        where = f"in the check after the pipeline {named}"
    elif not trace.passes:
        where = "in the check of its input, before any HLO pass"
    else:
        where = f"outside the HLO passes, after {trace.passes[-1]}"
    lab.progress("Disabling the passes in turn")
    cures = _cures(lab, module, names)
    if not cures:
        tried = (
            (f"no single one of the {len(names)} passes that ran cures it when disabled",) if names else ()
        )
        return Culprit(where=where, evidence=tried)
    return Culprit(
        pass_=cures[0],
        where=where,
        evidence=(
            f"it no longer fails without {cures[0]}",
            *([f"nor without any one of the earlier {', '.join(cures[1:])}"] if cures[1:] else []),
        ),
        cured_by=tuple(cures),
    )


def _cures(lab: Lab, module: Path, names: Sequence[str]) -> list[str]:
    """A group of passes is taken apart only if the failure needs one of them."""
    if not names or (trial := lab.run(compiling(without=names), module)).is_same:
        return []
    if len(names) == 1:
        return list(names) if trial.verdict == Verdict.PASSES else []
    half = len(names) // 2
    return _cures(lab, module, names[:half]) + _cures(lab, module, names[half:])


def _with_ir_before(lab: Lab, module: Path, culprit: Culprit, name: str) -> Culprit:
    """A pass runs many times. The last of its inputs that still fails is the one that it mishandles."""
    lab.progress(f"Getting the IR before {name}")
    folder = lab.run(compiling(dump_around=name), module).folder / DUMP
    dumps = sorted(each for each in folder.glob("*.txt") if each.name.endswith(f".before_{name}.txt"))
    for dump in reversed(dumps[-_DUMPS_TRIED:]):
        before = lab.write("before.hlo", dump.read_text(errors="replace"))
        if lab.run(compiling(), before).is_same:
            evidence = (*culprit.evidence, f"the HLO before {name} fails the same way")
            return dataclasses.replace(culprit, before=before, evidence=evidence)
    last = lab.write("before.hlo", dumps[-1].read_text(errors="replace")) if dumps else None
    return dataclasses.replace(culprit, before=last)


def _shortened(lab: Lab, module: Path, culprit: Culprit, trace: Trace) -> Culprit:
    lab.progress("Shortening the pipeline")
    others = [name for name in dict.fromkeys(trace.passes) if name != culprit.pass_]

    def fails(kept: list[int]) -> bool:
        disabled = [name for index, name in enumerate(others) if index not in kept]
        return lab.run(compiling(without=disabled), module).is_same

    needed = {culprit.pass_, *(others[index] for index in fewest(len(others), fails))}
    return dataclasses.replace(
        culprit, pipeline=tuple(name for name in dict.fromkeys(trace.passes) if name in needed)
    )
