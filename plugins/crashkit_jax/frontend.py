"""What the core needs to know about JAX."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crashkit import Frontend, ModuleReplay, NoReplay, Phase, ReplayRequest
from crashkit.crash import Environment
from crashkit_jax import accelerators, replay

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_COMPILING = re.compile(r"Compile|HloPass|XlaBuilder|ConvertToHlo|MlirToXla|IrEmitter|llvm::|mlir::")
_RUNNING = re.compile(r"Thunk|Execut|PjRt\w*Buffer|PyArray|PyHostValue|\bynn|xnn_|dnnl::|Eigen::Tensor")


class Jax(Frontend):
    name = "jax"
    module = "jax"
    probe = Path(__file__).parent / "probe"
    distributions: tuple[str, ...] = ("jax", "jaxlib")
    companions = ("jax-cuda*", "jax-rocm*", "libtpu*")
    variables = ("JAX_*", "XLA_*", "TF_CPP_*", "LIBTPU_INIT_ARGS", "TPU_ACCELERATOR_TYPE", "NPROC")
    example = "jax/dot-transpose"

    def rerun_variables(self, environment: Environment) -> Mapping[str, str]:
        return accelerators.variables_for(accelerators.platform_of(environment))

    def phase_of(self, frames: Sequence[str]) -> Phase | None:
        for frame in frames:
            name = frame.partition("(")[0]
            if _COMPILING.search(name):
                return Phase.COMPILE
        return Phase.RUN if any(map(_RUNNING.search, frames)) else None

    def plan_replay(self, request: ReplayRequest) -> ModuleReplay | NoReplay:
        return replay.plan(request)

    def system_information(self, environment: Environment, installed: Sequence[Distribution]) -> str:
        """What `jax.print_environment_info()` prints, without the back end that it starts or the host's name."""
        packages = environment.packages
        extras = [name for name in packages if name.startswith(("jax-cuda", "jax-rocm", "libtpu"))]
        lines = [f"{name + ':':7} {packages.get(name)}" for name in ("jax", "jaxlib", "numpy", *extras)]
        lines += [
            f"python: {environment.interpreter and environment.interpreter.version}",
            f"device info: {environment.devices or 'no back end was started'}",
            f"platform: {environment.platform}",
            *(f"{name}={value}" for name, value in environment.variables.items()),
        ]
        return "\n".join(lines) + "\n"
