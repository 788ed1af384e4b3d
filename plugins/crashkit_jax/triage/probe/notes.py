"""What a trial has seen. It is written when the program ends, fails or has used up its time."""

from __future__ import annotations

import atexit
import json
import os
import threading
import time
from typing import TYPE_CHECKING, Any, Callable, NoReturn, TypeVar

if TYPE_CHECKING:
    from crashkit.probe import Probe

T = TypeVar("T")

_POLL_SECONDS = 0.1
_MAX_FAULTS = 64


class _Thread(threading.local):
    is_busy = False


class Notes:
    def __init__(self, probe: Probe, folder: str, seconds: float | None) -> None:
        self._probe, self._folder = probe, folder
        self._faults: dict[object, dict[str, Any]] = {}
        self._gaps: list[str] = []
        self._lock = threading.RLock()
        self.thread = _Thread()
        """`is_busy` while the probe itself calls JAX, when every hook must stand aside."""
        self.facts: dict[str, Any] = {}
        self.at_end: list[Callable[[], object]] = []
        probe.at_failure(lambda stacks, has_failed: self.write(is_end=False))
        atexit.register(self.write)
        if seconds:
            threading.Thread(target=self._end_after, args=(seconds,), daemon=True).start()

    def fault(self, key: object, kind: str, at: Any, seen: str, **more: Any) -> None:
        """A later one with the same key takes the place of the earlier."""
        if key in self._faults or len(self._faults) < _MAX_FAULTS:
            self._faults[key] = {"kind": kind, "at": at, "seen": seen, **more}

    def has(self, key: object) -> bool:
        return key in self._faults

    def withdraw(self, key: object) -> None:
        self._faults.pop(key, None)

    def gap(self, text: str) -> None:
        """Tell the reader what was not watched."""
        if text not in self._gaps and len(self._gaps) < 4:
            self._gaps.append(text)

    def guard(self, step: Callable[[], T]) -> T | None:
        """Run the probe's own work, unseen by its hooks, and so that no fault in it reaches the program."""
        was_busy, self.thread.is_busy = self.thread.is_busy, True
        try:
            return step()
        except Exception as error:
            if os.environ.get("CRASHKIT_DEBUG"):
                raise
            self.gap(f"Not everything could be watched ({type(error).__name__}: {str(error)[:200]}).")
            return None
        finally:
            self.thread.is_busy = was_busy

    def write(self, *, is_end: bool = True) -> None:
        with self._lock:
            for step in self.at_end if is_end else ():
                self.guard(step)
            record = {**self.facts, "faults": list(self._faults.values()), "gaps": self._gaps}
            path = os.path.join(self._folder, str(os.getpid()))
            with open(f"{path}.draft", "w") as file:
                file.write(json.dumps(record))
            os.replace(f"{path}.draft", f"{path}.json")

    def end(self, error: Exception | None) -> NoReturn:
        """End the process from anywhere in the program, as an uncaught `error` would."""
        self._probe.uncaught(error)
        self.write(is_end=False)
        os._exit(error is not None)

    def _end_after(self, seconds: float) -> None:
        """By CPU time, so that a busy machine does not change how far the program gets."""
        while time.process_time() < seconds:
            time.sleep(_POLL_SECONDS)
        self.facts["cut_short"] = True
        try:
            self.write(is_end=False)
        finally:
            os._exit(0)
