"""Finds the LLVM pass in which a module dies, by having LLVM print the IR around every pass."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path

from crashkit import ModuleReplay, NoReplay, ReplayRequest
from crashkit.lab import Culprit, Experiment, Lab
from crashkit_julia import modules, replay

_DEFINED = re.compile(r'^define [^@\n]*@"?([-\w.$!#]+)', re.MULTILINE)
_BANNER = re.compile(
    r"^(?:[#;] )?\*\*\* IR Dump (Before|After) (.+?)(?: on .*| \(([\w-]+)\))? \*\*\*", re.MULTILINE
)
_PLUMBING = re.compile(r"PassManager|PassAdaptor|Marker|^(Before|After)[A-Z]")
_MAX_PASSES = 200


class Blaming:
    def blame(self, lab: Lab, module: Path, *, shorten: bool) -> Culprit | None:
        lab.progress("Following the passes")
        plain = lab.run(Experiment(replay.plan), module)
        if not plain.is_same or plain.failure is None:
            return None
        if (plain.folder / "kernel.ptx").exists():
            return Culprit(where="in ptxas, after all of LLVM's passes")
        on_stack = plain.failure.pass_
        evidence: tuple[str, ...] = (
            (f"{on_stack} is on the stack when the module fails alone",) if on_stack else ()
        )
        functions = _DEFINED.findall(module.read_text(errors="replace"))
        traced = lab.run(_with_options("-print-before-all", "-print-after-all", functions=functions), module)
        banners = [each for each in _BANNER.finditer(traced.output()) if not _PLUMBING.search(each[2])]
        if not traced.is_same or not banners or banners[-1][1] != "Before":
            where = f"in {on_stack}" if on_stack else "outside the passes that LLVM reports"
            after = f", after {banners[-1][2]}" if traced.is_same and banners else ""
            before = _before(lab, module, functions) if on_stack else None
            return Culprit(pass_=on_stack, where=where + after, evidence=evidence, before=before)
        last = banners[-1]
        name = on_stack or _name_of(title=last[2], argument=last[3])
        begun = [each for each in banners[:-1] if each[1] == "Before"][-_MAX_PASSES:]
        passes = [_name_of(title=each[2], argument=each[3]) for each in begun]
        evidence += (f"LLVM begins {last[2]} and never ends it",)
        return Culprit(
            pass_=name,
            where=f"in {name}",
            evidence=evidence,
            before=_before(lab, module, functions),
            passes=(*passes, name),
            position=len(passes),
        )


def _name_of(*, title: str, argument: str | None) -> str:
    """Before LLVM 16 all targets' instruction selectors share one identity, and so the first one's argument."""
    if argument and argument.endswith("-isel") and title.endswith("Instruction Selection"):
        return f"{title.partition(' ')[0].lower()}-isel" if argument == "amdgpu-isel" else argument
    return argument or title


def _before(lab: Lab, module: Path, functions: list[str]) -> Path | None:
    """The whole module as the last pass on LLVM IR got it."""
    trial = lab.run(_with_options("-print-before-all", "-print-module-scope", functions=functions), module)
    printed = modules.printed_in(trial.log) if trial.is_same else []
    if not printed:
        return None
    printed[0].file.copy_to(before := lab.write("before.ll", ""))
    return before


def _with_options(*options: str, functions: list[str]) -> Experiment:
    """Only for the module's own functions: Julia also compiles the driver."""
    words = (*options, f"-filter-print-funcs={','.join(functions)}")

    def plan(request: ReplayRequest) -> ModuleReplay | NoReplay:
        found = replay.plan(request)
        if isinstance(found, NoReplay):
            return found
        if found.plan.language is None:  # One of LLVM's tools stands in for Julia.
            changed = dataclasses.replace(found.plan, command=(*found.plan.command, *words))
        else:
            changed = dataclasses.replace(found.plan, variables={"JULIA_LLVM_ARGS": " ".join(words)})
        return dataclasses.replace(found, plan=changed)

    return Experiment(plan)
