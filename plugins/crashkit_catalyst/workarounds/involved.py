"""Tells the parts of a program that went into the failing module from the others."""

from __future__ import annotations

import re
from collections.abc import Iterator

from crashkit.abilities.remedies import Case
from crashkit.analysis.workarounds.python_program import PythonProgram, Use, likeliest

CATALYST = r"catalyst(?:\.\w+)*"


def module_of(case: Case) -> str:
    """Empty if the failure came before there was one."""
    module = case.bundle.ir()
    return module.read_text(errors="replace") if module else ""


def choices(case: Case, pattern: str) -> Iterator[list[Use]]:
    """The uses of a function that are likeliest to be in the module, and then all, if there are more."""
    uses = PythonProgram(case.sources).uses(pattern)
    symbols = [
        case.bundle.crash.unit or "",
        *re.findall(r'func\.func (?:\w+ )?@"?([^\s("]+)', module_of(case)),
    ]
    names = {part.strip("<>") for each in symbols for part in each.removeprefix("jit_").split(".")}
    wanted = re.compile("|".join(re.escape(re.sub(r"_\d+$", "", each)) + r"(_\d+)?" for each in names))
    named = [each for each in uses if any(map(wanted.fullmatch, each.subjects))]
    likely = named or next(iter(likeliest(uses, case, wanted)), [])
    if likely:
        yield likely
    if len(likely) < len(uses):
        yield uses
