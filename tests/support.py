"""What the tests share: the command line as a user calls it, and the pinned environments."""

import functools
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from crashkit.matrix import provisioning
from crashkit.matrix.named_environments import definitions_for
from crashkit.run import environments

ROOT = Path(__file__).parent.parent
REPRODUCERS = ROOT / "reproducers"
CRASHKIT = [sys.executable, "-m", "crashkit"]


def cli(*args, env=None, timeout=600, **options):
    """Run crashkit in the working directory, which is each test's own."""
    options.setdefault("text", True)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    command = [*CRASHKIT, *map(str, args)]
    return subprocess.run(
        command,
        env={**os.environ, **(env or {})},
        capture_output=True,
        timeout=timeout,
        check=False,
        **options,
    )


def cli_json(*args, **options):
    result = cli(args[0], "--json", *args[1:], **options)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def record(bundle="b"):
    return json.loads(Path(bundle, "crash.json").read_text())


def capture(*args, bundle="b", **options):
    """Capture something that fails. Returns the finished process and the record."""
    result = cli("capture", "-o", bundle, *args, **options)
    assert Path(bundle, "crash.json").exists(), result.stderr[-3000:]
    return result, record(bundle)


def failing_module(bundle="b"):
    (path,) = [each["path"] for each in record(bundle)["ir"] if each["role"] == "input"]
    return Path(bundle, path).read_text()


def line_of(path, text):
    (number,) = [number for number, line in enumerate(Path(path).read_text().splitlines(), 1) if text in line]
    return number


def assert_one_clear_line(result, *words):
    assert result.returncode == 2, result.stderr
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    assert "--debug" not in line
    for word in words:
        assert word in line


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return found


@functools.cache
def _provided(name):
    """A named environment, built if need be. One that cannot be had fails the test."""
    return provisioning.provide(name, definitions_for(REPRODUCERS)[name], (), environments.silent)


def python_of(name):
    return _provided(name).interpreter


julia_of = python_of


def tools_of(name):
    """The folder with the other programs of a named environment, such as ptxas."""
    return _provided(name).tools
