"""What the probe of a trial writes down."""

from __future__ import annotations

import json

import msgspec

from crashkit.abilities.compiles import Constant
from crashkit.abilities.triage import Step
from crashkit.abilities.trials import Observation
from crashkit.crash import Location


class Fault(msgspec.Struct, frozen=True):
    kind: str
    at: Location | None
    seen: str
    related: dict[str, Location | None] = {}
    is_unread: bool = False
    made: tuple[Location, ...] = ()
    """This and the fields below are a leak's: the stack that made it, the way to it, and the user's files."""
    names: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


class Repeat(msgspec.Struct, frozen=True):
    times: int
    stack: tuple[Location, ...]


class Compilation(msgspec.Struct, frozen=True):
    at: Location | None
    tracing: float
    lowering: float
    transform: str
    compiling: float = 0
    arguments: dict[str, dict[str, str]] | None = None
    serial: int = 0
    equations: int = 0
    operations: int = 0
    constants: tuple[Constant, ...] = ()
    repeats: tuple[Repeat, ...] = ()


class Array(msgspec.Struct, frozen=True):
    type: str
    values: tuple[str, ...]


class Sample(msgspec.Struct, frozen=True):
    given: tuple[Array, ...]
    got: tuple[Array, ...]


class Function(msgspec.Struct, frozen=True):
    name: str
    how: str
    at: Location | None
    calls: int
    compilations: tuple[Compilation, ...]
    samples: tuple[Sample, ...]
    defined: Location | None = None
    instruction: int = 0
    """Tells apart the functions that one line jits."""
    jaxpr: str | None = None
    stablehlo: str | None = None


class Fragile(msgspec.Struct, frozen=True):
    """A function whose operations give another result one by one, and the first that cancels or overflows."""

    function: Location
    at: Location | None


class Notes(msgspec.Struct, frozen=True):
    faults: tuple[Fault, ...] = ()
    functions: tuple[Function, ...] = ()
    gaps: tuple[str, ...] = ()
    platform: str | None = None
    devices: int = 0
    refused: str | None = None
    """The platforms that JAX was asked for, if it could not start them."""
    cut_short: bool = False
    is_blind: bool = False
    """Whether the later computations went by unseen."""
    late_nan: Location | None = None
    """Where the host read a NaN after that."""
    checkify: str | None = None
    fragile: tuple[Fragile, ...] = ()
    call: str | None = None
    """This and the fields below are the ladder's."""
    arguments: str = ""
    steps: tuple[Step, ...] = ()
    climbing: str | None = None
    last_call: int | None = None
    called: tuple[str, ...] = ()
    refusal: str | None = None


def notes_of(observation: Observation) -> Notes:
    """Of all the run's processes together."""
    merged: dict[str, object] = {}
    for text in observation.notes:
        for name, value in json.loads(text).items():
            earlier = merged.get(name)
            merged[name] = earlier + value if isinstance(earlier, list) else earlier or value
    return msgspec.convert(merged, Notes)
