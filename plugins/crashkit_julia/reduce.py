"""What the core needs in order to reduce Julia's LLVM IR."""

from __future__ import annotations

import dataclasses
import json
import re
from pathlib import Path

from crashkit import CrashkitError, ModuleReplay, NoReplay, ReplayRequest
from crashkit.lab import Experiment, Lab, Standalone
from crashkit.run import conda
from crashkit_julia import launch, replay

_SCRIPT = "reproduce.jl"
_FIRST_LLVM_WITH_REDUCER = 10


class Reducing:
    def llvm_reduce(self, lab: Lab) -> Path | None:
        major = lab.bundle.crash.environment.packages.get("libLLVM", "").partition(".")[0]
        if not major.isdecimal():
            raise CrashkitError(
                f"{lab.bundle.path} does not say which LLVM it ran on, so no llvm-reduce fits it."
            )
        if int(major) < _FIRST_LLVM_WITH_REDUCER:
            return None
        return conda.ensure([f"llvm-tools={int(major)}"], lab.progress).programs / "llvm-reduce"

    def standalone(self, lab: Lab, module_name: str) -> Standalone:
        """The replay's own driver, with its arguments filled in."""
        module = lab.bundle.ir()
        assert module is not None
        planned = replay.plan(
            ReplayRequest(
                bundle=lab.bundle,
                module=module,
                interpreter=Path("julia"),
                is_same_compiler=True,
                scratch=lab.write("unused", "").parent,
            )
        )
        assert isinstance(planned, ModuleReplay)
        *plain, ptxas = planned.plan.command[-4:]
        arguments = [
            f"joinpath(@__DIR__, {json.dumps(module_name)})",
            *map(json.dumps, [*plain, ptxas and "ptxas"]),
        ]
        driver = (launch.PROBE / "driver.jl").read_text()
        script = re.sub(r"# Usage: .*", f"# Usage: julia {_SCRIPT}", driver)
        script = script.replace("main(ARGS...)", f"main({', '.join(arguments)})")

        def plan(request: ReplayRequest) -> ModuleReplay | NoReplay:
            if request.interpreter.name in ("llc", "opt"):
                return NoReplay("there is no Julia to run it")
            command = (str(request.interpreter), "--startup-file=no", str(request.module))
            return ModuleReplay(plan=dataclasses.replace(planned.plan, command=command, cwd=request.scratch))

        return Standalone(script=_SCRIPT, files={_SCRIPT: script.encode()}, experiment=Experiment(plan))
