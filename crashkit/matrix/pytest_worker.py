"""The other end of `pytest --crashkit`: a pytest that runs the tests it is sent, and reports to the sender."""

from __future__ import annotations

import os
from multiprocessing.connection import Client
from pathlib import Path

import pytest

from crashkit.crash import Failure, Kind, Limits

_SENDERS_BUSINESS = {
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "xmlpath": None,
    "maxfail": 0,
    "usepdb": False,
}
_NOT_THE_COMPILERS = (Kind.PROGRAM_ERROR, Kind.USER_ERROR, Kind.ENVIRONMENT)


def is_compiler_failure(failure: Failure) -> bool:
    return failure.frontend is not None and failure.kind not in _NOT_THE_COMPILERS


class Worker:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._has_failed = False
        for name, value in _SENDERS_BUSINESS.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self) -> None:
        self._config.pluginmanager.unregister(name="terminalreporter")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {item.nodeid: item for item in session.items}
        with Client(self._config.getoption("crashkit_worker")) as self._sender:
            goes_on = True
            while goes_on:
                try:
                    test, following = self._sender.recv()
                except EOFError:
                    session.testsfailed = 0  # The sender has the failures. This process has done its job.
                    break
                self._has_failed = False
                # xdist appends the group of a test to its name.
                item, after = (
                    items.get(name) or items.get(name.rpartition("@")[0]) for name in (test, following or "")
                )
                if item is None:
                    raise LookupError(
                        f"{test} was not collected a second time: its name must not change between runs"
                    )
                item.ihook.pytest_runtest_protocol(item=item, nextitem=after)
                goes_on = not (self._has_failed and _compiler_has_failed())
                self._sender.send(goes_on)
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_failed |= report.failed
        self._sender.send(self._config.hook.pytest_report_to_serializable(config=self._config, report=report))


def _compiler_has_failed() -> bool:
    from crashkit.evidence import deaths, exceptions
    from crashkit.evidence.journal import read_journals

    journals = read_journals(Path(os.environ["CRASHKIT_JOURNAL"]))
    incidents = (*exceptions.uncaught(journals), *deaths.by_signal(journals, (), Limits()))
    return any(is_compiler_failure(each.failure) for each in incidents)
