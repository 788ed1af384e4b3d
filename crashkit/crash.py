"""The crash schema: the one record that every frontend fills in and every analysis reads.

Within a schema version, fields are only added, each with a default, so that a record stored by any
earlier release still opens.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

import msgspec

SCHEMA_VERSION = 1


class Kind(StrEnum):
    """What went wrong. Where several fit, the one listed first holds."""

    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out-of-memory"
    ENVIRONMENT = "environment"
    USER_ERROR = "user-error"
    VERIFIER = "verifier"
    ASSERTION = "assertion"
    UNSUPPORTED = "unsupported"
    INTERNAL_ERROR = "internal-error"
    SIGNAL = "signal"
    MISCOMPILE = "miscompile"
    PROGRAM_ERROR = "program-error"

    @classmethod
    def first(cls, kinds: Iterable[Kind]) -> Kind:
        return min(kinds, key=list(cls).index)


class Phase(StrEnum):
    """The step from source to result in which it went wrong."""

    TRACE = "trace"
    LOWER = "lower"
    COMPILE = "compile"
    LINK = "link"
    RUN = "run"


class Verdict(StrEnum):
    """The answer to "does this fail the same way?"."""

    SAME = "same"
    DIFFERENT = "different"
    PASSES = "passes"
    INVALID = "invalid"
    TIMEOUT = "timeout"


class Location(msgspec.Struct, frozen=True):
    """A place in source code."""

    file: str
    line: int | None = None
    function: str | None = None


class Cause(msgspec.Struct, frozen=True):
    """Something in the user's program that is likely to be behind a failure, and what usually cures it."""

    summary: str
    cure: str | None = None
    location: Location | None = None


class Failure(msgspec.Struct, frozen=True, kw_only=True):
    """One failure. What the evidence does not show is null or empty."""

    frontend: str | None = None
    kind: Kind
    phase: Phase | None = None
    message: str
    recognised: bool = True
    """False if no rule knew the format, so that `message` is only the last line that looked like an error."""
    signal: str | None = None
    compiler_location: Location | None = None
    user_location: Location | None = None
    pass_: str | None = msgspec.field(default=None, name="pass")
    operation: str | None = None
    unit: str | None = None
    causes: tuple[Cause, ...] = ()
    frames: tuple[str, ...] = ()
    python_stack: tuple[Location, ...] = ()
    signature: str | None = None
    signature_version: int | None = None


class IRFile(msgspec.Struct, frozen=True):
    """A module, or what goes with it. The module that failed has the role `input`."""

    path: str
    format: str
    role: str


class Interpreter(msgspec.Struct, frozen=True, kw_only=True):
    """The language runtime that ran the program."""

    language: str
    version: str
    executable: str | None = None


class DeviceTarget(msgspec.Struct, frozen=True, kw_only=True):
    """The accelerator that a module was compiled for.

    `chip` is such as `v5e` or `sm_80`, and `device` is the back end's name for it. `description` is the file
    in the bundle that gives its limits. `packages` are the back end's, and `build` its own account of its
    version. `compile_only` means that the program had no such device either. The failure was in the process
    numbered `process`, of `processes`.
    """

    platform: str
    chip: str | None = None
    topology: str | None = None
    device: str | None = None
    description: str | None = None
    packages: dict[str, str] = {}
    build: str | None = None
    flags: tuple[str, ...] = ()
    compile_only: bool = False
    process: int | None = None
    processes: int | None = None

    @property
    def name(self) -> str:
        """As `replay --target` takes it."""
        return ":".join(filter(None, (self.platform, self.chip)))


class Environment(msgspec.Struct, frozen=True, kw_only=True):
    """Where the failure happened.

    `requirements` pins those of the `packages` that the program needs, and `compiler_requirements` those
    that the framework alone does. `embedded` is the runtime of another language inside the `interpreter`.
    """

    packages: dict[str, str] = {}
    requirements: tuple[str, ...] = ()
    compiler_requirements: tuple[str, ...] = ()
    interpreter: Interpreter | None = None
    embedded: Interpreter | None = None
    platform: str | None = None
    devices: str | None = None
    target: DeviceTarget | None = None
    variables: dict[str, str] = {}

    def interpreter_of(self, language: str) -> Interpreter | None:
        return next(
            (each for each in (self.interpreter, self.embedded) if each and each.language == language), None
        )


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    """Bounds on a run: seconds of wall time, and bytes of memory and of stack."""

    seconds: float | None = None
    memory: int | None = None
    stack: int | None = None


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """The command that was captured, and how it ended. The status is null if crashkit did not see it end."""

    command: tuple[str, ...]
    status: int | None = None
    seconds: float | None = None
    limits: Limits = Limits()


class Program(msgspec.Struct, frozen=True, kw_only=True):
    """The user's source files, and how to run them again.

    `root` is the folder on the user's machine that the bundle's `sources/` stands for. `files`, `cwd` and
    `search_path` are relative to it. `arguments` follow the interpreter, and are null if the bundle cannot
    rerun the program. `variables` are those that it started with.
    """

    root: str
    files: tuple[str, ...] = ()
    cwd: str = "."
    search_path: tuple[str, ...] = ()
    arguments: tuple[str, ...] | None = None
    variables: dict[str, str] = {}


class Crash(Failure, frozen=True, kw_only=True):
    """The contents of `crash.json`. Paths of logs and IR are relative to the bundle."""

    schema_version: int = SCHEMA_VERSION
    crashkit_version: str | None = None
    created: str | None = None
    other_failures: tuple[Failure, ...] = ()
    environment: Environment = Environment()
    ir: tuple[IRFile, ...] = ()
    ir_verdict: Verdict | None = None
    ir_failure: Failure | None = None
    """How the module dies alone, where it damages the compiler's memory and so dies in another place."""
    logs: tuple[str, ...] = ()
    run: Run | None = None
    program: Program | None = None
    notes: tuple[str, ...] = ()
    seal: str | None = None

    @property
    def rerunnable_program(self) -> Program | None:
        """The program, if the record says how to run it again."""
        return self.program if self.program and self.program.arguments is not None else None

    def ir_with_role(self, role: str) -> IRFile | None:
        return next((file for file in self.ir if file.role == role), None)


def json_schema() -> dict[str, Any]:
    """The JSON Schema of `crash.json`."""
    schema = msgspec.json.schema(Crash)
    record = schema["$defs"]["Crash"]
    record["properties"]["schema_version"] = {"const": SCHEMA_VERSION}
    record["required"] = ["schema_version", *record["required"]]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
