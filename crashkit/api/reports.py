"""The Python API for reports. It prints nothing and uploads nothing."""

from __future__ import annotations

from crashkit.api.arguments import PathLike, opened
from crashkit.bundle import Bundle
from crashkit.report.fault import Fault, fault_of


def fault(bundle: Bundle | PathLike | None = None) -> Fault:
    """Whose fault the failure is, and which tracker it goes to. It runs nothing."""
    return fault_of(opened(bundle))
