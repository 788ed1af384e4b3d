"""The examples that the scan is tested on do, under the real JAX, what their comments say."""

import json
import re
import subprocess

from support import ROOT, python_of, write

EXAMPLES = ROOT / "tests" / "scan_examples"
RUNNER = """
    import importlib, inspect, json, sys, traceback

    raised = []
    for name in ("errors", "healthy"):
        module = importlib.import_module(name)
        for function in list(vars(module).values()):
            if inspect.isfunction(function) and function.__module__ == name:
                try:
                    function()
                except Exception as error:
                    frames = traceback.extract_tb(error.__traceback__)
                    raised.append([name, [each.lineno for each in frames if each.filename == module.__file__][-1]])
    json.dump(raised, open("raised.json", "w"))
"""


def test_the_errors_raise_on_their_lines_and_the_healthy_ones_run():
    variables = {"PYTHONPATH": str(EXAMPLES), "PYTHONDONTWRITEBYTECODE": "1"}
    variables["XLA_FLAGS"] = "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false"
    subprocess.run([python_of("jax-0.10.2"), write("run.py", RUNNER)], env=variables, check=True, timeout=300)
    lines = enumerate((EXAMPLES / "errors.py").read_text().splitlines(), 1)
    with open("raised.json") as raised:
        assert json.load(raised) == [
            ["errors", number] for number, line in lines if re.search(r"# JAX\d+$", line)
        ]
