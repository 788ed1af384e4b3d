"""Whether a failure is Julia's or a GPU package's, and the forms of their trackers."""

from __future__ import annotations

import re

from crashkit import Bundle, Crash
from crashkit.abilities.trackers import Field, Part, Tracker
from crashkit_julia import modules

_BACK_ENDS = {
    "CUDA": r"\bCUDA(?:native|drv|Core)?\b|\bCu(?:Device)?(?:Array|Vector|Matrix)|ptxas|nvptx|NVPTX|PTXCompiler",
    "AMDGPU": r"\bAMDGPU|\bROC(?:Device)?(?:Array|Vector|Matrix)|amdgcn|GCNCompiler",
    "Metal": r"\bMetal(?:\b|Compiler)|\bMtl[A-Z]|air64",
    "oneAPI": r"\boneAPI\b|\bone(?:Device)?(?:Array|Vector|Matrix)|spir64|SPIRV",
}
"""What shows each package at work, in a message, a stack or a module's triple."""
_GPU_COMPILER = re.compile(r"GPUCompiler|InvalidIRError|InternalCompilerError|KernelError")
_HEAD = 1 << 16

_JULIA_FORM = (
    Field("What happened?", (Part.SUMMARY, Part.REPRODUCER, Part.PROJECT, Part.ERROR, Part.STACK)),
    Field("What should happen?", (Part.EXPECTED,)),
    Field("Version", (Part.SYSTEM, Part.VERSIONS)),
    Field("Platform", (Part.PLATFORM,)),
    Field("Further findings", (Part.PASS, Part.WORKAROUNDS, Part.ARCHIVE)),
)
_PACKAGE_FORM = (
    Field("Describe the bug", (Part.SUMMARY, Part.ERROR, Part.STACK)),
    Field("To reproduce", (Part.REPRODUCER, Part.PROJECT)),
    Field("Expected behavior", (Part.EXPECTED,)),
    Field("Version info", (Part.SYSTEM, Part.VERSIONS)),
    Field("Additional context", (Part.PASS, Part.WORKAROUNDS, Part.ARCHIVE)),
)
_SYSTEM = "julia -e 'using InteractiveUtils; versioninfo()'"


def tracker_for(bundle: Bundle, issue: str | None) -> Tracker:
    package = None if issue and "/JuliaLang/" in issue else _package_at_work(bundle)
    if package is None:
        return Tracker(
            name="JuliaLang/julia",
            url="https://github.com/JuliaLang/julia/issues/new/choose",
            why="the failure is in Julia's own compiler or its LLVM, with no GPU package at work",
            form=_JULIA_FORM,
            system_command=_SYSTEM,
        )
    asks = [f"Add what {package}.versioninfo() prints on the machine with the GPU."] * (package in _BACK_ENDS)
    if bundle.crash.message.startswith("InvalidIRError"):
        asks.append(
            "An InvalidIRError is most often the kernel's own: first try the cures that `crashkit show` names."
        )
    return Tracker(
        name=f"JuliaGPU/{package}.jl",
        url=f"https://github.com/JuliaGPU/{package}.jl/issues/new/choose",
        why=f"the failure is in code that {package}.jl compiles for a GPU",
        form=_PACKAGE_FORM,
        system_command=_SYSTEM,
        asks_for=tuple(asks),
    )


def _package_at_work(bundle: Bundle) -> str | None:
    """Being installed is not enough: a program that loads CUDA.jl can still crash Julia on the host."""
    crash = bundle.crash
    triple = _triple(bundle)
    if triple and not modules.is_device(triple):
        return None
    evidence = f"{triple} {_evidence(crash)}"
    if shown := next((name for name, pattern in _BACK_ENDS.items() if re.search(pattern, evidence)), None):
        return shown
    if _GPU_COMPILER.search(evidence):
        return next((name for name in _BACK_ENDS if name in crash.environment.packages), "GPUCompiler")
    return None


def _evidence(crash: Crash) -> str:
    places = (crash.compiler_location, *crash.python_stack)
    return " ".join((crash.message[:4000], *crash.frames, *(each.file for each in places if each)))


def _triple(bundle: Bundle) -> str:
    module = bundle.ir()
    if module is None:
        return ""
    with module.open(errors="replace") as file:
        return modules.triple_of(file.read(_HEAD))
