"""The pytest plugin. pytest imports it for every run, so it imports the rest only when that is needed."""

from __future__ import annotations

from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("crashkit")
    group.addoption(
        "--crashkit", action="store_true", help="keep a bundle for each test that dies in a compiler"
    )
    group.addoption(
        "--crashkit-dir", default="crashes", metavar="DIR", help="where those bundles go (./crashes)"
    )
    group.addoption(
        "--crashkit-allow-unavailable",
        action="store_true",
        help="skip a case whose environment cannot be had, instead of failing it",
    )
    group.addoption(
        "--crashkit-worker", metavar="SOCKET", help="internal: run the tests that another pytest sends"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    if config.getoption("crashkit_worker"):
        from crashkit.matrix.pytest_worker import Worker

        config.pluginmanager.register(Worker(config), "crashkit-worker")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "crashkit_case: a case of a crashkit corpus, in one environment")
    if config.getoption("crashkit") and not config.getoption("crashkit_worker"):
        from crashkit.matrix.pytest_supervisor import Supervisor

        config.pluginmanager.register(Supervisor(config), "crashkit-supervisor")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not _is_case(file_path):
        return None
    from crashkit.matrix.pytest_cases import CaseFile

    return CaseFile.from_parent(parent, path=file_path)


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """A case's own files crash on purpose, and may well be named like tests."""
    return (
        True
        if collection_path.name != "case.toml" and _is_case(collection_path.with_name("case.toml"))
        else None
    )


def _is_case(path: Path) -> bool:
    """Other tools have files of that name too."""
    if path.name != "case.toml" or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1 << 16).replace(b"\0", b"")
    return b"[expect" in head or (b"frontend" in head and b"title" in head)
