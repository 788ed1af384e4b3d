"""Names the guilty pass. The plugin chooses the experiments, and the oracle judges each."""

from __future__ import annotations

from pathlib import Path

import msgspec

from crashkit import plugins
from crashkit.analysis.results import ResultFolder, stored_path, stored_record
from crashkit.analysis.workbench import NoModuleError, Settings, open_workbench
from crashkit.bundle import BLAME, Bundle, to_json
from crashkit.lab import Blamer, Culprit
from crashkit.run.environments import Progress

RECORD = "blame.json"


class Blame(msgspec.Struct, frozen=True, kw_only=True):
    """The result of `blame`. Its fields are those of `crashkit.lab.Culprit`."""

    pass_: str | None = msgspec.field(default=None, name="pass")
    crashing_pass: str | None = None
    where: str | None = None
    reason: str | None = None
    """Why nothing could be tried, if `where` is null."""
    evidence: tuple[str, ...] = ()
    before: str | None = None
    command: str | None = None
    pipeline: tuple[str, ...] | None = None
    cured_by: tuple[str, ...] = ()
    passes: tuple[str, ...] = ()
    position: int | None = None
    tests: int = 0


def blame(bundle: Bundle, settings: Settings, *, output: Path | None, progress: Progress) -> Blame:
    frontend, module = plugins.find_frontend(bundle.crash.frontend), bundle.ir()
    try:
        with open_workbench(bundle, settings, progress) as bench:
            if module is None or not isinstance(frontend, Blamer):
                return Blame(reason=f"no installed plugin knows the passes of {bundle.crash.frontend}")
            folder = ResultFolder.of(bundle, BLAME, output)
            culprit = frontend.blame(bench, module, shorten=True)
            if culprit is None:
                return Blame(reason="the module does not fail the same way here", tests=bench.runs)
            result = keep(culprit, folder, bench.runs)
    except NoModuleError as error:
        return Blame(reason=str(error))
    folder.write(RECORD, to_json(msgspec.structs.replace(result, before=folder.relative(result.before))))
    return result


def stored(bundle: Bundle) -> Blame | None:
    found = stored_record(bundle, f"{BLAME}/{RECORD}", Blame)
    return found and located(found, bundle, BLAME)


def located(result: Blame, bundle: Bundle, folder: str) -> Blame:
    return msgspec.structs.replace(result, before=stored_path(bundle, folder, result.before))


def keep(culprit: Culprit, folder: ResultFolder, tests: int) -> Blame:
    """Move what the lab holds into `folder`."""
    before = culprit.before and folder.write(f"before{culprit.before.suffix}", culprit.before.read_bytes())
    return Blame(
        pass_=culprit.pass_,
        crashing_pass=culprit.crashing_pass,
        where=culprit.where,
        evidence=culprit.evidence,
        before=str(before) if before else None,
        command=culprit.command,
        pipeline=culprit.pipeline,
        cured_by=culprit.cured_by,
        passes=culprit.passes,
        position=culprit.position,
        tests=tests,
    )
