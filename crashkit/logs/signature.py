"""One symptom, one signature: across runs, paths, shapes, machines and releases.

A signature hashes the kind, the first line of the message with everything incidental taken out, and the
name of the compiler's file. Frames count only where there is no message. A check in shared infrastructure
fires for many bugs, so there the operation, or else the pass, counts too.

Raise `VERSION` with any change to what is hashed. Comparisons never trust a stored signature: they sign
both failures again.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from pathlib import PurePosixPath
from typing import TypeVar

import msgspec

from crashkit.crash import Failure, Kind
from crashkit.logs.frames import function_of

VERSION = 1
STACK_OVERFLOW = "stack overflow"

F = TypeVar("F", bound=Failure)

_TOP_FRAMES = 2
_INFRASTRUCTURE = re.compile(
    r"(^|/)(llvm-project|mlir/(lib|include)/(IR|Analysis|Transforms|Support)|llvm/include)/"
)
_DEVICE_MEMORY = re.compile(r"\b(hbm|vmem|smem|gpu|cuda|device)\b", re.IGNORECASE)
_INCIDENTAL = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r",? *(metadata=\{|loc\().*", ""),
        (r",? *(but got|for) instruction:? .*", ""),
        (r"(?<![\w>)\]])(?:[A-Za-z]:|~|\.{1,2})?(?:[\w.-]*[/\\][\w.<>+@-]+){2,}(?::\d+)*", "PATH"),
        (r"\b0x[0-9a-fA-F]+\b", "N"),
        (
            r"\b(?:pred|token|bool|bfloat16|(?:[sufc]|bf|u?int|float|complex)\d+\w*)\[[^\]]*\](?:\{[^}]*\})?",
            "TYPE",
        ),
        (r"\b(?:tensor|memref|vector)<(?:[^<>]|<[^<>]*>)*>", "TYPE"),
        (r"[%@](?:\"[^\"]*\"|[\w.$#-]+)", "NAME"),
        (r"(?<=[A-Za-z_])(?:\.\d+|\.clone)+\b", ""),
        (r"(?<![A-Za-z_\d])-?\d+(?:\.\d+)?(?:e[+-]?\d+)?", "N"),
        (r"([(\[{]) *N(?:,? +N|,N)*,? *([)\]}])", r"\1N\2"),
        (r"[`'\"\s]+", " "),
    )
]


def signed(failure: F) -> F:
    return msgspec.structs.replace(failure, signature=signature_of(failure), signature_version=VERSION)


def signature_of(failure: Failure) -> str:
    return hashlib.sha256("\n".join(symptom(failure)).encode(errors="replace")).hexdigest()[:16]


def symptom(failure: Failure) -> tuple[str, ...]:
    """What the signature is a hash of."""
    if failure.kind == Kind.TIMEOUT:
        return failure.kind, failure.phase or ""
    if failure.kind == Kind.OUT_OF_MEMORY:  # Which allocation fails is chance.
        return failure.kind, "device" if _DEVICE_MEMORY.search(failure.message) else "host"
    if failure.kind == Kind.SIGNAL:
        return failure.kind, failure.signal or "", *_telling_frames(failure)
    file = failure.compiler_location.file if failure.compiler_location else ""
    context = failure.operation or (failure.pass_ if _INFRASTRUCTURE.search(file) else None)
    return failure.kind, normalise(failure.message), PurePosixPath(file).name, context or ""


def normalise(message: str) -> str:
    text = message.strip().partition("\n")[0][:1000]
    for pattern, replacement in _INCIDENTAL:
        text = pattern.sub(replacement, text)
    return text.strip(" .:")


def _telling_frames(failure: Failure) -> list[str]:
    names = [name for name in map(function_of, failure.frames) if name]
    if STACK_OVERFLOW in failure.message:  # Where the stack runs out is chance; what recursed is not.
        return [STACK_OVERFLOW, *sorted(name for name, count in Counter(names).items() if count > 3)[:1]]
    return names[:_TOP_FRAMES]
