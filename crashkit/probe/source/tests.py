"""A pytest plugin that reports how each test is called, so that the host can write the call as a script."""

from __future__ import annotations

import inspect
from typing import Any

from .report import append


class Watcher:
    def __init__(self, path: str) -> None:
        self._path = path

    def pytest_runtest_setup(self, item: Any) -> None:
        if not hasattr(item, "_fixtureinfo"):
            return  # A doctest, or some other plugin's item.
        given = getattr(getattr(item, "callspec", None), "params", {})
        fixtures = [each[-1] for each in item._fixtureinfo.name2fixturedefs.values()]
        test = {
            "file": str(item.fspath),
            "function": getattr(item, "originalname", None) or item.name,
            "owner": item.cls and item.cls.__name__,
            "used": list(item.fixturenames),
            "rows": _rows(item, given),
            "fixtures": {each.argname: _fixture(each, given) for each in fixtures},
        }
        append(self._path, {"event": "test", "test": test})

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            append(self._path, {"event": "test-failed"})


def _fixture(definition: Any, given: dict[str, Any]) -> dict[str, Any]:
    function = inspect.unwrap(definition.func)
    choices = list(definition.params or ())
    row = next(
        (index for index, each in enumerate(choices) if _values(each, 1)[0] is given.get(definition.argname)),
        None,
    )
    return {"file": inspect.getsourcefile(function) or "", "function": function.__name__, "row": row}


def _rows(item: Any, given: dict[str, Any]) -> dict[str, int]:
    """For each parameter, which row of its `parametrize` this is."""
    rows = {}
    for mark in item.iter_markers("parametrize"):
        names, choices = (
            *mark.args,
            *(mark.kwargs.get(each) for each in ("argnames", "argvalues")[len(mark.args) :]),
        )[:2]
        names = names.replace(",", " ").split() if isinstance(names, str) else list(names)
        for index, choice in enumerate(choices):
            pairs = zip(names, _values(choice, len(names)))
            if all(
                value is given.get(name) or (type(value) is int and value == given.get(name))
                for name, value in pairs
            ):
                rows.update(dict.fromkeys(names, index))
                break
    return rows


def _values(choice: Any, count: int) -> Any:
    if type(choice).__name__ == "ParameterSet":
        return choice.values
    return choice if count > 1 else (choice,)
