"""Describes this process: the interpreter, the command line, and the files that it has imported."""

from __future__ import annotations

import os
import sys
import time

from .privacy import recordable, redact_arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_LAUNCHERS = [
    os.path.join(os.path.dirname(__file__), "startup", each) for each in ("isolated.py", "notebook.py")
]


class ProcessDescription:
    def __init__(self, allowed_variables: list[str]) -> None:
        self._allowed = allowed_variables
        self._seen: set[str] = set()
        self._module_count = 0
        self._start: dict[str, Any] = {
            "cwd": os.getcwd(),
            "arguments": redact_arguments(word for word in _command_line()[1:] if word not in _LAUNCHERS),
            "start_variables": recordable(os.environ, allowed_variables),
        }
        self._packages: set[str] = set()
        self._files: list[str] = []
        self.frontends: list[str] = []
        self.notes: list[str] = []
        self.facts: dict[str, str] = {}
        self.restart()

    def restart(self) -> None:
        self._start.update(pid=os.getpid(), parent=os.getppid(), started=time.time())

    @property
    def is_stale(self) -> bool:
        return len(sys.modules) != self._module_count

    def record(self) -> dict[str, Any]:
        self._note_imports()
        return {
            **self._start,
            "executable": sys.executable,
            "version": "{}.{}.{}".format(*sys.version_info),
            "search_path": [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)],
            "standard_library": _STANDARD_LIBRARY,
            "packages": sorted(self._packages),
            "files": self._files,
            "variables": recordable(os.environ, self._allowed),
            "frontends": self.frontends,
            "facts": self.facts,
            "notes": self.notes,
        }

    def _note_imports(self) -> None:
        modules = sys.modules.copy()
        self._module_count = len(modules)
        for name in modules.keys() - self._seen:
            try:  # Not getattr: that would wake a lazy module.
                file = object.__getattribute__(modules[name], "__dict__").get("__file__")
            except AttributeError:
                file = None
            if file is not None or name != "__main__":
                self._seen.add(name)
            if not isinstance(file, str) or name.startswith("crashkit_probe"):
                continue
            if "-packages" + os.sep in file:
                self._packages.add(file.rpartition("-packages" + os.sep)[2].partition(os.sep)[0])
            elif not file.startswith(_STANDARD_LIBRARY) and file.endswith(".py"):
                self._files.append(os.path.abspath(file))


def _command_line() -> list[str]:
    if hasattr(sys, "orig_argv"):
        return sys.orig_argv
    try:
        with open("/proc/self/cmdline", "rb") as file:
            return [os.fsdecode(word) for word in file.read().split(b"\0")[:-1]]
    except OSError:
        return []
