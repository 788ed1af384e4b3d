"""The Python API for reports. It prints nothing and uploads nothing."""

from __future__ import annotations

from pathlib import Path

from crashkit.api.arguments import PathLike, opened
from crashkit.bundle import Bundle
from crashkit.report.fault import Fault, fault_of
from crashkit.report.result import Report
from crashkit.run.environments import Progress, silent


def write_report(
    bundle: Bundle | PathLike | None = None,
    *,
    output: PathLike | None = None,
    with_source: bool = False,
    with_constants: bool = False,
    with_inputs: bool = False,
    progress: Progress = silent,
) -> Report:
    """Write the issue, a page and an archive, to `output` or into the bundle, with what is private masked.

    Once there is a reduced reproducer, the full source and large constants stay out unless asked for. So do the
    inputs that `isolate` recorded, always.
    """
    from crashkit.report.selection import Wishes
    from crashkit.report.writing import write_files

    wishes = Wishes(source=with_source, constants=with_constants, inputs=with_inputs)
    return write_files(
        opened(bundle), wishes, output=None if output is None else Path(output), progress=progress
    )


def fault(bundle: Bundle | PathLike | None = None) -> Fault:
    """Whose fault the failure is, and which tracker it goes to. It runs nothing."""
    return fault_of(opened(bundle))
