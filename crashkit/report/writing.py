"""Writes the three files of a report."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from crashkit import trust
from crashkit.analysis.results import ResultFolder
from crashkit.bundle import REPORT, Bundle
from crashkit.errors import CrashkitError
from crashkit.logs.signature import signature_of
from crashkit.report.archive import ATTACHMENT_LIMIT, write_archive
from crashkit.report.dossier import Dossier, gather
from crashkit.report.fault import Action, fault_of
from crashkit.report.issue import Issue, write_issue
from crashkit.report.page import write_page
from crashkit.report.result import Report
from crashkit.report.selection import WITH_INPUTS, Wishes
from crashkit.report.shareable import make_shareable
from crashkit.report.steps import Steps, improvements
from crashkit.run.environments import Progress

ISSUE = "issue.md"
EXPLANATION = "explanation.md"
PAGE = "report.html"


def write_files(bundle: Bundle, wishes: Wishes, *, output: Path | None, progress: Progress) -> Report:
    folder = ResultFolder.of(bundle, REPORT, output)
    if folder.path.samefile(bundle.path):
        raise CrashkitError(f"{folder.path} is the bundle itself. Leave out -o, or name another folder.")
    try:
        with tempfile.TemporaryDirectory(prefix=".report-", dir=folder.path) as scratch:
            return _write(bundle, wishes, folder, Path(scratch), progress)
    except OSError as error:
        raise CrashkitError(f"cannot write the report to {folder.path}: {error.strerror}.") from error


def _write(bundle: Bundle, wishes: Wishes, folder: ResultFolder, scratch: Path, progress: Progress) -> Report:
    fault, steps = fault_of(bundle), Steps.of(bundle)
    shared = make_shareable(bundle, steps, wishes, scratch=scratch, output=folder.path, progress=progress)
    frontend = re.sub(r"[^a-z0-9]", "", bundle.crash.frontend or "")[:20]
    name = f"{frontend}-crash-{signature_of(bundle.crash)[:8]}.zip".lstrip("-")
    dossier = gather(
        bundle,
        shared,
        fault,
        archive=name,
        contents=write_archive(shared.bundle.path, scratch / name, is_own=trust.is_own(bundle)),
        improvements=tuple(improvements(bundle, steps, fault)),
    )
    issue, page = write_issue(dossier), write_page(dossier)
    os.replace(scratch / name, folder.path / name)
    return Report(
        markdown=str(folder.write(EXPLANATION if issue.title is None else ISSUE, issue.text)),
        html=str(folder.write(PAGE, page)),
        archive=str(folder.path / name),
        fault=fault.party,
        reason=fault.why,
        action=fault.action,
        title=issue.title,
        tracker=fault.tracker.name if fault.tracker else None,
        url=fault.url,
        contents=dossier.contents,
        left_out=shared.left_out,
        masked=shared.masked,
        improvements=dossier.improvements,
        notes=(*shared.notes, *_notes(dossier, issue, folder.path / name)),
    )


def _notes(dossier: Dossier, issue: Issue, archive: Path) -> Iterator[str]:
    if dossier.fault.action == Action.NOTHING:
        return
    if issue.cut:
        yield f"To fit GitHub's limit, the issue lacks some of {', '.join(issue.cut)}."
    if archive.stat().st_size > ATTACHMENT_LIMIT:
        yield "The archive is larger than the 25 MB that GitHub takes. Reduce first, or link to it."
    if any(each.flag == WITH_INPUTS for each in dossier.left_out):
        yield f"A replay of the archive generates its inputs. If it then does not say `same`, add {WITH_INPUTS}."
    if tracker := dossier.fault.tracker:
        yield from tracker.asks_for
        if dossier.system is None and tracker.system_command:
            yield f"Add the system information, from the machine that failed: {tracker.system_command}"
