"""What the core needs to know about JAX."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from crashkit import Failure, Frontend, ModuleReplay, NoReplay, Phase, ReplayRequest
from crashkit.crash import Environment
from crashkit.logs.formats.mlir import user_location_in
from crashkit.logs.frames import function_of
from crashkit_jax import accelerators, replay
from crashkit_jax.blame import Blaming
from crashkit_jax.reduce import Reducing

if TYPE_CHECKING:
    from importlib.metadata import Distribution

    from crashkit.dump_reader import Dump

_COMPILING = re.compile(r"Compile|HloPass|XlaBuilder|ConvertToHlo|MlirToXla|IrEmitter|llvm::|mlir::")
_RUNNING = re.compile(r"Thunk|Execut|PjRt\w*Buffer|PyArray|PyHostValue|\bynn|xnn_|dnnl::|Eigen::Tensor")
_KERNEL_LOCATION = re.compile(r"^at location: (.*)", re.MULTILINE)
"""Pallas takes it out of the error that it raises, and leaves it in the one behind."""
_PYTHON_PHASES = {
    Phase.COMPILE: ("backend_compile", "backend_compile_and_load", "compile_or_get_cached"),
    Phase.LOWER: ("lower_jaxpr_to_module", "lower_jaxpr_to_fun", "jaxpr_subcomp"),
    Phase.TRACE: ("trace_to_jaxpr_dynamic", "trace_to_jaxpr"),
    Phase.RUN: ("block_until_ready", "_value", "execute_sharded", "_execute_compiled"),
}
_PASS_NAMES = {
    "AlgebraicSimplifier": "algsimp",
    "HloConstantFolding": "constant_folding",
    "SpmdPartitioner": "spmd-partitioning",
    "ShardingPropagation": "sharding-propagation",
    "LayoutAssignment": "layout-assignment",
    "HloCSE": "cse",
    "HloDCE": "dce",
}
"""As `--xla_disable_hlo_passes` takes them. Any other pass goes by the name of its class."""


def _pass_in(frames: Sequence[str]) -> str | None:
    """The class whose `Run` the pass pipeline called."""
    names = [function_of(frame) or "" for frame in frames]
    for callee, caller in itertools.pairwise(names):
        found = re.search(r"\b(?!HloPass)(\w+)::Run(?:Impl)?$", callee)
        if found and caller.startswith("xla::HloPass"):
            return _PASS_NAMES.get(found[1], found[1])
    return None


class Jax(Blaming, Reducing, Frontend):
    name = "jax"
    module = "jax"
    probe = Path(__file__).parent / "probe"
    distributions: tuple[str, ...] = ("jax", "jaxlib")
    companions = ("jax-cuda*", "jax-rocm*", "libtpu*", "nvidia-cuda-nvcc*")
    variables = (
        *("JAX_*", "XLA_*", "TF_CPP_*", "LIBTPU_INIT_ARGS", "TPU_ACCELERATOR_TYPE", "NPROC"),
        "CRASHKIT_COMPARE",
    )
    example = "jax/dot-transpose"
    abilities: Mapping[str, str] = {
        "Backends": "crashkit_jax.backends",
        "SourceHints": "crashkit_jax.source",
        "Remedies": "crashkit_jax.workarounds",
        "Trackers": "crashkit_jax.trackers",
        "Doctor": "crashkit_jax.doctor",
        "Isolator": "crashkit_jax.isolation",
        "Triager": "crashkit_jax.triage",
        "Adviser": "crashkit_jax.triage.advice",
        "Scanner": "crashkit_jax.scan",
    }

    def rerun_variables(self, environment: Environment) -> Mapping[str, str]:
        return accelerators.variables_for(accelerators.platform_of(environment))

    def phase_of(self, frames: Sequence[str]) -> Phase | None:
        for frame in frames:
            name = frame.partition("(")[0]
            if _COMPILING.search(name):
                return Phase.COMPILE
        return Phase.RUN if any(map(_RUNNING.search, frames)) else None

    def refine(self, failure: Failure, text: str, files: Mapping[str, Path]) -> Failure:
        """The stacks show the pass, and the phase where no probe has told it."""
        inside = (each.function for each in failure.python_stack if re.search(r"\bjax[/\\]", each.file))
        phases = (phase for name in inside for phase, names in _PYTHON_PHASES.items() if name in names)
        in_kernel = _KERNEL_LOCATION.search(text) if "Mosaic" in failure.message else None
        return msgspec.structs.replace(
            failure,
            user_location=(in_kernel and user_location_in(in_kernel[1])) or failure.user_location,
            phase=failure.phase or next(phases, None),
            pass_=failure.pass_ or _pass_in(failure.frames),
        )

    def read_dump(self, folder: Path) -> Dump | None:
        from crashkit_jax import dumps

        return dumps.read(folder)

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
