"""Imports a framework once, then runs each script that it is sent in a fork of itself.

Usage: python forkserver.py MODULE...

A request is a line of JSON on standard input. The answer is two lines on standard output: the child's
process id, and its exit code. No back end is started here, since a fork of its threads would hang.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import json
import os
import pkgutil  # noqa: F401 - runpy imports it on first use, which would be in every child
import runpy
import signal
import sys
import traceback
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crashkit.probe import confine, current
else:
    from crashkit_probe import confine, current

_PR_SET_PDEATHSIG = 1


def serve(modules: list[str]) -> None:
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    del sys.path[0]
    for name in modules:
        with contextlib.suppress(ImportError):  # The script will say so, if it needs the module.
            importlib.import_module(name)
    current().fact("worker", "warm")  # Describes the imports now, once for all children.
    gc.freeze()
    answers.write("0\n")
    for line in requests:
        pid = os.fork()
        if pid == 0:
            try:
                os.close(requests.fileno())
                os.close(answers.fileno())
                os._exit(_run(json.loads(line)))
            finally:
                os._exit(70)
        answers.write(f"{pid}\n")
        status = os.waitpid(pid, 0)[1]
        answers.write(f"{-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)}\n")
    os._exit(0)


def _run(request: dict[str, Any]) -> int:
    os.setsid()
    log = os.open(request["log"], os.O_WRONLY | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.chdir(request["cwd"])
    if request["rules"]:
        confine.enter(confine.Rules(*request["rules"]))
    if sys.platform == "linux":  # Only now, since entering a user namespace clears it.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.environ.update(request["variables"])
    if "tempfile" in sys.modules:
        sys.modules["tempfile"].tempdir = None  # type: ignore[attr-defined]
    sys.argv = request["arguments"]
    sys.path.insert(0, os.path.dirname(sys.argv[0]))
    status = _status_of(sys.argv[0])
    # The interpreter's own way out takes longer than most tests do.
    current().journal.mark("exited")
    sys.stdout.flush()
    sys.stderr.flush()
    return status


def _status_of(script: str) -> int:
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return ending.code or 0
        sys.stderr.write(f"{ending.code}\n")
        return 1
    except BaseException as error:  # noqa: BLE001 - as the interpreter does
        traceback.print_exc()
        current().uncaught(error)
        return 1
    return 0


if __name__ == "__main__":
    serve(sys.argv[1:])
