"""`reduce --source` on the real Catalyst."""

import re
import subprocess
from pathlib import Path

from support import REPRODUCERS, capture, cli_json, python_of


def test_the_hybrid_model_becomes_two_expectation_values_which_the_fixed_release_compiles():
    capture("--no-check", REPRODUCERS / "catalyst" / "hybrid-model-adjoint" / "program.py")

    result = cli_json("reduce", "b", "--source", "--jobs=1")

    text = Path(result["path"]).read_text()
    assert result["size_after"] <= 12
    assert result["forked"]
    assert "def readout(" in text
    assert int(re.search(r"wires=(\d+)", text)[1]) <= 2
    assert '"pennylane-catalyst==0.13.0"' in text
    assert re.search(r"expval.* in range\(2\)|expval.*expval", text)
    fixed = subprocess.run([python_of("catalyst-0.15.0"), result["path"]], capture_output=True, check=False)
    assert fixed.returncode == 0, fixed.stderr
