"""What the core needs to know about Julia."""

from __future__ import annotations

import re
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crashkit import Bundle, Crash, Frontend, Kind, ModuleReplay, NoReplay, Phase, ReplayRequest, RunPlan
from crashkit.evidence.session import VARIABLES
from crashkit.language import Evidence, Setting
from crashkit.run.environments import Progress
from crashkit_julia import incidents, journal, launch, modules, projects, releases, replay, stacks
from crashkit_julia.blame import Blaming
from crashkit_julia.reduce import Reducing

if TYPE_CHECKING:
    from crashkit.evidence.incident import Incident
    from crashkit.evidence.journal import Journal

_OWN_VARIABLES = (
    *("JULIA_PROJECT", "JULIA_LOAD_PATH", "JULIA_DEPOT_PATH", "JULIA_NUM_THREADS", "JULIA_NUM_GC_THREADS"),
    *("JULIA_CPU_TARGET", "JULIA_LLVM_ARGS", "JULIA_DEBUG", "JULIA_PKG_OFFLINE", "JULIA_CUDA_MEMORY_POOL"),
    *("JULIA_CUDA_HARD_MEMORY_LIMIT", "JULIA_CUDA_SOFT_MEMORY_LIMIT"),
)
_EMITTING = re.compile(r"\btypeinf|^emit_\w+\b")
_IN_LLVM = re.compile(r"\bllvm::.*(?:Pass|orc::)|\bLLVM[A-Z]")


class Julia(Blaming, Reducing, Frontend):
    name = "julia"
    module = "juliacall"
    probe = launch.PROBE
    distributions = ("juliacall",)
    libraries = ("CUDA", "AMDGPU", "Metal", "oneAPI", "CUDAnative", "GPUCompiler", "libLLVM")
    variables = (*_OWN_VARIABLES, "PYTHON_JULIACALL_*", "PYTHON_JULIAPKG_*")
    example = "julia/bitcast-float-to-llvmptr"
    abilities: Mapping[str, str] = {
        "SourceLanguage": "crashkit_julia.source",
        "Remedies": "crashkit_julia.workarounds",
        "Trackers": "crashkit_julia.trackers",
        "Doctor": "crashkit_julia.doctor",
    }
    suffix = ".jl"
    stack_signal: int = signal.SIGQUIT

    def phase_of(self, frames: Sequence[str]) -> Phase | None:
        return stacks.phase_of(frames)

    def releases(self) -> list[str]:
        return releases.releases()

    def installed(self, version: str) -> Path | None:
        return releases.installed(version)

    def release(self, version: str, progress: Progress) -> Path:
        return releases.release(version, progress)

    def version_of(self, interpreter: Path) -> str:
        return releases.version_of(interpreter)

    def interpreter(self, given: str | None, progress: Progress) -> Path:
        return releases.interpreter(given, progress)

    def selecting(self, interpreter: Path, variables: Mapping[str, str]) -> Mapping[str, str]:
        return launch.selecting(interpreter, variables)

    def embedding(self, via: str, words: Sequence[str]) -> Sequence[str]:
        return launch.embedding(via, words)

    def instrument(self, plan: RunPlan, folder: Path) -> RunPlan:
        return launch.instrument(plan, folder, (*VARIABLES, *_OWN_VARIABLES))

    def processes(self, folder: Path) -> Sequence[int]:
        found = journal.folders(folder).items()
        return [
            pid for pid, each in found if not journal.is_embedded(each) and not (each / "exited").exists()
        ]

    def journals(self, folder: Path) -> Sequence[Journal]:
        return journal.read_all(folder)

    def shows_failure(self, log: Path) -> bool:
        return incidents.shows_failure(log)

    def explain(self, evidence: Evidence, found: Sequence[Incident]) -> list[Incident]:
        return incidents.explain(evidence, found)

    def setting(self, journal: Journal) -> Setting:
        process = journal.process
        files = projects.files_of(Path(process.facts["project"])) if "project" in process.facts else []
        command = (
            process.executable,
            "--startup-file=no",
            "--compile=min",
            str(launch.PROBE / "versioninfo.jl"),
        )
        return Setting(
            packages={**projects.versions(files, process.version), "libLLVM": process.facts.get("llvm", "")},
            project=files,
            system_information=RunPlan(command=(*command, *process.variables), variables=process.variables),
        )

    def printing_variables(self, crash: Crash, journal: Journal) -> Mapping[str, str] | NoReplay:
        if crash.phase != Phase.COMPILE or crash.kind in (Kind.TIMEOUT, Kind.OUT_OF_MEMORY):
            return NoReplay("the compiler did not fail")
        stage = next((each for each in crash.frames if _EMITTING.search(each) or _IN_LLVM.search(each)), "")
        if not replay.is_about_module(crash) or _EMITTING.search(stage):
            return NoReplay("the failure comes before any module exists")
        process = journal.process
        own = process.variables.get("JULIA_LLVM_ARGS", "")
        options = modules.printing_options(process.version, int(process.facts["llvm"].partition(".")[0]))
        return {"JULIA_LLVM_ARGS": f"{own} {options}", "CRASHKIT_PRINTS_MODULES": own}

    def plan_replay(self, request: ReplayRequest) -> ModuleReplay | NoReplay:
        return replay.plan(request)

    def stand_in(self, bundle: Bundle, progress: Progress) -> Path | None:
        return replay.stand_in(bundle, progress)
