"""Cases as pytest tests: one for each environment that a `case.toml` names."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from crashkit.errors import CrashkitError
from crashkit.matrix.case import load_case
from crashkit.matrix.cells import Cell, State
from crashkit.matrix.runner import Runner


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            case = load_case(self.path)
        except CrashkitError as error:
            raise self.CollectError(str(error)) from error
        for name in case.by_release():
            yield CaseItem.from_parent(self, name=f"{self.path.parent.name}[{name}]", cell=Cell(case, name))


class CaseItem(pytest.Item):
    def __init__(self, *, cell: Cell, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._cell = cell
        self.add_marker("crashkit_case")

    def runtest(self) -> None:
        result = Runner().run(self._cell)
        if result.state == State.UNAVAILABLE and self.config.getoption("crashkit_allow_unavailable"):
            pytest.skip(result.explanation)
        if result.state != State.AS_EXPECTED:
            self.add_report_section("call", "output", result.output)
            pytest.fail(f"{result.state}: {result.explanation}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self._cell.case.name} in {self._cell.environment}"
