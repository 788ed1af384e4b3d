"""Notices the exceptions that end a program, a thread, a worker process or a test."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .probe import Probe


def watch(probe: Probe) -> None:
    probe.after_import("threading", lambda threading: _watch_threads(probe, threading))
    probe.after_import("multiprocessing.process", lambda process: _watch_workers(probe, process))
    probe.after_import("_pytest.runner", lambda runner: _watch_tests(probe, runner))


def at_exit(probe: Probe) -> None:
    """Python keeps the exception that it printed last, whoever has replaced `sys.excepthook`."""
    error = getattr(sys, "last_value", None)
    if isinstance(error, BaseException):
        probe.uncaught(error)


def _watch_threads(probe: Probe, threading: Any) -> None:
    report = threading.excepthook

    def excepthook(arguments: Any) -> None:
        probe.uncaught(arguments.exc_value)
        report(arguments)

    threading.excepthook = excepthook


def _watch_workers(probe: Probe, process: Any) -> None:
    """`multiprocessing` prints a worker's exception itself and leaves without running exit handlers."""

    def run_worker(run: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return run(*args, **kwargs)
        except Exception as error:
            probe.uncaught(error)
            raise

    probe.intercept(process.BaseProcess, "run", run_worker)


def _watch_tests(probe: Probe, runner: Any) -> None:
    """pytest asks this function whether an exception is a real failure, as opposed to a skip or xfail."""

    def check(is_failure: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        failed = is_failure(call, *args, **kwargs)
        if failed:
            probe.uncaught(call.excinfo.value)
        elif call.excinfo is not None:
            probe.already_judged(call.excinfo.value)
        return failed

    probe.intercept(runner, "check_interactive_exception", check)
