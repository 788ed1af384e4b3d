"""Compiles a captured module, and links and runs it if it failed that late.

Usage: python driver.py JOB, in a scratch folder, where JOB is the JSON that `crashkit_catalyst.replay` makes.
"""

from __future__ import annotations

import json
import os
import runpy
import subprocess
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crashkit.probe import current
else:
    from crashkit_probe import current

_versions = runpy.run_path(os.path.join(os.path.dirname(__file__), "versions.py"))


class CompileError(Exception):
    """Worded as Catalyst words its own, so that one rule reads both."""


def main(job: dict[str, Any]) -> None:
    name = job["name"]
    with open(job["module"], "rb") as source, open("input.mlir", "wb") as module:
        # The IR names the device's library by its absolute path.
        recorded = os.fsencode(job["site_packages"] + os.sep)
        text = source.read()
        module.write(
            text.replace(recorded, os.fsencode(_versions["site_packages"]() + os.sep))
            if len(recorded) > 1
            else text
        )
    command = [
        _versions["compiler_path"](),
        "-o",
        f"{name}.ll",
        "--module-name",
        name,
        "--workspace",
        os.getcwd(),
    ]
    with current().activity("catalyst", "compile", name):
        result = subprocess.run([*command, *job["arguments"], "input.mlir"], capture_output=True, check=False)
        if result.returncode:
            said = result.stderr.decode(errors="replace")
            raise CompileError(f"catalyst failed with error code {result.returncode}: {said}")
    if job["phase"] != "compile":
        _link_and_run(job)


def _link_and_run(job: dict[str, Any]) -> None:
    import ctypes

    from catalyst.compiled_functions import CompiledFunction
    from catalyst.compiler import CompileOptions, LinkerDriver
    from jax._src.interpreters import mlir

    options = CompileOptions(async_qnodes="--async-qnodes" in job["arguments"])
    with current().activity("catalyst", "link", job["name"]):
        library = os.path.abspath(LinkerDriver.run(f"{job['name']}.o", options=options))
        ctypes.CDLL(library)
    if job["phase"] != "run":
        return
    if job["call"] is None:
        sys.exit("cannot replay: the bundle does not say how the module was called")
    with open(job["call"], "rb") as file:
        call = json.load(file)
    with mlir.make_ir_context():
        results = [mlir.ir.Type.parse(each) for each in call["results"]]
        function = CompiledFunction(library, call["function"], results, None, options)
        function(*map(_argument, call["arguments"]))


def _argument(described: dict[str, Any]) -> Any:
    import numpy as np

    shape, dtype = described["shape"], np.dtype(described["dtype"])
    if described["values"] is not None:
        return np.array(described["values"], dtype).reshape(shape)
    return np.asarray(np.random.default_rng(0).uniform(0.5, 1.5, shape)).astype(dtype)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
