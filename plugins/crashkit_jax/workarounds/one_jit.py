"""Disables a pass for the one `jit` that failed, through its `compiler_options`."""

from __future__ import annotations

import re

from packaging.version import Version

from crashkit import Verdict
from crashkit.abilities.remedies import Case, Change
from crashkit.analysis.workarounds.python_file import Edit, applied, keyword_of
from crashkit.analysis.workarounds.python_program import PythonProgram, Use, likeliest
from crashkit_jax import experiments
from crashkit_jax.workarounds import flags

_JIT = r"jax\.jit|jax\.experimental\.pjit\.pjit|equinox\.filter_jit|flax\.nnx\.jit"
_FIRST_WITH_OPTIONS = Version("0.4.36")
_SITES_TRIED = 3


def changes(case: Case) -> list[Change] | str:
    names, module = flags.suspects(case), case.bundle.ir()
    if case.lab is None or module is None:
        names = names[:1]
    else:  # That the pass does not help is told once, for the whole process.
        lab = case.lab
        passing = (
            each
            for each in names
            if lab.run(experiments.compiling(without=[each]), module).verdict == Verdict.PASSES
        )
        names = list(filter(None, [next(passing, None)]))
    if not names:
        return []
    if Version(case.versions["jax"]) < _FIRST_WITH_OPTIONS:
        return f"jit takes no compiler_options before JAX {_FIRST_WITH_OPTIONS}"
    function = (case.bundle.crash.unit or "").partition("_")[2].strip("_")
    ranks = likeliest(PythonProgram(case.sources).uses(_JIT), case, re.compile(rf"_*{re.escape(function)}_*"))
    uses = [each for rank in ranks[:2] for each in rank][:_SITES_TRIED]
    return [
        Change(
            summary=f"Disable the pass {names[0]} for the jit at {use.place}",
            cost=f"That one function does not get {names[0]}, and may run slower. No other jit may call it.",
            files=applied(_with_option(use, flags.disabling(case, names[0]))),
        )
        for use in uses
    ] or "the program has no jit of its own"


def _with_option(use: Use, passes: str) -> list[Edit]:
    entry = f'"{flags.DISABLE}": "{passes}"'
    present = keyword_of(use.call, "compiler_options")
    if present is None:
        return use.with_keyword("compiler_options", f"{{{entry}}}")
    return use.file.surround(present, "{**(", f" or {{}}), {entry}}}")
