"""Makes a finding of a fault's name, its line and what was seen."""

from __future__ import annotations

import functools
import tomllib
from collections.abc import Mapping
from pathlib import Path

import msgspec

from crashkit.abilities.triage import Family, Finding, Related
from crashkit.abilities.trials import Sources
from crashkit.crash import Location
from crashkit_jax.triage import statements

EXAMPLES = Path(__file__).parent / "examples"


class Fault(msgspec.Struct, frozen=True):
    family: Family
    summary: str
    why: str
    fix: str
    inspect: str
    example: str | None = None


@functools.cache
def faults() -> dict[str, Fault]:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, Fault])


def finding(
    kind: str,
    at: Location | None,
    sources: Sources,
    seen: str | None = None,
    related: Mapping[str, Location | None] | None = None,
) -> Finding:
    """`seen` takes the place of the fault's general summary."""
    fault = faults()[kind]
    example = EXAMPLES / f"{(fault.example or kind).replace('-', '_')}.py"
    others = (related or {}).items()
    return Finding(
        family=fault.family,
        kind=kind,
        summary=seen or fault.summary,
        user_location=at,
        source=statements.line_at(at, sources),
        related=tuple(Related(role, each) for role, each in others if each and not is_same_line(each, at)),
        why=fault.why,
        fix=fault.fix,
        example=example.read_text(encoding="utf-8"),
        inspect=fault.inspect.replace("VALUE", statements.value_at(at, sources) or "x"),
        retest=sources.command,
    )


def is_same_line(one: Location | None, other: Location | None) -> bool:
    return one is not None and other is not None and (one.file, one.line) == (other.file, other.line)
