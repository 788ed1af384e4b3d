"""Hands the results for an earlier capture on to a new capture of the same program with the same failure.

So running the same command again resumes, though it runs the program again.
"""

from __future__ import annotations

import contextlib
import filecmp
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from crashkit import trust
from crashkit.bundle import BISECTION, BLAME, RECORD, REDUCED, SOURCES, WORKAROUNDS, Bundle
from crashkit.errors import CrashkitError

_RESULTS = (BLAME, REDUCED, WORKAROUNDS, BISECTION)


@contextlib.contextmanager
def kept_aside(output: str | None) -> Iterator[list[Bundle]]:
    """A copy of what matters in the bundle that a capture is about to replace, if there is one."""
    with tempfile.TemporaryDirectory(prefix="crashkit-", ignore_cleanup_errors=True) as folder:
        kept = []
        with contextlib.suppress(CrashkitError, OSError):
            earlier = Bundle.open(output) if output else None
            if earlier and _has_results(earlier) and trust.is_own(earlier):
                _copy(earlier.path, Path(folder), (SOURCES, *_RESULTS))
                kept.append(Bundle(Path(folder), earlier.crash))
        yield kept


def beside(bundle: Bundle) -> Iterator[Bundle]:
    """The user's own bundles in the same folder that may be of the same crash, the newest first."""
    for folder in sorted(bundle.path.parent.glob(f"*/{RECORD}"), reverse=True):
        with contextlib.suppress(CrashkitError, OSError):
            other = Bundle.open(folder)
            if (
                _has_results(other)
                and other.crash.signature == bundle.crash.signature
                and trust.is_own(other)
            ):
                yield other


def inherit(bundle: Bundle, earlier: Iterable[Bundle]) -> None:
    with contextlib.suppress(OSError):  # The steps then start afresh.
        if found := next((each for each in earlier if _is_same_crash(each, bundle)), None):
            _copy(found.path, bundle.path, _RESULTS)


def _has_results(bundle: Bundle) -> bool:
    return any((bundle.path / name).exists() for name in _RESULTS)


def _is_same_crash(one: Bundle, other: Bundle) -> bool:
    first, second = one.crash, other.crash
    if first.program is None or first.run is None or second.run is None:
        return False
    return (first.signature, first.program, first.environment, first.run.limits) == (
        second.signature,
        second.program,
        second.environment,
        second.run.limits,
    ) and all(
        filecmp.cmp(one.path / SOURCES / name, other.path / SOURCES / name, shallow=False)
        for name in first.program.files
    )


def _copy(source: Path, destination: Path, names: Iterable[str]) -> None:
    for name in names:
        if (source / name).is_dir():
            shutil.copytree(source / name, destination / name, symlinks=True)
        elif (source / name).is_file():
            shutil.copyfile(source / name, destination / name)
