"""Runs general reducers on a module, as their users do: with a script that looks for the failure's text."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

_REQUIREMENTS = ("shrinkray==26.9.13", "picire==21.8", "setuptools<80")
_TEST = """#!/bin/sh
ulimit -c 0
echo >> {folder}/tests
LLVM_DISABLE_SYMBOLIZATION=1 JAX_PLATFORMS=cpu {command} "$1" 2>&1 | grep -qF {needle} || exit 1
cp "$1" {folder}/kept/$(wc -l < {folder}/tests).mlir
"""


@dataclass(frozen=True)
class PeerRun:
    tests: int
    cpu: float
    finished: bool
    kept: tuple[tuple[int, Path], ...]
    """Each candidate that still failed, after the number of its test."""


def install(folder: Path) -> Path:
    """Without Shrink Ray's language model, which takes long to build and is switched off here."""
    uv, overrides = find_uv_bin(), folder / "overrides.txt"
    subprocess.run([uv, "venv", "-q", "--python", "3.12", folder], check=True)
    overrides.write_text("llama-cpp-python; sys_platform == 'never'\n")
    options = [
        "--python",
        str(folder),
        "--override",
        str(overrides),
        "--only-binary=tree-sitter-language-pack",
    ]
    subprocess.run([uv, "pip", "install", "-q", *options, *_REQUIREMENTS], check=True)
    return folder / "bin"


def run_peer(
    program: Path, module: Path, command: Sequence[str], needle: str, folder: Path, seconds: float
) -> PeerRun:
    """One worker, no network, and at most `seconds` of wall time."""
    (folder / "kept").mkdir(parents=True)
    test, copy = folder / "test.sh", str(shutil.copy(module, folder / "input.mlir"))
    test.write_text(
        _TEST.format(folder=shlex.quote(str(folder)), command=shlex.join(command), needle=shlex.quote(needle))
    )
    test.chmod(0o755)
    arguments = ["--input", copy, "--test", str(test), "--quiet"]
    if program.name == "shrinkray":
        arguments = ["--no-llm", "--ui=basic", "--parallelism=1", "--no-history", "--timeout=60"]
        arguments += ["--memory-limit=0", "--formatter=none", "--input-type=arg", str(test), copy]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            ["unshare", "--map-root-user", "--net", str(program), *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    deadline = time.monotonic() + seconds
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        time.sleep(0.2)
        if time.monotonic() > deadline:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode not in (0, -signal.SIGKILL):
        raise RuntimeError(f"{program.name} failed: {(folder / 'log').read_text()[-500:]}")
    kept = sorted((int(path.stem), path) for path in (folder / "kept").iterdir())
    tests = len((folder / "tests").read_bytes())
    return PeerRun(tests, ended[2].ru_utime + ended[2].ru_stime, process.returncode == 0, tuple(kept))
