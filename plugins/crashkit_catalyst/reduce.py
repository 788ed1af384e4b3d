"""What the core needs in order to reduce Catalyst's MLIR."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

from crashkit import Bundle, CrashkitError, ModuleReplay, Phase, ReplayRequest, RunPlan
from crashkit.lab import Experiment, Lab, Standalone
from crashkit_catalyst import blame, experiments

_SCRIPT = "reproduce.py"
_GENERIC = "--mlir-print-op-generic"


class Reducing:
    def whole_test(self, lab: Lab) -> Experiment:
        if lab.bundle.crash.phase in (None, Phase.COMPILE):
            return experiments.whole()
        return dataclasses.replace(experiments.whole(), preload=("catalyst",))

    def quick_test(self, lab: Lab, module: Path) -> Experiment:
        """The pipeline as far as the pass that fails."""
        if lab.bundle.crash.phase not in (None, Phase.COMPILE):
            return self.whole_test(lab)
        cheapen = blame.cheapest(lab, module)
        steps = experiments.steps_of(lab)
        count = blame.failing_prefix(lab, module, steps, cheapen)
        if count is not None:
            return cheapen(experiments.only(steps[:count]))
        quiet = experiments.without_symbolizer(experiments.whole())
        return quiet if lab.run(quiet, module).is_same else experiments.whole()

    def generic_form(self, lab: Lab, module: Path) -> str:
        text = experiments.printed(lab, module, (), _GENERIC)
        if text is None:  # The failure is that it does not verify, and the compiler prints only what does.
            trial = lab.run(experiments.printing_unverified(), module)
            if trial.failure is not None:
                raise CrashkitError(
                    f"neither Catalyst nor JAX reads the module: {trial.failure.message[:300]}"
                )
            text = (trial.folder / "printed").read_text()
        return text

    def printed_forms(self, lab: Lab, module: Path) -> Iterator[Path]:
        if text := experiments.printed(lab, module, ()):
            yield lab.write("module.mlir", text)

    def has_fixed_interface(self, bundle: Bundle) -> bool:
        return bundle.crash.phase == Phase.RUN

    def standalone(self, lab: Lab, module_name: str) -> Standalone:
        job = experiments.job_of(lab, Path(module_name))
        job["call"] = job["call"] and job["phase"] == Phase.RUN and json.loads(Path(job["call"]).read_bytes())
        files = {
            _SCRIPT: (experiments.PROBE / _SCRIPT).read_bytes(),
            "reproduce.json": json.dumps(job, indent=2).encode() + b"\n",
        }
        return Standalone(
            script=_SCRIPT, files=files, experiment=Experiment(_run_script, experiments.PRELOAD)
        )


def _run_script(request: ReplayRequest) -> ModuleReplay:
    return ModuleReplay(
        plan=RunPlan(command=(str(request.interpreter), str(request.module)), cwd=request.scratch)
    )
