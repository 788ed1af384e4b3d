"""Tells the user's code from everyone else's, by its path alone."""

from __future__ import annotations

import re
from collections.abc import Iterable

from crashkit.crash import Location

_NOT_THE_USERS = re.compile(
    r"(^|[/\\])(site|dist)-packages[/\\]|[/\\](lib(64)?[/\\]python\d[\d.t]*|Lib)[/\\]|^<(frozen |unknown)"
    r"|[/\\]bin[/\\][\w-]+$|[/\\]crashkit\w*[/\\]probe[/\\]|__autograph_generated_file"
    r"|[/\\](jax[/\\]_src|frontend[/\\]catalyst)[/\\]"
)


def is_users(file: str) -> bool:
    return not _NOT_THE_USERS.search(file)


def first_of_user(stack: Iterable[Location]) -> Location | None:
    """The innermost frame in the user's own code. Generated code counts only if there is nothing else."""
    own = [frame for frame in stack if is_users(frame.file)]
    return next((frame for frame in own if frame.file != "<string>"), own[0] if own else None)
