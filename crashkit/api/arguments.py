"""Turns what callers of the API give into what the analyses take."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from crashkit.bundle import Bundle
from crashkit.capturing import store
from crashkit.errors import CrashkitError
from crashkit.language import Choice

if TYPE_CHECKING:
    from crashkit.analysis.workbench import Settings

PathLike = str | os.PathLike[str]


def opened(bundle: Bundle | PathLike | None) -> Bundle:
    return bundle if isinstance(bundle, Bundle) else store.load(bundle)


def settings(
    python: PathLike | None, julia: PathLike | None, timeout: float | None, memory: int | None, trust: bool
) -> Settings:
    from crashkit.analysis.workbench import Settings

    given = None if python is None else os.fspath(python)
    return Settings(python=given, choice=choice(julia), timeout=timeout, memory=memory, trusted=trust)


def choice(julia: PathLike | None) -> Choice | None:
    """The public contract names this language. Behind it, the core knows languages by their plugins alone."""
    return None if julia is None else Choice("julia", os.fspath(julia))


def check_limits(timeout: float | None, memory: int | None) -> None:
    if any(limit is not None and not limit > 0 for limit in (timeout, memory)):
        raise CrashkitError("a limit on time or memory must be above zero.")


def check_search(jobs: int | None, time_limit: float | None) -> None:
    if any(each is not None and not each > 0 for each in (jobs, time_limit)):
        raise CrashkitError("the number of jobs and the time limit must be above zero.")
