"""Gives the module beside this script to Catalyst's compiler. It needs Catalyst alone: python reproduce.py"""

import ctypes
import json
import subprocess
import sysconfig
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
JOB = json.loads((HERE / "reproduce.json").read_text())


class CompileError(Exception):
    pass


with tempfile.TemporaryDirectory() as folder:
    # The module names the device's library by its path on the machine where it was made.
    text = (HERE / JOB["module"]).read_text()
    if JOB["site_packages"]:
        text = text.replace(JOB["site_packages"], sysconfig.get_path("platlib"))
    Path(folder, "input.mlir").write_text(text)
    name = JOB["name"]
    compiler = str(Path(sysconfig.get_path("scripts"), "catalyst"))
    command = [compiler, "-o", f"{name}.ll", "--module-name", name, "--workspace", folder, *JOB["arguments"]]
    ended = subprocess.run([*command, "input.mlir"], cwd=folder, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise CompileError(f"catalyst failed with error code {ended.returncode}: {ended.stderr}")

    if JOB["phase"] != "compile":
        from catalyst.compiler import CompileOptions, LinkerDriver

        settings = CompileOptions(async_qnodes="--async-qnodes" in JOB["arguments"])
        library = LinkerDriver.run(f"{folder}/{name}.o", options=settings)
        ctypes.CDLL(library)

    if JOB["phase"] == "run":  # On the recorded inputs where they were small, and on mock ones where not.
        import numpy as np
        from catalyst.compiled_functions import CompiledFunction
        from jax._src.interpreters import mlir

        call, random = JOB["call"], np.random.default_rng(0)
        inputs = [
            np.asarray(random.uniform(0.5, 1.5, each["shape"]) if each["values"] is None else each["values"])
            .astype(each["dtype"])
            .reshape(each["shape"])
            for each in call["arguments"]
        ]
        with mlir.make_ir_context():
            types = list(map(mlir.ir.Type.parse, call["results"]))
            CompiledFunction(library, call["function"], types, None, settings)(*inputs)
