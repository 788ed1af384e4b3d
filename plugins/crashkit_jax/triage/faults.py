"""Makes findings of what the watched run saw."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from crashkit.abilities.triage import Family, Finding
from crashkit.abilities.trials import Sources
from crashkit.crash import Location
from crashkit_jax.triage import statements
from crashkit_jax.triage.catalogue import finding, is_same_line
from crashkit_jax.triage.notes import Fault, Notes

_SAYS_WHAT_HAPPENS = re.compile(r"\bmode ?=|\b(?:where|select)\(")
_MASKS_ON_HOST = re.compile(r"\b(?:np|numpy)\.(?:nan\w+|where)\(")


def merged(advised: Sequence[Finding], notes: Notes, sources: Sources) -> list[Finding]:
    """The advice on the program's error comes first, unless the error is only the use of a leak that was seen."""
    seen = [each for fault in notes.faults if (each := _finding(fault, advised, sources))]
    names = {name for fault in notes.faults for name in fault.names[-1:]}
    is_leak = any(each.kind == "leak" for each in seen)

    def is_echo(each: Finding) -> bool:
        uses_leak = each.family == Family.CONCRETIZATION and not names.isdisjoint(
            re.findall(r"\w+", each.source or "")
        )
        return is_leak and (each.kind == "leak" or uses_leak)

    findings: list[Finding] = []
    for each in (*(each for each in advised if not is_echo(each)), *seen):
        if not any(
            each.family == one.family and is_same_line(each.user_location, one.user_location)
            for one in findings
        ):
            findings.append(each)
    return findings


def _finding(fault: Fault, advised: Sequence[Finding], sources: Sources) -> Finding | None:
    if fault.kind == "leak":
        made = (*fault.made, *map(Location, fault.files))
        used = next(
            (each.location for one in advised for each in one.related if each.role == "used at"), None
        )
        at = statements.escape_of(made, fault.names, sources) or fault.at
        return finding("leak", at, sources, fault.seen, {"made at": fault.at, "used at": used})
    if fault.kind == "out-of-bounds":
        statement = statements.statement_at(fault.at, sources)
        is_simple = statement is not None and not hasattr(statement, "body")
        if statement and is_simple and _SAYS_WHAT_HAPPENS.search(ast.unparse(statement)):
            return None
    # NumPy takes an array's memory without a call that could be watched.
    is_hidden = fault.is_unread and fault.kind in ("nan", "infinity")
    if is_hidden and fault.at and _MASKS_ON_HOST.search(sources.read(fault.at.file) or ""):
        return None
    return finding(fault.kind, fault.at, sources, fault.seen, fault.related)
