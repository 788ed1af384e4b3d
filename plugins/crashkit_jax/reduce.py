"""What the core needs in order to reduce StableHLO and HLO."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

from crashkit import Bundle, CrashkitError, Kind, ModuleReplay, Phase, ReplayRequest
from crashkit.lab import Experiment, Lab, Standalone
from crashkit_jax import accelerators, experiments, replay
from crashkit_jax.target import GPU_DESCRIPTION

_SCRIPT = "reproduce.py"
FAILED_CHECK = r"^(?:F\d{4} |[\d-]+ [\d:.]+: F )"
"""XLA then takes longer to print its stack than it took to get there."""


class Reducing:
    def whole_test(self, lab: Lab) -> Experiment:
        return experiments.compiling()

    def quick_test(self, lab: Lab, module: Path) -> Experiment:
        whole = self.whole_test(lab)
        if b"lapack_" in module.read_bytes():  # Its kernels come from SciPy, which each test would import.
            whole = dataclasses.replace(whole, preload=(*whole.preload, "scipy.linalg"))
        trial = lab.run(whole, module)
        if not trial.is_same or lab.bundle.crash.phase == Phase.RUN:
            return whole
        trace = experiments.Trace.of(trial.output())
        return dataclasses.replace(whole, is_past=trace.is_left_behind, last_words=FAILED_CHECK)

    def generic_form(self, lab: Lab, module: Path) -> str:
        trial = lab.run(experiments.converting("generic"), module)
        if trial.failure is not None:
            raise CrashkitError(f"JAX cannot print the module: {trial.failure.message[:300]}")
        return (trial.folder / "converted").read_text()

    def printed_forms(self, lab: Lab, module: Path) -> Iterator[Path]:
        original = lab.bundle.crash.ir_with_role("input")
        is_hlo = original is not None and original.format.startswith("hlo")
        for form, name in (("hlo", "module.hlo"), ("custom", "module.mlir"))[not is_hlo :]:
            trial = lab.run(experiments.converting(form), module)
            if trial.failure is None:
                yield (trial.folder / "converted").rename(trial.folder / name)

    def has_fixed_interface(self, bundle: Bundle) -> bool:
        return False

    def standalone(self, lab: Lab, module_name: str) -> Standalone:
        bundle, here = lab.bundle, Path(module_name)
        planned = replay.plan(
            ReplayRequest(
                bundle=bundle, module=here, interpreter=lab.interpreter, is_same_compiler=True, scratch=here
            )
        )
        assert isinstance(planned, ModuleReplay)
        job, options = json.loads(planned.plan.command[2]), bundle.ir("options")
        device = job["description"]
        described = {
            **{key: job[key] for key in ("module", "platform", "topology", "devices", "replicas", "execute")},
            "description": device and GPU_DESCRIPTION.path,
            "options": options and "options.pb",
            "variables": {**accelerators.variables_for(job["platform"]), **planned.plan.variables},
        }
        files = {
            _SCRIPT: (experiments.PROBE / _SCRIPT).read_bytes(),
            "reproduce.json": json.dumps(described, indent=2).encode() + b"\n",
            **({"options.pb": options.read_bytes()} if options else {}),
            **({GPU_DESCRIPTION.path: device.encode()} if device else {}),
        }
        usual = Standalone(script=_SCRIPT, files=files, experiment=experiments.running_script())
        if bundle.crash.kind != Kind.MISCOMPILE:
            return usual
        from crashkit_jax.isolation.replay import standalone

        return standalone(bundle, usual)
