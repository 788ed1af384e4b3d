"""A failure as a case records it."""

from __future__ import annotations

import re

import msgspec

from crashkit.crash import Failure, Kind, Location, Phase
from crashkit.logs import signature
from crashkit.logs.frames import function_of

_FRAMES = 5
_MESSAGE = 1000
_FOLDERS = re.compile(r"(?<![\w/.])/(?:[\w.+-]+/){2,}")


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
    recognised: bool = True
    frames: tuple[str, ...] = ()
    python_function: str | None = None

    @classmethod
    def of(cls, failure: Failure) -> Symptom:
        file = failure.compiler_location.file if failure.compiler_location else None
        whole = cls(
            signature=signature.signature_of(failure),
            signature_version=signature.VERSION,
            kind=failure.kind,
            phase=failure.phase,
            signal=failure.signal,
            message=failure.message.strip().partition("\n")[0][:_MESSAGE],
            file=file and re.sub(r"^/.*?/(?=llvm-project/|[^/]+/[^/]+/[^/]+$)", "", file),
            pass_=failure.pass_,
            operation=failure.operation,
            unit=failure.unit if failure.kind == Kind.OUT_OF_MEMORY or not failure.recognised else None,
            recognised=failure.recognised,
        )
        # A case is shared, and the folders in a message are of no use to anyone else.
        without_folders = msgspec.structs.replace(whole, message=_FOLDERS.sub("/.../", whole.message))
        if signature.normalise(without_folders.message) == signature.normalise(whole.message):
            whole = without_folders
        # Of the stacks, as little as the signature needs, and some more where they are all that there is.
        names = tuple(filter(None, map(function_of, failure.frames)))
        function = failure.python_stack[0].function if failure.python_stack else None
        for count in range(min(len(names), _FRAMES) if failure.kind == Kind.SIGNAL else 0, len(names) + 1):
            for python_function in (None, function):
                short = msgspec.structs.replace(whole, frames=names[:count], python_function=python_function)
                if signature.signature_of(short.as_failure()) == whole.signature:
                    return short
        return whole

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
            recognised=self.recognised,
            frames=self.frames,
            python_stack=(Location("", function=self.python_function),) if self.python_function else (),
        )

    def matches(self, failure: Failure) -> bool:
        return self.current_signature == signature.signature_of(failure)
