"""Native frames as text: `function`, `function at file:line`, or `library+0xoffset` where no name is known."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

MAX_FRAMES = 128

_MANGLED = re.compile(r"\b_{1,2}Z[\w$.]+")
_UNNAMED = re.compile(r"\S*\+0x[0-9a-f]+|0x[0-9a-f]+|\(unknown\)|\?\?")
_MACHINERY = re.compile(
    r"llvm::sys::(PrintStackTrace|RunSignalHandlers|CleanupOnSignal)|(Crash\w*)?SignalHandler\b|PrintStackTrace"
    r"|(__GI_)?_*(pthread_kill\w*|raise|gsignal|abort|assert_fail\w*|assert_rtn|restore_rt|sigtramp|sigaction)\b"
    r"|_nl_load_domain|__libc_message|malloc_printerr|faulthandler_|lib(c|stdc\+\+|gcc_s|pthread)\.so"
    r"|absl::(\w+::)?(log_internal::|AbslFailureSignalHandler|WriteFailureInfo)|tsl::internal::LogMessage"
    r"|__pthread_kill|libsystem_\w+\.dylib|__stack_chk_fail|__fortify_fail|(\w+::)?FailureSignalHandler"
    r"|tensorflow::internal::LogMessage|llvm::(report_fatal_error|llvm_unreachable_internal)|<signal handler called>"
    r"|__cxa_(re)?throw|std::terminate|__cxxabiv1::|__gnu_cxx::__verbose_terminate"
)
_PASS_FRAME = re.compile(r"(\w+)(?:<.*>)?::runOnOperation\(")


def demangle(text: str) -> str:
    """`text` with each C++ symbol in it made readable."""
    if "_Z" not in text:
        return text
    import pycxxfilt

    def readable(match: re.Match[str]) -> str:
        try:
            return pycxxfilt.demangle("_" + match[0].lstrip("_")) or match[0]
        except ValueError:
            return match[0]

    return _MANGLED.sub(readable, text)


def tidy(frames: Iterable[str]) -> tuple[str, ...]:
    """Demangled, and starting at the code that failed rather than at the code that reported it."""
    stack = [demangle(frame) for frame in frames]
    reporting = [index for index, frame in enumerate(stack[:16]) if _MACHINERY.match(frame)]
    start = 0
    for index in reporting:
        if all(_UNNAMED.fullmatch(frame) for frame in stack[start:index]):
            start = index + 1
    return tuple((stack[start:] or stack)[:MAX_FRAMES])


def function_of(frame: str) -> str | None:
    """The function's bare name: the same across compilers, standard libraries and symbolisers."""
    if _UNNAMED.fullmatch(frame):
        return None
    name = frame.partition(" at ")[0].replace("(anonymous namespace)::", "").replace("{anonymous}::", "")
    name = re.sub(r"decltype ?\(.*?\) |\[abi:\w+\]|(?<=std::)__(1|cxx11)::", "", name[:2000])
    while (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
        name = shorter
    words = name.partition("(")[0].split()
    return re.sub(r"(::)?lts_\d+|\.(cold|part|isra|constprop|llvm)\b.*", "", words[-1]) if words else None


def pass_in(frames: Sequence[str]) -> str | None:
    """The innermost MLIR pass on a stack."""
    names = (found[1] for frame in frames if (found := _PASS_FRAME.search(frame)))
    return next((name for name in names if name != "OpToOpPassAdaptor"), None)
