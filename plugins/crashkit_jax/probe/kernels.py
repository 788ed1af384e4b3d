"""Finds the line in a Pallas kernel that could not be lowered. The traceback shows only the kernel's call."""

from __future__ import annotations

import os
import traceback
from collections.abc import Iterator
from typing import Any

_PALLAS = os.path.join("jax", "_src", "pallas", "")
_MAX_CHAIN = 50


def failing_line(error: BaseException) -> tuple[str, int, str] | None:
    from jax._src.source_info_util import is_user_filename

    found = None
    for equation in _equations(error):
        origin = equation.source_info.traceback
        frames = origin.frames if origin else ()
        own = next(
            (
                each
                for each in frames
                if is_user_filename(each.file_name) and "-packages" not in each.file_name
            ),
            None,
        )
        found = (own.file_name, own.line_num, own.function_name) if own else found
        if equation.primitive.name in ("jit", "pjit"):
            break  # Its body is cached, with the line of whoever called it first.
    return found


def _equations(error: BaseException | None) -> Iterator[Any]:
    """Those being lowered, the outermost first. Pallas may wrap the error at each level."""
    for _ in range(_MAX_CHAIN):
        if error is None:
            return
        for frame, _line in traceback.walk_tb(error.__traceback__):
            if _PALLAS in frame.f_code.co_filename and hasattr(frame.f_locals.get("eqn"), "source_info"):
                yield frame.f_locals["eqn"]
        error = error.__cause__
