"""Runs general reducers as their users do: with a script that looks for the failure's text."""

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

import psutil
from uv import find_uv_bin

from crashkit.run import environments

_REQUIREMENTS = ("shrinkray==26.9.13", "picire==21.8", "setuptools<80")
_TEST = """#!/bin/sh
ulimit -c 0
echo >> {folder}/tests
LLVM_DISABLE_SYMBOLIZATION=1 JAX_PLATFORMS=cpu {command} "$1" 2>&1 | grep -qF {needle} || exit 1
cp -r "$1" {folder}/kept/new && mv {folder}/kept/new {folder}/kept/$(wc -l < {folder}/tests){suffix}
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
    python = environments.ensure(environments.Pins.of((), "==3.12.*")).python
    subprocess.run([uv, "venv", "-q", "--python", python, folder], check=True)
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
    program: Path,
    subject: Path,
    command: Sequence[str],
    needle: str,
    folder: Path,
    seconds: float,
    *,
    by_cpu: bool = False,
) -> PeerRun:
    """One worker, no network, and at most `seconds` of wall time or of CPU time. `subject` may be a folder."""
    (folder / "kept").mkdir(parents=True)
    test, copy = folder / "test.sh", str(folder / f"input{subject.suffix}")
    (shutil.copytree if subject.is_dir() else shutil.copy)(subject, copy)
    words = {
        "folder": shlex.quote(str(folder)),
        "command": shlex.join(command),
        "needle": shlex.quote(needle),
    }
    test.write_text(_TEST.format(**words, suffix=subject.suffix))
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
    started, cpu = time.monotonic(), 0.0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        time.sleep(0.2)
        family = _family(process.pid)
        cpu = max(cpu, sum(map(_cpu_of, family)))
        if (cpu if by_cpu else time.monotonic() - started) > seconds:
            for member in family:  # Shrink Ray gives each test a process group of its own.
                with contextlib.suppress(psutil.Error):
                    member.kill()
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode not in (0, -signal.SIGKILL):
        raise RuntimeError(f"{program.name} failed: {(folder / 'log').read_text()[-500:]}")
    kept = sorted((int(path.stem), path) for path in (folder / "kept").glob("[0-9]*"))
    tests = len((folder / "tests").read_bytes())
    cpu = max(cpu, ended[2].ru_utime + ended[2].ru_stime)
    return PeerRun(tests, cpu, process.returncode == 0, tuple(kept))


def _family(pid: int) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    return []


def _cpu_of(process: psutil.Process) -> float:
    """With that of the children that it has waited for."""
    with contextlib.suppress(psutil.Error):
        return sum(process.cpu_times()[:4])
    return 0.0
