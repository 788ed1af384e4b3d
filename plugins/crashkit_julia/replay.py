"""Plans the replay of an LLVM module: with Julia's own library, or with LLVM's tools where there is no Julia."""

from __future__ import annotations

import json
import os
import re
import shutil
from pathlib import Path

import msgspec

from crashkit import Bundle, CrashkitError, Failure, Kind, ModuleReplay, NoReplay, ReplayRequest, RunPlan
from crashkit.run import conda
from crashkit.run.environments import Progress
from crashkit_julia import launch, modules, stacks

_DRIVER = launch.PROBE / "driver.jl"
_PLAIN = re.compile(r"[\w+,.][\w+,.-]*")
"""A name of a processor or its features, which can be no option and no file: a bundle may be a stranger's."""
_FIRST_LLVM_WITH_SM_80 = 11
_BACK_END = re.compile(r"MachineFunctionPass|AsmPrinter|SelectionDAG")
_HEAD = 1 << 16


class Target(msgspec.Struct, frozen=True):
    """`ir/target.json`: what the module was compiled for, and whether its PTX went on to ptxas."""

    cpu: str | None = None
    features: str | None = None
    assembles: bool = False


def is_about_module(failure: Failure) -> bool:
    """A GPU compiler's own checks and Julia's inference work on Julia code, which no module stands for."""
    is_refusal = failure.message.startswith(("KernelError", "InvalidIRError", "InternalCompilerError"))
    return (
        not is_refusal
        and not failure.message.startswith("Internal error")
        and failure.kind != Kind.USER_ERROR
    )


def plan(request: ReplayRequest) -> ModuleReplay | NoReplay:
    crash = request.bundle.crash
    if not is_about_module(crash):
        return NoReplay("the failure is in a check that comes before LLVM")
    with request.module.open(errors="replace") as file:
        triple = modules.triple_of(file.read(_HEAD))
    on_device = modules.is_device(triple) and not stacks.is_julias_pass(crash.pass_)
    if not on_device and not request.is_same_compiler:
        return NoReplay("Julia's IR and passes differ from one release to the next")
    target = _target(request.bundle)
    cpu, features = target.cpu or "", target.features or ""
    if triple.startswith("nvptx") and not cpu:  # A module does not say what it was compiled for.
        is_recent = _llvm_of(request.bundle) >= _FIRST_LLVM_WITH_SM_80
        cpu, features = ("sm_80", "+ptx75") if is_recent else ("sm_60", "+ptx60")
    ptxas = _ptxas() if target.assembles else ""
    if ptxas is None:
        return NoReplay("the failure is in ptxas, and there is none on the path")
    trivial = request.scratch / "trivial.ll"
    trivial.write_text(modules.trivial(triple))

    def plan_for(module: Path) -> RunPlan:
        tool = str(request.interpreter)
        if request.interpreter.name == "llc":
            return RunPlan(
                command=(tool, f"-mcpu={cpu}", f"-mattr={features}", "-o", os.devnull, str(module))
            )
        if request.interpreter.name == "opt":
            return RunPlan(command=(tool, "-O2", "-disable-output", str(module)))
        arguments = (str(module), "device" if on_device else "host", cpu, features, ptxas)
        command = (tool, "--startup-file=no", "--history-file=no", str(_DRIVER), *arguments)
        return RunPlan(command=command, cwd=request.scratch, language="julia")

    return ModuleReplay(
        plan=plan_for(request.module),
        control=plan_for(trivial),
        invalid_if=r"^cannot replay: (.+)|^\S*(?:llc|opt): .*\.ll:\d+:\d+: (error: .+)",
    )


def stand_in(bundle: Bundle, progress: Progress) -> Path | None:
    """conda-forge's tools of the same major version of LLVM. They have neither Julia's passes nor ptxas."""
    crash, llvm = bundle.crash, _llvm_of(bundle)
    if stacks.is_julias_pass(crash.pass_) or _target(bundle).assembles:
        return None
    fitting = [each for each in conda.versions("llvm-tools") if re.fullmatch(rf"{llvm}\.\d+\.\d+", each)]
    if not fitting:
        return None
    newest = max(fitting, key=lambda version: tuple(map(int, version.split("."))))
    in_back_end = any(map(_BACK_END.search, crash.frames))
    return conda.ensure([f"llvm-tools={newest}"], progress).programs / ("llc" if in_back_end else "opt")


def _llvm_of(bundle: Bundle) -> int:
    major = bundle.crash.environment.packages.get("libLLVM", "").partition(".")[0]
    return int(major) if major.isdecimal() else _FIRST_LLVM_WITH_SM_80


def _target(bundle: Bundle) -> Target:
    described = bundle.ir("target")
    try:
        target = msgspec.convert(json.loads(described.read_bytes()), Target) if described else Target()
        if not all(_PLAIN.fullmatch(each) for each in (target.cpu, target.features) if each):
            raise ValueError("the processor or its features are not plain names")
    except ValueError as error:
        raise CrashkitError(f"the bundle {bundle.path} is damaged: in target.json, {error}.") from error
    return target


def _ptxas() -> str | None:
    toolkits = filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH")))
    return next(filter(None, map(shutil.which, ("ptxas", *(f"{each}/bin/ptxas" for each in toolkits)))), None)
