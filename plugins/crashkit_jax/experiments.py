"""The ways in which `blame` and `reduce` run XLA, and what its log says of the passes."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from crashkit import ModuleReplay, NoReplay, ReplayRequest
from crashkit.lab import Experiment
from crashkit_jax import replay

PROBE = Path(__file__).parent / "probe"
DUMP = "dump"

_PRELOAD = (
    "jax",
    "numpy.random",
    "jaxlib.mlir.dialects.mhlo",
    "jaxlib.mlir.dialects.builtin",
)
_TRACING = {
    "TF_CPP_MIN_LOG_LEVEL": "0",
    "TF_CPP_VMODULE": "hlo_pass_pipeline=1",
    "TPU_STDERR_LOG_LEVEL": "0",
    "TPU_VMODULE": "hlo_pass_pipeline=1",
}
_STEP = re.compile(
    r"\] +(?:HLO pass (?P<begun>.+)|HLO pass: (?P<ended>.+?) time: .*"
    r"|Running HLO pass pipeline on module(?: group)? .*?: (?P<pipeline>.+))$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Trace:
    """The passes and pipelines that began, in order."""

    passes: tuple[str, ...]
    pipelines: tuple[str, ...]
    unfinished: str | None
    """The innermost pass whose end the log does not show."""

    @classmethod
    def of(cls, log: str) -> Trace:
        steps = list(_STEP.finditer(log))
        pipelines = tuple(each["pipeline"] for each in steps if each["pipeline"])
        passes = tuple(each["begun"] for each in steps if each["begun"] and each["begun"] not in pipelines)
        running: list[str] = []
        for each in steps:
            if each["begun"]:
                running.append(each["begun"])
            elif each["ended"] in running[-1:]:
                running.pop()
        return cls(passes, pipelines, running[-1] if running and running[-1] in passes else None)

    def is_left_behind(self, log: str) -> bool:
        """Whether another run has been through this one's last pipeline, and is in one that this never reached."""
        other = Trace.of(log).pipelines
        if not self.pipelines or self.pipelines[-1] not in other:
            return False
        return not set(other[other.index(self.pipelines[-1]) :]) <= set(self.pipelines)


def _through(command: Callable[[ReplayRequest, Sequence[str]], Sequence[str]]) -> Experiment:
    """A replay with another command. All have the same variables, and so share their workers."""

    def plan(request: ReplayRequest) -> ModuleReplay | NoReplay:
        found = replay.plan(request)
        if isinstance(found, NoReplay):
            return found
        words = (str(request.interpreter), *command(request, found.plan.command[1:]))
        changed = dataclasses.replace(
            found.plan, command=words, variables={**found.plan.variables, **_TRACING}
        )
        return dataclasses.replace(found, plan=changed)

    return Experiment(plan, _PRELOAD)


def compiling(
    *,
    without: Sequence[str] = (),
    flags: Sequence[str] = (),
    dump_around: str | None = None,
    dump_kernels: bool = False,
) -> Experiment:
    """`flags` are as in `XLA_FLAGS` or `LIBTPU_INIT_ARGS`, and hold against the recorded options.

    `dump_around` is a pass whose input and output go to `DUMP` in the trial's folder. `dump_kernels` puts
    Mosaic's stages in `mosaic` there.
    """

    def command(request: ReplayRequest, usual: Sequence[str]) -> Sequence[str]:
        job = {**json.loads(usual[1]), "disabled": list(without), "overrides": dict(map(_option, flags))}
        if dump_kernels:
            job |= {"dump": str(request.scratch / DUMP), "dump_kernels": True}
        if dump_around:
            job |= {"dump": str(request.scratch / DUMP), "dump_passes": f"^{re.escape(dump_around)}$"}
        return usual[0], json.dumps(job)

    return _through(command)


def _option(flag: str) -> tuple[str, bool | float | str]:
    """A compile option is typed, where a flag is text."""
    name, _, value = flag.lstrip("-").partition("=")
    if "=" not in flag or value.lower() in ("true", "false"):
        return name, value.lower() != "false"
    if re.fullmatch(r"-?\d+(\.\d+)?", value):
        return name, float(value) if "." in value else int(value)
    return name, value


def converting(form: str) -> Experiment:
    """Writes the module to the file `converted`, in a form that `probe/convert.py` knows."""
    return _through(lambda request, _: (str(PROBE / "convert.py"), form, str(request.module), "converted"))


def running_script() -> Experiment:
    return _through(lambda request, _: (str(request.module),))
