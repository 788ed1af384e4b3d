"""The ways in which `blame` and `reduce` run Catalyst's compiler."""

from __future__ import annotations

import dataclasses
import itertools
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from crashkit import ModuleReplay, NoReplay, ReplayRequest
from crashkit.lab import Experiment, Lab
from crashkit_catalyst import replay

PROBE = Path(__file__).parent / "probe"
PRELOAD = ("subprocess", "sysconfig")

_PIPELINE = "--catalyst-pipeline="


class Step(NamedTuple):
    """A pass as the pipeline spells it, such as `func.func(cse)`, and the stage that it is in."""

    stage: str
    text: str

    @property
    def name(self) -> str:
        return self.text.partition("{")[0].rpartition("(")[2].rstrip(")")


def job_of(lab: Lab, module: Path) -> dict[str, Any]:
    """What the driver is told in a replay: only the arguments that are safe to take from a bundle."""
    planned = replay.plan(
        ReplayRequest(
            bundle=lab.bundle,
            module=module,
            interpreter=lab.interpreter,
            is_same_compiler=True,
            scratch=Path(),
        )
    )
    assert isinstance(planned, ModuleReplay)
    job: dict[str, Any] = json.loads(planned.plan.command[2])
    return job


def steps_of(lab: Lab) -> list[Step]:
    given = [each for each in job_of(lab, Path())["arguments"] if each.startswith(_PIPELINE)]
    stages = (each.partition("(") for each in _split(given[-1].removeprefix(_PIPELINE), ",")) if given else ()
    return [Step(name, " ".join(text.split())) for name, _, rest in stages for text in _split(rest[:-1], ";")]


def pipeline_option(steps: Sequence[Step]) -> str:
    stages = itertools.groupby(steps, lambda step: step.stage)
    return _PIPELINE + (
        "".join(f"{name}({';'.join(each.text for each in own)})," for name, own in stages) or "p(),"
    )


def _split(text: str, separator: str) -> list[str]:
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "({") - (letter in ")}")
        if letter == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return [each.strip() for each in parts if each.strip()]


def _changed(change: Callable[[dict[str, Any]], dict[str, Any]], script: str = "driver.py") -> Experiment:
    def plan(request: ReplayRequest) -> ModuleReplay | NoReplay:
        found = replay.plan(request)
        if isinstance(found, NoReplay):
            return found
        job = json.loads(found.plan.command[2])
        command = (str(request.interpreter), str(PROBE / script), json.dumps(job | change(job)))
        return dataclasses.replace(found, plan=dataclasses.replace(found.plan, command=command))

    return Experiment(plan, PRELOAD)


def whole(*options: str) -> Experiment:
    return _changed(lambda job: {"arguments": [*job["arguments"], *options]})


def through(steps: Sequence[Step]) -> Experiment:
    """The whole compilation, with these passes in place of the recorded ones."""

    def change(job: dict[str, Any]) -> dict[str, Any]:
        others = [each for each in job["arguments"] if not each.startswith(_PIPELINE)]
        return {"arguments": [*others, pipeline_option(steps)]}

    return _changed(change)


def only(steps: Sequence[Step], *, verifying: bool = False) -> Experiment:
    """These passes, and nothing after them."""
    arguments = ["--tool=opt", f"-verify-each={str(verifying).lower()}", pipeline_option(steps)]
    return _changed(lambda job: {"arguments": arguments, "phase": "compile"})


def printing(steps: Sequence[Step], *options: str) -> Experiment:
    """Writes the module after these passes to the file `printed`."""
    arguments = ["--tool=opt", "-verify-each=false", pipeline_option(steps), *options]
    return _changed(lambda job: {"arguments": arguments}, "printer.py")


def printing_unverified() -> Experiment:
    return _changed(lambda job: {}, "unverified.py")


def printed(lab: Lab, module: Path, steps: Sequence[Step], *options: str) -> str | None:
    trial = lab.run(printing(steps, *options), module)
    return (trial.folder / "printed").read_text(errors="surrogateescape") if trial.failure is None else None


def from_llvm_ir(*options: str) -> Experiment:
    return _changed(lambda job: {"arguments": list(options), "phase": "compile"})


def without_symbolizer(experiment: Experiment) -> Experiment:
    """LLVM's symbolizer takes several times as long as the compilation that it explains."""

    def plan(request: ReplayRequest) -> ModuleReplay | NoReplay:
        found = experiment.plan(request)
        if isinstance(found, NoReplay):
            return found
        changed = dataclasses.replace(found.plan, variables={"LLVM_DISABLE_SYMBOLIZATION": "1"})
        return dataclasses.replace(found, plan=changed)

    return dataclasses.replace(experiment, plan=plan)


def directly(experiment: Experiment) -> Experiment:
    """For `only`: with no Python around the compiler, and ended at a failed assertion, before the stack dump."""

    def plan(request: ReplayRequest) -> ModuleReplay | NoReplay:
        found = experiment.plan(request)
        if isinstance(found, NoReplay):
            return found
        python, _, job = found.plan.command
        changed = dataclasses.replace(found.plan, command=(python, str(PROBE / "direct.py"), job))
        return dataclasses.replace(found, plan=changed)

    return without_symbolizer(Experiment(plan, PRELOAD, last_words=r"^.*: Assertion .* failed"))


def running_pass(log: str) -> str | None:
    """The LLVM pass that a stack dump names, the innermost."""
    names = re.findall(r"^\d+\.\s+Running pass ['\"](.+?)['\"]", log, re.MULTILINE)
    return names[-1] if names else None
