"""A failure as a case records it."""

from __future__ import annotations

from pathlib import PurePosixPath

import msgspec

from crashkit.crash import Failure, Kind, Location, Phase
from crashkit.logs import signature

_FRAMES = 6
_MESSAGE = 1000


class Symptom(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A signature, with enough of the failure to sign it again when the algorithm has changed."""

    signature: str
    signature_version: int | None = None
    kind: Kind | None = None
    phase: Phase | None = None
    signal: str | None = None
    message: str = ""
    file: str | None = None
    pass_: str | None = msgspec.field(default=None, name="pass")
    operation: str | None = None
    unit: str | None = None
    frames: tuple[str, ...] = ()

    @classmethod
    def of(cls, failure: Failure) -> Symptom:
        file = failure.compiler_location.file if failure.compiler_location else None
        return cls(
            signature=signature.signature_of(failure),
            signature_version=signature.VERSION,
            kind=failure.kind,
            phase=failure.phase,
            signal=failure.signal,
            message=failure.message.partition("\n")[0][:_MESSAGE],
            # The last folders tell shared infrastructure from a compiler's own code; the rest is a build machine's.
            file=file and "/".join(PurePosixPath(file).parts[-6:]).lstrip("/"),
            pass_=failure.pass_,
            operation=failure.operation,
            unit=failure.unit if failure.kind == Kind.OUT_OF_MEMORY else None,
            frames=tuple(frame[:200] for frame in failure.frames[:_FRAMES])
            if failure.kind == Kind.SIGNAL
            else (),
        )

    @property
    def current_signature(self) -> str:
        if self.signature_version in (None, signature.VERSION) or self.kind is None:
            return self.signature
        return signature.signature_of(self.as_failure())

    def as_failure(self) -> Failure:
        return Failure(
            kind=self.kind or Kind.PROGRAM_ERROR,
            phase=self.phase,
            signal=self.signal,
            message=self.message,
            compiler_location=Location(self.file) if self.file else None,
            pass_=self.pass_,
            operation=self.operation,
            unit=self.unit,
            frames=self.frames,
        )

    def matches(self, failure: Failure) -> bool:
        return self.current_signature == signature.signature_of(failure)
