"""What `reduce --source` returns, and keeps in the bundle."""

from __future__ import annotations

import msgspec

from crashkit.analysis.results import ResultFolder, stored_path, stored_record
from crashkit.bundle import REDUCED, Bundle, to_json
from crashkit.crash import Verdict
from crashkit.reduce.engine import Ending
from crashkit.reduce.steadiness import Steadiness

FOLDER = f"{REDUCED}/source"
RECORD = "reduction.json"


class SourceReduction(msgspec.Struct, frozen=True, kw_only=True):
    """The result of `reduce --source`. Sizes are in lines that are not blank, the header's included."""

    path: str | None = None
    """The program to run, seen to fail the same way in a fresh process."""
    reason: str | None = None
    """Why `path` is null."""
    size_before: int | None = None
    size_after: int | None = None
    tests: int = 0
    """Every run of a program, those that checked the original and the result included."""
    seconds: float = 0.0
    ended: Ending = "finished"
    resumed: bool = False
    files: tuple[str, ...] = ()
    """All the files of the result, `path` first."""
    files_before: int | None = None
    cwd: str | None = None
    arguments: tuple[str, ...] = ()
    """What follows the interpreter, in `cwd`."""
    variables: dict[str, str] = {}
    """Those that it must be started with."""
    needs_data: bool = False
    """Whether it fails only beside the user's data. Otherwise it was confirmed in a clean folder."""
    forked: bool = False
    """Whether candidates were forks of a warm worker, and not fresh processes."""
    confinement: str | None = None
    """What kept candidates from writing outside their folder, if anything did."""
    verdicts: dict[Verdict, int] = {}
    """Of the candidates."""
    steadiness: Steadiness | None = None
    history: tuple[tuple[int, int], ...] = ()
    """Pairs of the number of tests and the size then."""


def store(result: SourceReduction, folder: ResultFolder) -> None:
    relative = msgspec.structs.replace(
        result,
        path=folder.relative(result.path),
        cwd=folder.relative(result.cwd),
        files=tuple(filter(None, map(folder.relative, result.files))),
    )
    folder.write(RECORD, to_json(relative))


def stored(bundle: Bundle) -> SourceReduction | None:
    found = stored_record(bundle, f"{FOLDER}/{RECORD}", SourceReduction)
    if found is None:
        return None
    path, *files = (stored_path(bundle, FOLDER, each) for each in (found.path, *found.files))
    if path is None or None in files:
        return None
    return msgspec.structs.replace(
        found, path=path, files=tuple(filter(None, files)), cwd=stored_path(bundle, FOLDER, found.cwd)
    )
