"""What the steps so far have left in a bundle. A result that is damaged or missing is absent."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass

from crashkit import plugins
from crashkit.abilities.isolation import Finding, Isolator
from crashkit.analysis import bisection, blame, workarounds
from crashkit.analysis.bisection import Bisection
from crashkit.analysis.blame import Blame
from crashkit.analysis.workarounds import Workarounds
from crashkit.bundle import Bundle
from crashkit.crash import Kind, Phase, Verdict
from crashkit.diagnostics import isolation
from crashkit.reduce import ir, source
from crashkit.reduce.ir import Reduction
from crashkit.reduce.source import SourceReduction
from crashkit.report.fault import Action, Fault, Party, is_wrong_result
from crashkit.report.result import Improvement

_FEW_LINES = 60


@dataclass(frozen=True)
class Steps:
    blame: Blame | None
    module: Reduction | None
    program: SourceReduction | None
    workarounds: Workarounds | None
    bisection: Bisection | None
    findings: tuple[Finding, ...]
    """Of `isolate`."""

    @classmethod
    def of(cls, bundle: Bundle) -> Steps:
        module, program = ir.stored(bundle), source.stored(bundle)
        return cls(
            blame.stored(bundle),
            module if module and os.path.isfile(module.path or "") else None,
            program if program and _is_reproducer(program) else None,
            workarounds.stored(bundle),
            bisection.stored(bundle),
            isolated.findings if (isolated := isolation.stored(bundle)) else (),
        )

    @property
    def has_reproducer(self) -> bool:
        """Whether something smaller than the user's program was seen to show the failure."""
        return bool(self.module or self.program or self.findings)

    @property
    def culprit(self) -> Blame | None:
        """Of the reduced module where it names the same pass, since that one's IR is the smaller."""
        cut = self.module.cut if self.module else None
        if not (cut or self.blame) and self.findings and (name := self.findings[0].pass_):
            return Blame(pass_=name, where=f"in {name}", evidence=self.findings[0].evidence)
        if cut is None or (self.blame and self.blame.pass_ != cut.pass_):
            return self.blame
        return cut


def _is_reproducer(program: SourceReduction) -> bool:
    """A reduction that was stopped early still holds most of the user's source, and is treated as that is."""
    is_small = (program.size_after or 0) <= max(_FEW_LINES, (program.size_before or 0) // 10)
    is_there = bool(program.files) and all(map(os.path.isfile, program.files))
    return is_there and (program.ended == "finished" or is_small)


def improvements(bundle: Bundle, steps: Steps, fault: Fault) -> Iterator[Improvement]:
    """The steps that apply and have not been done, the most useful first."""
    crash = bundle.crash
    if fault.party == Party.ENVIRONMENT:
        yield Improvement("doctor", "a check of the installation")
    if crash.kind == Kind.PROGRAM_ERROR and fault.party != Party.USER and is_wrong_result(crash):
        frontend = plugins.find_frontend(crash.frontend)
        if plugins.ability(frontend, Isolator):
            yield Improvement(
                "isolate PROGRAM", "the operations that the compiler gets wrong, if there are any"
            )
    if fault.action == Action.NOTHING:
        return
    if crash.program is None:
        yield Improvement("investigate PROGRAM", "a reproducer, which only a run of the program can give")
    is_module_enough = crash.ir_with_role("input") is not None and crash.phase != Phase.LOWER
    is_module_enough &= crash.ir_verdict in (None, Verdict.SAME) and crash.kind != Kind.MISCOMPILE
    if crash.rerunnable_program and not (steps.program and steps.program.ended == "finished"):
        yield Improvement("reduce BUNDLE --source", f"a small{'er' * bool(steps.program)} program that fails")
    if is_module_enough and not (steps.module and steps.module.ended == "finished"):
        yield Improvement("reduce BUNDLE --ir", f"a small{'er' * bool(steps.module)} module that fails")
    if is_module_enough and steps.culprit is None:
        yield Improvement("blame BUNDLE", "the guilty pass")
    if crash.rerunnable_program and steps.workarounds is None:
        yield Improvement("workaround BUNDLE", "what helps and what does not")
    if crash.rerunnable_program and steps.bisection is None:
        yield Improvement("bisect BUNDLE", "the releases affected, by installing them")
