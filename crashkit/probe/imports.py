"""Calls back when a module has been imported, so that the probe never imports a framework itself."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Callback = Callable[[Any], object]


class ImportWatcher:
    """A finder that finds nothing of its own: it takes the others' answer and wraps its loader once."""

    def __init__(self) -> None:
        self._before: dict[str, list[Callable[[], object]]] = {}
        self._after: dict[str, list[Callback]] = {}
        self._asking: set[str] = set()
        self._executing: set[str] = set()
        sys.meta_path.insert(0, self)

    def before(self, name: str, callback: Callable[[], object]) -> None:
        if name in sys.modules:
            callback()
        else:
            self._before.setdefault(name, []).append(callback)

    def after(self, name: str, callback: Callback) -> None:
        if name in sys.modules and name not in self._executing:
            callback(sys.modules[name])
        else:
            self._after.setdefault(name, []).append(callback)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (name not in self._before and name not in self._after) or name in self._asking:
            return None
        self._asking.add(name)  # Another import hook may ask every finder again.
        try:
            for finder in list(sys.meta_path):
                spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                if spec is not None:
                    if hasattr(spec.loader, "exec_module") and hasattr(spec.loader, "__dict__"):
                        self._wrap(name, spec.loader)
                    return spec
            return None
        finally:
            self._asking.discard(name)

    def _wrap(self, name: str, loader: Any) -> None:
        execute = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            if module.__name__ != name:  # Some loaders serve many modules.
                execute(module)
                return
            loader.exec_module = execute
            self._executing.add(name)
            try:
                for start in self._before.pop(name, ()):
                    start()
                execute(module)
            finally:
                self._executing.discard(name)
            for finish in self._after.pop(name, ()):
                finish(module)

        loader.exec_module = exec_module
