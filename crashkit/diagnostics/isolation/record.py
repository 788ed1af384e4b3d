"""The result of `isolate`, and how a bundle keeps it."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

import msgspec

from crashkit.abilities.isolation import Computation, Finding, Runners
from crashkit.analysis.results import ResultFolder, stored_path, stored_record
from crashkit.bundle import ISOLATED, Bundle, to_json

RECORD = "isolation.json"


class Isolation(msgspec.Struct, frozen=True, kw_only=True):
    """The result of `isolate`."""

    findings: tuple[Finding, ...] = ()
    bundle: str | None = None
    """A `miscompile` bundle that describes the first finding, or the bundle of the crash."""
    runners: Runners | None = None
    """Null for a crash."""
    computations: tuple[Computation, ...] = ()
    status: int | None = None
    """The exit status of the program, if it was run."""
    notes: tuple[str, ...] = ()


def stored(bundle: Bundle) -> Isolation | None:
    found = stored_record(bundle, f"{ISOLATED}/{RECORD}", Isolation)
    if found is None:
        return None
    findings = tuple(
        msgspec.structs.replace(each, path=path, script=stored_path(bundle, ISOLATED, each.script))
        for each in found.findings
        if (path := stored_path(bundle, ISOLATED, each.path))
    )
    return msgspec.structs.replace(found, findings=findings, bundle=str(bundle.path))


def keep(result: Isolation, folder: ResultFolder) -> None:
    findings = tuple(
        msgspec.structs.replace(
            each, path=str(folder.relative(each.path)), script=folder.relative(each.script)
        )
        for each in result.findings
    )
    folder.write(RECORD, to_json(msgspec.structs.replace(result, findings=findings, bundle=None)))


def folder_for(number: int, folder: ResultFolder) -> ResultFolder:
    """For one finding. What an earlier run left there is replaced, and a link is not followed."""
    path = folder.path / str(number)
    if path.is_symlink() or path.exists():
        aside = tempfile.mkdtemp(prefix=".old-", dir=folder.path)
        path.rename(Path(aside, "old"))
        shutil.rmtree(aside, ignore_errors=True)
    path.mkdir()
    return ResultFolder(path)
