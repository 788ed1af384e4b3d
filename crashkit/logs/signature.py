"""One symptom, one signature: across runs, paths, shapes, machines and releases, live or pasted.

A signature hashes a `Symptom`: the first line of the message with everything incidental taken out, and what
tells two bugs with that message apart. It leaves out whatever a paste may lack or another release may change:
the frontend, the phase, the kind, line numbers, and the names of passes.

Raise `VERSION` with any change to what is hashed. Comparisons never trust a stored signature: they sign
both failures again.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import re
from collections import Counter
from typing import NamedTuple, TypeVar

import msgspec

from crashkit.crash import Failure, Kind
from crashkit.logs.frames import function_of

VERSION = 1
STACK_OVERFLOW = "stack overflow"

F = TypeVar("F", bound=Failure)

_TOP_FRAMES = 2
_CHECK = re.compile(r"Assertion |Check failed|RET_CHECK|Non-OK-status|UNREACHABLE")
_EXCEPTION = re.compile(r"^(?:[\w<>]+\.)+(?=[A-Z]\w*(?::|$))")
_ACCESSOR = re.compile(r"::[Gg]et[A-Z]\w*$")
_HEAP = re.compile(r"\w+\(\): |double free|corrupt|malloc: |stack smashing")
_DEVICE_MEMORY = re.compile(
    r"\b(hbm|gpu|cuda|tpu|device)\b|CUDA_ERROR|while trying to allocate|allocate request", re.IGNORECASE
)
_KERNEL_MEMORY = re.compile(r"\b(vmem|smem|shared memory|shared data)\b", re.IGNORECASE)

# A check in code that every pass calls fires for many bugs. macOS gives a file's name without its folder.
_SHARED_FOLDER = re.compile(r"(^|/)(llvm-project|llvm/include|mlir/(lib|include)/(IR|Analysis|Support))/")
_SHARED_FILE = re.compile(
    r"Casting|ArrayRef|SmallVector|DenseMap|STLExtras|APInt|ilist_iterator|Instructions|Constants"
    r"|DialectConversion|PatternMatch|Operation|Value|UseDefLists|Block|Builders|Liveness"
    r"|Types?|TypeRange|BuiltinTypes|BuiltinAttributes|StorageUniquerSupport"
    r"|shape|shape_util|layout_util|literal|hlo_instruction|hlo_casting_utils|array"
)
_SHARED_FUNCTION = re.compile(
    r"(llvm|mlir|std|absl|tsl|__gnu_cxx)::|xla::(Shape|Layout|\w*Literal|HloInstruction|Cast|Array)\w*\b"
)
_INCIDENTAL = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r",? *(metadata=\{|(at )?loc\(|\[xla::).*", ""),
        (r",? *(but got|for) instruction:? .*", ""),
        (r"(?<=Cannot select: ).*? = (\S+).*", r"\1"),
        (r"(?<=inference of ).*", ""),
        (
            r"^(?:Check failed|Non-OK-status): (?:\(?(.*?)\)? is OK \(|(.*?) [Ss]tatus: )",
            r"Check failed: \1\2 ",
        ),
        (r"\([^()]* vs\.? [^()]*\)", ""),
        (r"https?://\S+", ""),
        (r"(?<![\w>)\]])(?:[A-Za-z]:|~|\.{1,2})?(?:[\w.-]{0,200}[/\\][\w.<>+@-]+){2,}(?::\d+)*", "PATH"),
        (r"\b0x[0-9a-fA-F]+\b", "N"),
        (r"\b(?:pred|token|bool|(?:[sufc]|bf|u?int|b?float|complex)\d+\w*)\[[^\]]*\](?:\{[^}]*\})?", "TYPE"),
        (r"\b(?:tensor|memref|vector)<(?:[^<>]|<[^<>]*>)*>", "TYPE"),
        (r"(?:ShapedArray)?\( *TYPE(?:, *TYPE)*,? *\)", "TYPE"),
        (r"[%@](?:\"[^\"]*\"|[\w.$#-]+)", "NAME"),
        (r"\b(?:p?jit|pmap)(?:_[\w.]+|\([^()]*\))", "NAME"),
        (r"(?<=[A-Za-z_])(?:\.\d+|\.clone)+\b", ""),
        (r"(?<=')\w+_\d+(?=')", "NAME"),
        (r"(?<=[A-Za-z])_\d+\b", ""),
        (r"(?<![A-Za-z_\d])-?\d+(?:\.\d+)*(?:e[+-]?\d+)?(?: ?[KMGT]i?B?\b| ?bytes\b)?", "N"),
        (r"([(\[{]) *(?:N(?:,? +N|,N)*,? *)?([)\]}])", r"\1\2"),
        # Wrapping moves spaces, and Markdown eats quotes, stars and underscores.
        (r"[^\w<>=!&|+-]+|_", " "),
    )
]


class Symptom(NamedTuple):
    """What a signature is a hash of."""

    words: str
    file: str = ""
    """Of a failed check, since many have the same words."""
    context: tuple[str, ...] = ()
    """The operation, the caller of a check in shared code, or the top of a stack."""


def signed(failure: F) -> F:
    return msgspec.structs.replace(failure, signature=signature_of(failure), signature_version=VERSION)


def signature_of(failure: Failure) -> str:
    words, file, context = symptom(failure)
    text = "\n".join((words, file, *context)).replace(" ", "")
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def symptom(failure: Failure) -> Symptom:
    if failure.kind == Kind.TIMEOUT:
        return Symptom(failure.kind, context=(failure.phase or "",))
    if failure.kind == Kind.OUT_OF_MEMORY:  # Which allocation fails is chance.
        where = "kernel" if _KERNEL_MEMORY.search(failure.message[:300]) else None
        return Symptom(
            failure.kind, context=(where or ("device" if _DEVICE_MEMORY.search(failure.message) else "host"),)
        )
    # Who meets a damaged heap is chance.
    if failure.kind == Kind.SIGNAL and not _HEAP.search(failure.message):
        return Symptom(failure.signal or failure.kind, context=_top_of_stack(failure))
    words = normalise(failure.message)
    if not failure.recognised and failure.unit:  # Too little is known to take two modules for one bug.
        return Symptom(words, context=(failure.unit,))
    if " " not in words and failure.python_stack:  # An exception without a message.
        return Symptom(words, context=(failure.python_stack[0].function or "",))
    is_check = _CHECK.match(failure.message) or "UNREACHABLE" in failure.message
    path = failure.compiler_location.file.replace("\\", "/") if failure.compiler_location and is_check else ""
    # The mhlo dialect became stablehlo, and kept its operations.
    context = re.sub(r"^mhlo\.", "stablehlo.", failure.operation or "") or _caller(path, failure)
    return Symptom(words, _stem(path), (context,) if context else ())


@functools.lru_cache(maxsize=256)
def normalise(message: str) -> str:
    text = _EXCEPTION.sub("", message.strip().partition("\n")[0][:1000])
    for pattern, replacement in _INCIDENTAL:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def _caller(path: str, failure: Failure) -> str | None:
    """Who called the shared code whose check failed. Functions keep their names longer than passes do."""
    if not _SHARED_FILE.fullmatch(_stem(path)) and not _SHARED_FOLDER.search(path):
        return None
    names = [name for name in map(function_of, failure.frames[:40]) if name]
    # Past the file's own helpers.
    if not path.endswith(".h") and any(map(_SHARED_FUNCTION.match, names[:4])):
        names = list(itertools.dropwhile(lambda name: not _SHARED_FUNCTION.match(name), names))
    own = next((name for name in names if not _SHARED_FUNCTION.match(name)), None)
    return "::".join(own.split("::")[-2:]) if own else None


def _top_of_stack(failure: Failure) -> tuple[str, ...]:
    names = [name for name in map(function_of, failure.frames) if name]
    recursing = sorted(name for name, count in Counter(names[:64]).items() if count > 3)
    if STACK_OVERFLOW in failure.message:  # Where the stack runs out is chance; what recursed is not.
        return STACK_OVERFLOW, *recursing[:1]
    # An accessor dies of what its caller gave it, and whether it has a frame depends on the build's inlining.
    names = list(itertools.dropwhile(_ACCESSOR.search, names)) or names
    if names:
        return tuple(name for name, _ in itertools.groupby(names))[:_TOP_FRAMES]
    # Without native frames, only the Python function that was running tells two deaths apart.
    return tuple(each.function or "" for each in failure.python_stack[:1])
