"""Applies a workaround as a user would, with no crashkit involved."""

import os
import subprocess
from pathlib import Path


def by_name(result):
    return {each["name"]: each for each in result["workarounds"]}


def outcomes(result, name):
    return [each["outcome"] for each in result["tried"] if each["name"] == name]


def run_with(workaround, interpreter, original, *arguments, env=None):
    """Returns what the program printed. It must end well."""
    assert workaround["verified"]
    done = subprocess.run(
        [
            "sh",
            "-c",
            'ulimit -c 0; exec "$@"',
            "sh",
            interpreter,
            workaround["program"] or original,
            *arguments,
        ],
        env={**os.environ, **(env or {}), **workaround["env"]},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def contents(folder):
    return {each: each.read_bytes() for each in Path(folder).rglob("*") if each.is_file()}
