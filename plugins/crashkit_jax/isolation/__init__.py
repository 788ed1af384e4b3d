"""The `Isolator` of JAX. The work is done on the target, by `crashkit_jax.probe.isolation`."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from crashkit import Bundle, CrashkitError, RunPlan
from crashkit.abilities.isolation import (
    RECORDED_INPUTS,
    Comparison,
    ComparisonRequest,
    Computation,
    Finding,
    Runners,
)
from crashkit.crash import Environment, IRFile
from crashkit_jax import accelerators
from crashkit_jax.isolation.replay import PROBE, REFERENCE, RUNNER, inputs_of
from crashkit_jax.target import Target

T = TypeVar("T")

_PLUGINS = {"cuda": "jax-cuda", "rocm": "jax-rocm", "tpu": "libtpu"}
_MAX_DEVICES = 4096


class _Report(Computation, frozen=True, kw_only=True):
    """What `check.py` writes for a computation. The recorder's `about.json` has some of it."""

    pid: int | None = None
    findings: tuple[Finding, ...] = ()


def choose_runners(tested: str | None, reference: str | None) -> Runners:
    chosen = Runners(
        *(name.replace("optimized", "optimised") for name in (tested or "default", reference or "stepwise"))
    )
    whole = "default, unoptimised or without=PASS+PASS, with cpu: before it for the CPU"
    if not RUNNER.fullmatch(chosen.tested):
        raise CrashkitError(f"unknown runner {tested!r}. Give {whole}.")
    if not REFERENCE.fullmatch(chosen.reference):
        raise CrashkitError(f"unknown reference {reference!r}. Give stepwise, or else {whole}.")
    if chosen.tested == chosen.reference:
        raise CrashkitError(f"the runner and the reference are both {chosen.tested}. Give two that differ.")
    return chosen


def local_environment(packages: Mapping[str, str]) -> Environment:
    wanted = os.environ.get("JAX_PLATFORMS") or os.environ.get("JAX_PLATFORM_NAME")
    for platform, plugin in _PLUGINS.items():
        is_installed = any(name.startswith(plugin) for name in packages)
        if is_installed and accelerators.is_present(platform) and wanted != "cpu":
            return Environment(devices=platform)
    return Environment()


def recording_variables(folder: Path, limit: int) -> Mapping[str, str]:
    return {"CRASHKIT_RECORD": f"{limit}:{folder}"}


def watching_variables(runners: Runners, finding: Finding) -> Mapping[str, str]:
    scope = "" if finding.changes_result else ",thorough"
    return {"CRASHKIT_COMPARE": f"{runners.tested},{runners.reference}{scope}"}


def finding_files() -> Sequence[IRFile]:
    return (
        IRFile("module.mlir", "stablehlo", "input"),
        IRFile("options.pb", "xla-compile-options", "options"),
        IRFile("target.json", "json", "target"),
        IRFile("comparison.json", "json", "comparison"),
        IRFile("inputs.npz", "npz", RECORDED_INPUTS),
    )


def record_bundle(bundle: Bundle, folder: Path) -> None:
    module, options, target, inputs = bundle.ir(), bundle.ir("options"), Target.of(bundle), inputs_of(bundle)
    if not (module and options and target and inputs):
        raise CrashkitError(f"{bundle.path} lacks the module's recorded inputs, or its compile options.")
    folder /= "0-0"
    folder.mkdir()
    for source, name in ((module, "module.mlir"), (options, "options.pb"), (inputs, "call-1.npz")):
        shutil.copyfile(source, folder / name)
    (folder / "target.json").write_bytes(Target(target.platform, target.devices).to_json())
    (folder / "about.json").write_text(json.dumps({"unit": bundle.crash.unit, "calls": 1}))


def plan_comparison(request: ComparisonRequest) -> RunPlan:
    """The program's own flags are frozen in each computation's options, and the reference is to have none."""
    targets = (_read(each.with_name("target.json"), Target) for each in _recorded(request))
    count = 1 + max((device for each in targets if each for device in each.devices), default=0)
    job = {
        "recording": str(request.recording),
        "results": str(request.results),
        "runners": msgspec.structs.astuple(request.runners),
        "same_release": request.is_same_compiler,
    }
    return RunPlan(
        command=(str(request.interpreter), str(PROBE / "check.py"), json.dumps(job)),
        cwd=request.results,
        variables={"XLA_FLAGS": f"--xla_force_host_platform_device_count={min(max(count, 1), _MAX_DEVICES)}"},
    )


def comparison_step(request: ComparisonRequest) -> str:
    step = request.results / "step"
    return step.read_text(errors="replace") if step.exists() else ""


def comparisons(request: ComparisonRequest) -> Sequence[Comparison]:
    found = []
    for about in _recorded(request):
        done = _read(request.results / f"{about.parent.name}.json", _Report)
        if report := done or _read(about, _Report):
            computation = Computation(
                unit=report.unit,
                operations=report.operations,
                calls=report.calls,
                compared=report.compared,
                notes=report.notes if done else ("the comparison ended before it",),
            )
            found.append(Comparison(computation, report.findings, report.pid))
    return found


def _recorded(request: ComparisonRequest) -> list[Path]:
    return sorted(request.recording.glob("*/about.json"))


def _read(path: Path, record: type[T]) -> T | None:
    """None for what a killed process left unfinished."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), record)
    except (OSError, ValueError):
        return None
