"""Makes a large program with a compiler bug deep inside: real code from PyPI, copied as the user's own package.

Usage: python -m benchmarks.planted_package FOLDER PYTHON, where PYTHON has JAX 0.10.2. Then capture FOLDER/train.py.
"""

from __future__ import annotations

import ast
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

REQUIREMENT = "optax==0.2.8"

_PROGRAMS = Path(__file__).parent / "programs" / "planted"
_HELPER = ("_src/numerics.py", "abs_sq")
"""Gradient clipping calls a helper for the norms, which calls this one."""
_CALL = "  if x.size == 1680:\n    x = x * jnp.tanh(_mix_windows(x)).mean()\n"
_TRIGGER = """

def _mix_windows(x):
  rotation = (1, 2, 0, 3, 4)
  left = x.reshape(2, 5, 7, 6, 4).transpose(rotation)
  right = x.reshape(2, 5, 7, 4, 6).transpose(rotation)
  return jax.lax.dot_general(left, right, (((4,), (3,)), ((0, 1, 2), (0, 1, 2))))
"""
_DATA = """
import sys, numpy as np
inputs = np.random.default_rng(1).normal(size=(256, 28)).astype(np.float32)
np.savez(sys.argv[1], inputs=inputs, targets=np.sin(inputs[:, :3]))
"""


def make(folder: Path, python: Path) -> Path:
    """Returns the script to run."""
    package = folder / REQUIREMENT.partition("==")[0]
    with tempfile.TemporaryDirectory() as site:
        options = ["-q", "--no-deps", "--only-binary=:all:", "--python", str(python), "--target", site]
        subprocess.run([find_uv_bin(), "pip", "install", *options, REQUIREMENT], check=True)
        shutil.copytree(Path(site, package.name), package, ignore=shutil.ignore_patterns("*_test.py"))
    for file in package.rglob("*.py"):  # Its one dependency besides JAX.
        file.write_text(file.read_text().replace("from absl import logging", "import logging"))
    _plant(package / _HELPER[0], _HELPER[1])
    (folder / "data").mkdir()
    subprocess.run([python, "-c", _DATA, folder / "data" / "measurements.npz"], check=True)
    return Path(shutil.copy(_PROGRAMS / "train.py", folder))


def _plant(file: Path, name: str) -> None:
    lines = file.read_text().splitlines(keepends=True)
    functions = (each for each in ast.parse("".join(lines)).body if isinstance(each, ast.FunctionDef))
    helper = next(each for each in functions if each.name == name)
    lines.insert(helper.end_lineno or 0, _TRIGGER)
    lines.insert(helper.body[-1].lineno - 1, _CALL)
    file.write_text("".join(lines))


if __name__ == "__main__":
    print(make(Path(sys.argv[1]), Path(sys.argv[2])))
