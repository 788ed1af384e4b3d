"""How uv is called, and what it means when it fails."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from pathlib import Path

from crashkit.run.plan import RunPlan

_FINDING = threading.Lock()
_TREE = "\u00d7\u2570\u251c\u2500\u25b6 "


def uv_plan(arguments: Sequence[str], cwd: Path) -> RunPlan:
    """`cwd` should be away from the settings of whatever project the user is in."""
    from uv import find_uv_bin

    with _FINDING:  # It reads sysconfig, whose first use is not safe in threads.
        uv = find_uv_bin()
    variables = {"UV_NO_WRAP": "1", "PYTHONPATH": None}
    return RunPlan(command=(uv, "--color=never", *arguments), cwd=cwd, variables=variables)


def uv_complaint(lines: Sequence[str]) -> str:
    """Its error, on one line."""
    lines = [line.strip() for line in lines if line.strip()]
    start = next((index for index, line in enumerate(lines) if line.startswith(("error", _TREE[0]))), 0)
    return " ".join(line.lstrip(_TREE) for line in lines[start:]).removeprefix("error: ")[:600]
