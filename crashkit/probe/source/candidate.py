"""Starts a candidate as the interpreter would, and reports what the host needs in order to judge it.

`crashkit.reduce.source.jobs` writes the job and reads the report.
"""

from __future__ import annotations

import builtins
import importlib.util
import json
import os
import runpy
import sys
import threading
from typing import Any, Callable

from .. import current
from ..probe import Activity
from . import checks, recorder, report, tests

_NOT_READ_AT_IMPORT = ("PYTHON", "LD_", "DYLD_", "PYTEST_")
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/lib", "/System/", "/Library/")

Say = Callable[..., None]


def main(path: str) -> None:
    with open(path, "rb") as file:
        job = json.load(file)

    def say(event: str, **details: object) -> None:
        report.append(job["report"], {"event": event, **details})

    for name, value in job["restored"].items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    _ImportGate(job, say)
    _count_activities(job, say)
    _watch_exceptions(job, say)
    _watch_reads(job, say)
    try:
        _start(job)
        for thread in threading.enumerate():  # A fork leaves without waiting for them.
            if thread is not threading.current_thread() and not thread.daemon:
                thread.join()
    finally:
        recorder.flush()


def _start(job: dict[str, Any]) -> None:
    form, *rest = job["arguments"]
    here = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    first = os.getcwd() if form == "-m" else os.path.dirname(os.path.abspath(form))
    sys.path[:] = [first, *job["search_path"], *(each for each in sys.path if not each.startswith(here))]
    importlib.invalidate_caches()
    if form == "-m" and rest[0] == "pytest":
        sys.argv = rest
        sys.exit(importlib.import_module("pytest").main(rest[1:], plugins=[tests.Watcher(job["report"])]))
    elif form == "-m":
        sys.argv = rest
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv = [form, *rest]
        runpy.run_path(os.path.abspath(form), run_name="__main__")


class _ImportGate:
    """Frameworks read variables as they are imported, which a worker has done long before.

    A fresh process reports the program's imports, with the variables that it had set by then. A fork gives up
    at its first import of a preloaded framework, unless its worker was started with the same variables.
    """

    def __init__(self, job: dict[str, Any], say: Say) -> None:
        self._job, self._say = job, say
        self._start = dict(os.environ)
        self._seen: set[str] = set()
        self._import = builtins.__import__
        builtins.__import__ = self._checked if job["imported_under"] is not None else self._reported

    def _changes(self) -> dict[str, str | None]:
        now = os.environ
        return {
            name: now.get(name)
            for name in {*now, *self._start}
            if now.get(name) != self._start.get(name)
            and not name.startswith(_NOT_READ_AT_IMPORT)
            and self._job["scratch"] not in now.get(name, "")
        }

    def _checked(self, name: str, *args: Any, **kwargs: Any) -> Any:
        if name.partition(".")[0] in self._job["gates"] and self._is_the_programs():
            builtins.__import__ = self._import
            if self._changes() != self._job["imported_under"]:
                self._say("misfit", variables=self._changes())
                os._exit(0)
        return self._import(name, *args, **kwargs)

    def _reported(self, name: str, *args: Any, **kwargs: Any) -> Any:
        if name in self._seen or not self._is_the_programs():
            return self._import(name, *args, **kwargs)
        self._seen.add(name)
        variables = self._changes()
        module = self._import(name, *args, **kwargs)
        file = getattr(sys.modules.get(name), "__file__", None) or self._job["scratch"]
        if not file.startswith((self._job["scratch"], os.path.dirname(os.__file__))) or "-packages" in file:
            has_framework = any(each in sys.modules for each in self._job["frameworks"])
            self._say("import", name=name, variables=variables, has_framework=has_framework)
        return module

    def _is_the_programs(self) -> bool:
        return sys._getframe(2).f_code.co_filename.startswith(self._job["scratch"])


def _count_activities(job: dict[str, Any], say: Say) -> None:
    """A candidate is past the failure once it has ended the very step that the best one died in."""
    leave, ended = Activity.__exit__, []

    def count(activity: Activity, kind: Any, error: Any, traceback: Any) -> None:
        leave(activity, kind, error, traceback)
        if error is None and activity._record["phase"] == job["counted_phase"]:
            unit = activity._record["unit"]
            say("ended", name=unit or "")
            if unit == job["failing_unit"]:
                ended.append(unit)
                if job["survived"] is not None and len(ended) > job["survived"]:
                    say("past")
                    os._exit(0)

    if job["counted_phase"]:
        Activity.__exit__ = count  # type: ignore[method-assign]


def _watch_exceptions(job: dict[str, Any], say: Say) -> None:
    def uncaught(original: Callable[..., None], error: BaseException | None) -> None:
        if isinstance(error, Exception) and job["describes_errors"]:
            is_exact = isinstance(error, AssertionError) or bool(job["frameworks"])
            current().guard(lambda: say("raised", **checks.describe(error, job["scratch"], is_exact)))
        original(error)

    current().intercept(current(), "uncaught", uncaught)


def _watch_reads(job: dict[str, Any], say: Say) -> None:
    """Data is any file but code, the system's, hidden settings and what the run has written itself."""
    libraries = tuple(os.path.realpath(each) + os.sep for each in (sys.prefix, sys.base_prefix))
    written: set[str] = set()

    def audit(event: str, arguments: Any) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        if arguments[2] & (os.O_WRONLY | os.O_CREAT):
            written.add(path)
        elif not (path in written or path.endswith((".py", ".pyc")) or "-packages/" in path):
            real = os.path.realpath(path)
            if not os.path.isfile(real):
                return
            if real.startswith(job["root"]):
                recorder.note_read()
            elif not real.startswith((*_SYSTEM, *libraries, job["session"])):
                caller = sys._getframe(1).f_globals.get("__name__", "")
                if "/." not in real and not caller.startswith(("crashkit_probe", "importlib", "_pytest")):
                    recorder.note_read()
                    say("read", name=real)

    sys.addaudithook(audit)
