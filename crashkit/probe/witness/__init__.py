"""Loaded into a trial of a workaround. It tells the host how far the program is, and whether its results are right.

The step that failed is known by its phase and its unit, and by how many such steps the unchanged program had
begun when it failed. A frontend's own witness imports this package as `crashkit_probe_witness`.
`crashkit.analysis.workarounds.watch` reads the state that each process keeps in a file.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import threading
import time
from typing import TYPE_CHECKING, Any, Callable, Iterator

from .agreement import Agreement, NoReferenceError, Tolerance, agreement_of

if TYPE_CHECKING:
    from crashkit.probe import Probe

__all__ = ["Agreement", "NoReferenceError", "Tolerance", "Witness", "agreement_of", "current"]

VARIABLE = "CRASHKIT_WITNESS"

_current: Witness | None = None


def attach(probe: Probe) -> None:
    global _current
    _current = Witness(json.loads(os.environ[VARIABLE]))
    activity = sys.modules["crashkit_probe.probe"].Activity
    probe.intercept(activity, "__enter__", _current.on_enter)
    probe.intercept(activity, "__exit__", _current.on_exit)


def current() -> Witness:
    assert _current is not None
    return _current


def _plain(unit: str | None) -> str:
    """Releases differ in how they spell the odd characters of a name."""
    return re.sub(r"[\W_]", "", unit or "")


class Witness:
    def __init__(self, job: dict[str, Any]) -> None:
        self.phase: str | None = job["phase"]
        self.shared: str = job["shared"]
        """A folder that later trials see too."""
        self._folder, self._unit = job["folder"], _plain(job["unit"])
        self._needed: int | None = job["needed"]
        self._may_compare: bool = job["compare"]
        self._lock, self._thread = threading.RLock(), threading.local()
        self._open: dict[int, tuple[str, float]] = {}
        self._begun = self._ended = 0
        self._has_run = False
        self._comparing: float | None = None
        self._agreement: Agreement | None = None

    @property
    def is_aside(self) -> bool:
        """Whether this thread works for the witness, and not for the program."""
        return bool(getattr(self._thread, "is_aside", False))

    @property
    def is_watching(self) -> bool:
        """Until the unit has been through the step that failed, and has run."""
        return not (self._has_run or self.is_aside)

    def wants(self, unit: str) -> bool:
        """Whether the call that is about to begin may be the one to compare."""
        is_next = self._needed is not None and self._ended + 1 >= self._needed
        return self._may_compare and is_next and not self.is_aside and _plain(unit) == self._unit

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        before, self._thread.is_aside = self.is_aside, True
        try:
            yield
        finally:
            self._thread.is_aside = before

    def compare(self, judge: Callable[[], Agreement]) -> None:
        """After a call that was wanted. The host is told first, since the reference may kill the process."""
        with self._lock:
            if not (self._may_compare and self._is_past()):
                return
            self._may_compare, self._comparing = False, time.time()
            self._save()
        try:
            with self.aside():
                self._agreement = judge()
        except NoReferenceError as error:
            self._agreement = Agreement(None, str(error))
        except Exception as error:  # noqa: BLE001 - the reference runs the program's own code
            said = str(error).strip().partition("\n")[0][:160]
            self._agreement = Agreement(None, f"the reference fails ({type(error).__name__}: {said})")
        self._comparing = None
        self._save()

    def on_enter(self, original: Callable[..., Any], activity: Any) -> Any:
        role = self._role_of(activity)
        if role is not None:
            with self._lock:
                self._open[id(activity)] = (role, time.time())
                self._begun += role == "step"
                self._save()
        return original(activity)

    def on_exit(self, original: Callable[..., Any], activity: Any, kind: object, *rest: Any) -> Any:
        with self._lock:
            role, _ = self._open.pop(id(activity), (None, 0))
            if role is not None:
                self._ended += role == "step" and kind is None
                is_run = role != "compilation" and activity._record["phase"] == "run"
                self._has_run |= is_run and self._is_past()
                self._save()
        return original(activity, kind, *rest)

    def _is_past(self) -> bool:
        return self._needed is not None and self._ended >= self._needed

    def _role_of(self, activity: Any) -> str | None:
        phase, is_unit = activity._record["phase"], _plain(activity._record["unit"]) == self._unit
        if self.is_aside or (phase == "run" and not (is_unit and self.is_watching)):
            return None
        if is_unit and phase == self.phase:
            return "step"
        if phase == "run":
            return "first run" if self._is_past() else None
        return "compilation"

    def _save(self) -> None:
        def since(*roles: str) -> float | None:
            return min((began for role, began in self._open.values() if role in roles), default=None)

        with self._lock, contextlib.suppress(OSError):
            state = {
                "begun": self._begun,
                "ended": self._ended,
                "busy_since": since("step", "compilation"),
                "running_since": since("first run"),
                "comparing_since": self._comparing,
                "agrees": self._agreement and self._agreement.agrees,
                "comparison": self._agreement and self._agreement.text,
            }
            path = os.path.join(self._folder, str(os.getpid()))
            with open(f"{path}.new", "w") as file:
                json.dump(state, file)
            os.replace(f"{path}.new", f"{path}.json")
