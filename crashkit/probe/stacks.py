"""Python stacks and exceptions as plain data. A stack is `(file, line, function)`, innermost first."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType
    from typing import Any, List, Tuple

    Stack = List[Tuple[str, int, str]]

MAX_FRAMES = 200
MAX_MESSAGE = 4 << 20
MAX_CHAIN = 16

own_folders: tuple[str, ...] = (os.path.dirname(__file__) + os.sep,)
"""Frames from these folders are the probes' own, and are left out."""


def _is_own(file: str) -> bool:
    return file.startswith(own_folders)


def stack_from(frame: FrameType | None) -> Stack:
    stack: Stack = []
    while frame is not None and len(stack) < MAX_FRAMES:
        code = frame.f_code
        if not _is_own(code.co_filename):
            stack.append((code.co_filename, frame.f_lineno or 0, code.co_name))
        frame = frame.f_back
    return stack


def stack_of(traceback: TracebackType | None) -> Stack:
    stack: Stack = []
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if not _is_own(code.co_filename):
            stack.append((code.co_filename, traceback.tb_lineno or 0, code.co_name))
        traceback = traceback.tb_next
    return stack[::-1][:MAX_FRAMES]


def without_own_frames(traceback: TracebackType | None) -> TracebackType | None:
    while traceback is not None and _is_own(traceback.tb_frame.f_code.co_filename):
        traceback = traceback.tb_next
    return traceback


def message_of(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:  # noqa: BLE001 - the program's own __str__ may raise anything
        return "<exception str() failed>"
    if len(message) > MAX_MESSAGE:
        message = f"{message[: MAX_MESSAGE // 2]}\n[...]\n{message[-MAX_MESSAGE // 2 :]}"
    return message


def chain_of(error: BaseException) -> list[BaseException]:
    """The exception and those behind it, outermost first."""
    chain: list[BaseException] = []
    pending: list[BaseException | None] = [error]
    while pending and len(chain) < MAX_CHAIN:
        link = pending.pop(0)
        if link is not None and not any(link is seen for seen in chain):
            chain.append(link)
            if any(base.__name__ == "BaseExceptionGroup" for base in type(link).__mro__):
                pending += getattr(link, "exceptions", ())
            pending.append(link.__cause__ or link.__context__)
    return chain


def describe(error: BaseException) -> dict[str, Any]:
    kind = type(error)
    prefix = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    return {
        "type": prefix + kind.__qualname__,
        "message": message_of(error),
        "stack": stack_of(error.__traceback__),
    }
