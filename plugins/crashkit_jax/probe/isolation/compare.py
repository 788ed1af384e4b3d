"""Replays a wrong result: runs a module on two runners, and fails if they disagree.

Usage: python compare.py JOB, where JOB is that of `driver.py`, with `inputs`, `runners` and `essence`.
"""

from __future__ import annotations

import json
import sys
import zipfile
from typing import TYPE_CHECKING, Any

import jax  # noqa: F401 - its import loads the probe

if TYPE_CHECKING:
    from crashkit.probe import current
    from crashkit_jax.probe import driver
    from crashkit_jax.probe.isolation import graph, reading, recording
else:
    from crashkit_probe import current
    from crashkit_probe_jax import driver
    from crashkit_probe_jax.isolation import graph, reading, recording


def main(job: dict[str, Any]) -> None:
    with open(job["module"], "rb") as file:
        text = file.read()
    if job["module"].endswith(".hlo"):
        text = driver.from_hlo(text, is_proto=False)
    try:
        recorded = reading.load_inputs(job["inputs"]) if job["inputs"] else []
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        sys.exit(f"cannot replay: the recorded inputs are damaged: {error}")
    with recording.comparing(), current().activity("jax", "run", job["unit"]):
        try:
            module = recording.Recording(text.decode(), job, job["runners"], [])
            for draw in range(1 if job["inputs"] else 3 * len(reading.RANGES)):
                _compare(module, reading.fitted(recorded, module.graph.main.arguments, draw), job)
            if not job["inputs"] and job["same_release"] and not job.get("disabled"):
                raise graph.UncheckableError(
                    "the bundle lacks its inputs, and generated ones show no wrong result"
                )
        except graph.UncheckableError as error:
            if error.__cause__ is not None:  # The compiler's own failure, which is a different one.
                raise error.__cause__ from None
            sys.exit(f"cannot replay: {error}")


def _compare(module: recording.Recording, inputs: list[Any], job: dict[str, Any]) -> None:
    main, judge = module.graph.main, module.judge
    if graph.essence(main.nodes) == job["essence"]:  # Then there is nothing to search for.
        values = judge.stepwise.run(main.nodes, dict(zip(main.arguments, inputs)))
        if judge.stepwise.cut_short:
            raise graph.UncheckableError("a loop of the module is too long for the reference")
        piece = graph.Piece([each for each in main.nodes if each.kind != "constant"], main.results)
        for difference in judge.wrong(piece, values, module.text).values():
            raise recording.MiscompileError(job["essence"], difference, job["runners"])
    else:
        for found in module.search.run(inputs, thorough=False):
            raise recording.MiscompileError(found.essence, found.difference, job["runners"])


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
