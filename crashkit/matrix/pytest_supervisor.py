"""`pytest --crashkit`: runs each test in a worker process, which is an ordinary capture.

The worker serves test after test, and leaves once one has died in a compiler, if the death has not taken it
already. Its bundle is then that test's, and the next test gets a new worker. This pytest only collects and
reports, so an abort costs one test and not the run.
"""

from __future__ import annotations

import os
import re
import shutil
import socket
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection, wait
from pathlib import Path

import msgspec
import pytest

from crashkit import trust
from crashkit.bundle import Bundle
from crashkit.capturing.capture import Capture, capture
from crashkit.capturing.launch import Request
from crashkit.crash import Limits
from crashkit.errors import CrashkitError
from crashkit.matrix.pytest_worker import is_compiler_failure
from crashkit.run.environments import silent

_POLL_SECONDS = 0.1
_PROPERTY = "crashkit_bundle"


class _WorkerProcess:
    def __init__(self, config: pytest.Config) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="crashkit-")
        address = f"{self._folder.name}/socket"
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(address)
        self._listener.listen()
        self._connection: Connection | None = None
        words = (
            sys.executable,
            "-m",
            "pytest",
            f"--crashkit-worker={address}",
            *config.invocation_params.args,
        )
        request = Request(words=words, is_command=True, limits=Limits())
        self._thread = ThreadPoolExecutor(1)
        self._capture: Future[Capture] = self._thread.submit(
            capture,
            request,
            output=Path(self._folder.name, "bundle"),
            attached=config.getoption("capture") == "no",
            check=True,
            progress=silent,
        )

    def run(self, test: str, following: str | None) -> tuple[list[dict[str, object]], bool]:
        """The reports that came, and whether the worker is still there for another test."""
        reports: list[dict[str, object]] = []
        try:
            if self._connection is None:
                self._await(self._listener)
                self._connection = Connection(self._listener.accept()[0].detach())
            self._connection.send((test, following))
            while True:
                self._await(self._connection)
                message = self._connection.recv()
                if isinstance(message, bool):
                    return reports, message
                reports.append(message)
        except (EOFError, OSError):
            return reports, False

    def finish(self) -> Capture:
        if self._connection is not None:
            self._connection.close()
        self._listener.close()
        self._thread.shutdown()
        return self._capture.result()

    def clean_up(self) -> None:
        self._folder.cleanup()

    def _await(self, source: Connection | socket.socket) -> None:
        while not wait([source], _POLL_SECONDS):
            if self._capture.done() and not wait([source], 0):  # A child of the worker may hold the socket.
                raise EOFError


class Supervisor:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._worker: _WorkerProcess | None = None
        self._kept: list[tuple[str, str]] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if item.get_closest_marker("crashkit_case"):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self._worker = worker = self._worker or _WorkerProcess(self._config)
        is_served = nextitem is not None and not nextitem.get_closest_marker("crashkit_case")
        sent, goes_on = worker.run(item.nodeid, nextitem.nodeid if nextitem and is_served else None)
        reports = [
            self._config.hook.pytest_report_from_serializable(config=self._config, data=each) for each in sent
        ]
        if not goes_on:
            self._worker = None
            try:
                self._account_for(item, reports, worker.finish())
            except CrashkitError as error:
                pytest.exit(f"crashkit: {error}", pytest.ExitCode.INTERNAL_ERROR)
            finally:
                worker.clean_up()
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """By way of the report, which also comes from the workers of xdist."""
        if report.when == "teardown":
            self._kept += [
                (report.nodeid, str(value)) for name, value in report.user_properties if name == _PROPERTY
            ]

    def pytest_sessionfinish(self) -> None:
        if self._worker is not None:
            self._worker.finish()
            self._worker.clean_up()

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._kept:
            terminalreporter.section("crashkit bundles")
            for test, path in self._kept:
                terminalreporter.line(f"{test}: {path}")

    def _account_for(self, item: pytest.Item, reports: list[pytest.TestReport], ended: Capture) -> None:
        """Keep the bundle, and make up the reports that a dead worker never sent."""
        crash = ended.bundle.crash if ended.bundle else None
        has_died = not any(report.when == "teardown" for report in reports)
        if has_died:
            how = f"{crash.kind}: {crash.message}" if crash else f"exit status {ended.status}"
            phase = "teardown" if any(report.when == "call" for report in reports) else "call"
            reports.append(_report(item, phase, f"The test's process died. {how}"))
            reports += [_report(item, "teardown", None)] if phase == "call" else []
        if ended.bundle is not None and crash is not None and is_compiler_failure(crash):
            reports[-1].user_properties.append((_PROPERTY, str(self._keep(ended.bundle, item))))

    def _keep(self, bundle: Bundle, item: pytest.Item) -> Path:
        """Under the test's name, and such that a rerun of the program is a run of that test alone."""
        if program := bundle.crash.program:
            file = os.path.relpath(item.path, Path(program.root, program.cwd))
            test = "::".join([file, *item.nodeid.split("::", 1)[1:]])
            bundle = bundle.save(program=msgspec.structs.replace(program, arguments=("-m", "pytest", test)))
            bundle.save(seal=trust.seal_of(bundle))
        label = re.sub(r"[^A-Za-z0-9_.]+", "-", item.name).strip("-.")[:60]
        folder = Path(self._config.getoption("crashkit_dir"), f"{label}-{os.urandom(3).hex()}")
        destination = self._config.invocation_params.dir / folder
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(bundle.path, destination)
        return folder


def _report(item: pytest.Item, when: str, complaint: str | None) -> pytest.TestReport:
    keywords = dict.fromkeys(item.keywords, 1)
    outcome = "failed" if complaint else "passed"
    return pytest.TestReport(item.nodeid, item.location, keywords, outcome, complaint, when)  # type: ignore[arg-type]
