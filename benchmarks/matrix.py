"""What the matrix costs over running its programs bare, once the environments are built."""

from __future__ import annotations

import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.result import Result, usage_of
from crashkit.examples import reproducers
from crashkit.matrix import provisioning
from crashkit.matrix.case import load_corpus
from crashkit.matrix.cells import select
from crashkit.run.environments import silent


def measure() -> list[Result]:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A case that ends at a limit costs what the limit allows, and must not run bare.
    cases = [
        case
        for case in load_corpus(reproducers())
        if not (case.description.timeout or case.description.memory)
    ]
    bare = 0.0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case in cases:
            (folder / "corpus" / case.name).mkdir(parents=True)
            for file in case.files():
                (folder / "corpus" / case.name / file).write_bytes((case.folder / file).read_bytes())
        cells = select(cases, quick=True)
        for cell in cells:
            provision = provisioning.provide(
                cell.environment, cell.case.environments[cell.environment], (), silent
            )
            path = [f"PATH={provision.tools}:/usr/bin:/bin"] if provision.tools else []
            bare += usage_of(
                ["env", *path, provision.interpreter, cell.case.folder / cell.case.arguments[0]], folder
            ).cpu
        ours = usage_of([sys.executable, "-m", "crashkit", "matrix", "--quick", "-j", "1", "corpus"], folder)
    assert ours.status == 0
    detail = f"{ours.cpu:.0f} s against {bare:.0f} s, for {len(cells)} cells"
    return [Result("matrix", ours.cpu / bare, 1.25, "times the CPU of the bare programs", detail)]
