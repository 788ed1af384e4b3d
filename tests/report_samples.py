"""Bundles for the tests of reports, made up so that they need no compiler."""

import json
import zipfile
from pathlib import Path

import msgspec

import crashkit
from crashkit.api import reports
from crashkit.crash import Crash
from crashkit.logs.signature import signed

HOSTILE = (
    "``` @octocat #12 GH-7 ~~~ </code></pre></details><script>document.title='run'</script> --> "
    "<img src=x onerror=alert(1)> ![a](pixel.png) [b](c) | d | **e** $f$ &amp; {{ 7*7 }} $(touch made) ' \" \\"
    "\n````\n# heading @octocat\n\x1b[2J\u202e"
)
PROGRAM = "import jax\n\nUNRELATED = 'unpublished idea'\nresult = jax.jit(step)(weights)\nprint(result)\n"
MODULE = """module @jit_step {
  func.func public @main(%arg0: tensor<4xf32>) -> tensor<4xf32> {
    %0 = stablehlo.abs %arg0 : tensor<4xf32>
    %1 = stablehlo.negate %0 : tensor<4xf32>
    return %1 : tensor<4xf32>
  }
}
"""
REDUCED_MODULE = MODULE.replace("    %1 = stablehlo.negate %0 : tensor<4xf32>\n", "").replace("%1", "%0")
DIFF = """--- a/train.py
+++ b/train.py
@@ -2,4 +2,4 @@
 
 UNRELATED = 'unpublished idea'
-result = jax.jit(step)(weights)
+result = step(weights)
 print(result)
"""  # noqa: W293


def put(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def captured(folder="b", *, root="/home/marguerite/model", files=None, **fields):
    record = {
        "frontend": "jax",
        "kind": "assertion",
        "phase": "compile",
        "signal": "SIGABRT",
        "message": "Check failed: operand->shape().IsArray()",
        "unit": "jit_step",
        "user_location": {"file": f"{root}/train.py", "line": 4, "function": "step"},
        "frames": ["xla::Simplifier::HandleAbs(xla::HloInstruction*)"],
        "environment": {"packages": {"jax": "0.6.2", "jaxlib": "0.6.2"}, "platform": "Linux"},
        "ir": [{"path": "ir/input.mlir", "format": "stablehlo", "role": "input"}],
        "ir_verdict": "same",
        "logs": ["stderr.log"],
        "program": {"root": root, "files": ["train.py"], "arguments": ["train.py"]},
        **fields,
    }
    crash = signed(msgspec.convert(record, Crash))
    usual = {"sources/train.py": PROGRAM, "ir/input.mlir": MODULE, "stderr.log": "F0000 Check failed\n"}
    put(folder, {**usual, "environment.txt": "jax: 0.6.2\n", **(files or {})})
    return crashkit.Bundle(Path(folder), crash).save()


def reduced_module(text=REDUCED_MODULE):
    history = [[1, 900], [9, 210], [20, 31], [41, 3]]
    record = {"path": "module.mlir", "size_before": 900, "size_after": 3, "tests": 60, "history": history}
    return {"reduced/module.mlir": text, "reduced/reduction.json": record}


def reduced_program(text="result = jax.jit(step)(weights)\n"):
    record = {"path": "train.py", "files": ["train.py"], "cwd": ".", "arguments": ["train.py"]}
    sizes = {"size_before": 40, "size_after": 1, "tests": 30, "history": [[1, 40], [12, 9], [25, 1]]}
    return {"reduced/source/train.py": text, "reduced/source/reduction.json": {**record, **sizes}}


def other_steps(text=""):
    """Blame, workarounds and a bisection, with `text` added to each string."""
    passes = [*(f"early-{number}" for number in range(20)), f"algsimp{text}", "dce"]
    works = {"verified": True, "ran": "to-end", "evidence": f"ran to its end{text}", "name": "any"}
    trials = {"0.5.0": "passes", "0.6.2": "same", f"0.7.0{text}": "different", "0.8.0": "passes"}
    return {
        "blame/before.hlo": f"HloModule jit_step{text}\n",
        "blame/blame.json": {
            "pass": f"algsimp{text}",
            "where": f"in algsimp{text}",
            "evidence": [f"it no longer fails without algsimp{text}"],
            "before": "before.hlo",
            "command": f"opt before.hlo{text}",
            "passes": passes,
        },
        "workarounds/1.diff": DIFF,
        "workarounds/1/train.py": PROGRAM,
        "workarounds/workarounds.json": {
            "workarounds": [
                {
                    **works,
                    "kind": "variables",
                    "summary": f"disable the pass{text}",
                    "env": {"XLA_FLAGS": f"--a{text}"},
                },
                {
                    **works,
                    "kind": "source",
                    "summary": "drop the jit",
                    "diff": DIFF + text,
                    "program": "1/train.py",
                },
            ],
            "tried": [
                {
                    "summary": f"a barrier{text}",
                    "name": "barrier",
                    "outcome": "same",
                    "why": f"no change{text}",
                }
            ],
        },
        "bisect.json": {
            "trials": [],
            "result": {
                "package": "jax",
                "recorded": "0.6.2",
                "reproduced": True,
                "versions": {},
                "introduced_in": "0.6.2",
                "fixed_in": f"0.8.0{text}",
                "trials": [{"version": version, "verdict": verdict} for version, verdict in trials.items()],
            },
        },
    }


def complete(folder="b"):
    return captured(folder, files={**reduced_module(), **reduced_program(), **other_steps()})


def hostile(folder="b"):
    name = "@octocat <b> `x` $(touch made).py"
    location = {"file": f"/work/{name}", "line": 1, "function": HOSTILE}
    return captured(
        folder,
        message=HOSTILE,
        unit=HOSTILE,
        operation=HOSTILE,
        signal=HOSTILE,
        frames=[HOSTILE],
        user_location=location,
        compiler_location=location,
        python_stack=[location],
        causes=[{"summary": HOSTILE, "cure": HOSTILE}],
        other_failures=[{"kind": "signal", "message": HOSTILE}],
        environment={"packages": {"jax": HOSTILE}, "platform": HOSTILE},
        program={
            "root": "/work",
            "files": [name],
            "arguments": [name],
            "variables": {"JAX_A": HOSTILE, HOSTILE: "1"},
        },
        files={
            f"sources/{name}": HOSTILE,
            "environment.txt": HOSTILE,
            **reduced_module(HOSTILE),
            **other_steps(HOSTILE),
        },
    )


class Written:
    """A report, read back."""

    def __init__(self, bundle="b", **options):
        self.report = reports.write_report(bundle, **options)
        self.markdown = Path(self.report.markdown).read_text()
        self.html = Path(self.report.html).read_text()
        with zipfile.ZipFile(self.report.archive) as zipped:
            self.files = {name.partition("/")[2]: zipped.read(name) for name in zipped.namelist()}
        self.record = json.loads(self.files["crash.json"])

    def places_of(self, text):
        """The outputs, files and file names that hold `text`."""
        needle = (text if isinstance(text, bytes) else text.encode()).lower()
        outputs = {"markdown": self.markdown.encode(), "html": self.html.encode(), **self.files}
        return [name for name, content in outputs.items() if needle in (content + name.encode()).lower()]
