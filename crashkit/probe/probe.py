"""The probe of one process, and everything that a frontend's probe may ask of it."""

from __future__ import annotations

import _thread
import atexit
import functools
import json
import os
import sys
import time
from collections import deque
from importlib.machinery import ModuleSpec, SourceFileLoader

from . import stacks, uncaught
from .fatal import FatalSignals, interrupted
from .imports import ImportWatcher
from .journal import Attachment, Journal, Module
from .process import ProcessDescription

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import TracebackType
    from typing import Any, TypeVar

    from .stacks import Stack

    T = TypeVar("T")

_current: Probe | None = None


def current() -> Probe:
    """The probe of this process, for the scripts that crashkit itself starts."""
    if _current is None:
        raise RuntimeError("this script runs only under crashkit")
    return _current


class Activity:
    """A step of the framework's. As a context manager it records the exception that ends it."""

    def __init__(
        self, probe: Probe, record: dict[str, Any], module: Module | None, extra: Sequence[Attachment]
    ) -> None:
        self._probe = probe
        self._journal = probe.journal
        self._record = record
        self._module = module
        self.extra = list(extra)
        """Goes to the bundle with the module. What is added later is kept if the activity raises."""
        self._slot = probe.guard(lambda: self._journal.begin(record, module, extra))

    def locate(self, place: tuple[str, int, str] | None) -> None:
        """Name the user's file, line and function for the exception that is about to end the activity."""
        if place is not None:
            self._record["location"] = dict(zip(("file", "line", "function"), place))

    def end(self) -> None:
        slot, self._slot = self._slot, None
        if slot is not None and self._journal is self._probe.journal:  # Not the parent's, after a fork.
            self._probe.guard(lambda: self._journal.end(slot))

    def __enter__(self) -> Activity:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, Exception):
            self._probe.guard(lambda: self._record_failure(error))
        self.end()

    def _record_failure(self, error: Exception) -> None:
        if self._probe.is_news("raised", error):  # The innermost activity is the one that failed.
            files = [*(self._module.serialise() if self._module else ()), *self.extra]
            record = {"event": "raised", "activity": self._record, **self._probe.describe_exception(error)}
            self._probe.journal.record_failure(record, files)


class Probe:
    def __init__(self, folder: str) -> None:
        with open(os.path.join(folder, "settings.json"), "rb") as file:
            settings = json.loads(file.read())
        self._folder = folder
        self._process = ProcessDescription(settings["variables"])
        self._recent: deque[tuple[str, int, int]] = deque(maxlen=32)
        self._origins: deque[tuple[int, str, Stack]] = deque(maxlen=4)
        self._at_failure: list[Callable[[list[Stack], bool], None]] = []
        self._at_signal: list[Callable[[Sequence[int]], None]] = []
        self._open_journal()
        self._signals = FatalSignals(self._record_signal)
        self._signals.write_python_stacks_to(os.path.join(self.journal.folder, "stacks"))
        self._imports = ImportWatcher()
        for each in settings["probes"]:
            attach = functools.partial(self._attach, each["frontend"], each["path"])
            self._imports.before(each["module"], functools.partial(self.guard, attach))
        uncaught.watch(self)
        os.register_at_fork(after_in_child=lambda: self.guard(self._after_fork))
        atexit.register(self._at_exit)

    @classmethod
    def start(cls, folder: str) -> None:
        global _current
        try:
            _current = cls(folder)
        except OSError:
            return  # The capture is over, or its disk is full. The host notices a process without a journal.

    # What a frontend's probe calls.

    def after_import(self, name: str, callback: Callable[[Any], None]) -> None:
        """Call back with the module once the program has imported it."""
        self._imports.after(name, lambda module: self.guard(lambda: callback(module)))

    def intercept(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        """Route calls of `owner.name` through `wrapper(original, *args, **kwargs)`."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def intercepted(*args: Any, **kwargs: Any) -> Any:
            try:
                return wrapper(original, *args, **kwargs)
            except BaseException as error:
                error.__traceback__ = stacks.without_own_frames(error.__traceback__)
                raise

        is_static = isinstance(vars(owner).get(name), staticmethod)
        setattr(owner, name, staticmethod(intercepted) if is_static else intercepted)

    def activity(
        self,
        frontend: str,
        phase: str,
        unit: str | None,
        module: Module | None = None,
        extra: Sequence[Attachment] = (),
        *,
        stack: Stack | None = None,
        suspicion: int | None = None,
    ) -> Activity:
        """Write down, now, that this thread is about to work on `module`.

        An activity with a `suspicion` is work that may be going on in the background. Such activities are
        blamed only for a failure at run time, the highest suspicion first.
        """
        if self._process.is_stale:
            self._describe_process()
        record = {
            "frontend": frontend,
            "phase": phase,
            "unit": unit,
            "thread": _thread.get_ident(),
            "started": time.time(),
            "stack": stack or self.stack(),
            "suspicion": suspicion,
        }
        return Activity(self, record, module, extra)

    def stack(self) -> Stack:
        return stacks.stack_from(sys._getframe())

    def at_failure(self, callback: Callable[[list[Stack], bool], None]) -> None:
        """Call back after a fatal signal, an uncaught exception or a limit, to bring suspects up to date.

        It gets the stacks that the program is at, and False if it was only stopped at a limit.
        """
        self._at_failure.append(callback)

    def at_signal(self, callback: Callable[[Sequence[int]], None]) -> None:
        """Call back with the native stack's addresses at a fatal signal or a limit, once all else is saved."""
        self._at_signal.append(callback)

    def keep_origin(self, error: BaseException) -> None:
        """Remember where an exception was raised, before the framework hides its own frames."""
        key = (id(error), stacks.message_of(error))
        if not any(origin[:2] == key for origin in self._origins):
            self._origins.append((*key, stacks.stack_of(error.__traceback__)))

    def fact(self, name: str, value: str) -> None:
        """Record something about the environment. The bundle shows `devices`."""
        if self._process.facts.get(name) != value:
            self._process.facts[name] = value
            self._describe_process()

    def note(self, text: str) -> None:
        """Tell the reader of the bundle what the probe could not do."""
        if text not in self._process.notes and len(self._process.notes) < 8:
            self._process.notes.append(text)
            self._describe_process()

    def guard(self, step: Callable[[], T]) -> T | None:
        """Run probe code so that no fault in it reaches the program."""
        try:
            return step()
        except Exception as error:  # noqa: BLE001
            self.note(f"The probe could not record everything ({type(error).__name__}: {str(error)[:200]}).")
            return None

    # What the rest of this package calls.

    def uncaught(self, error: BaseException | None) -> None:
        if error is None or isinstance(error, (SystemExit, KeyboardInterrupt)):
            return
        if self.is_news("uncaught", error):
            self.guard(
                lambda: self.journal.record_failure({"event": "uncaught", **self.describe_exception(error)})
            )
            self._settle([stacks.stack_of(error.__traceback__)], has_failed=True)

    def already_judged(self, error: BaseException) -> None:
        self.is_news("uncaught", error)

    def is_news(self, event: str, error: BaseException) -> bool:
        """Whether `event` is new for this exception. Holding the exception would keep its frames alive."""
        key = (event, id(error), hash(stacks.message_of(error)))
        if key in self._recent:
            return False
        self._recent.append(key)
        return True

    def describe_exception(self, error: BaseException) -> dict[str, Any]:
        origins = {(key, message): stack for key, message, stack in list(self._origins)}
        chain = []
        for link in stacks.chain_of(error):
            described = stacks.describe(link)
            chain.append({**described, "unfiltered": origins.get((id(link), described["message"]), [])})
        return {"time": time.time(), "exceptions": chain}

    def _open_journal(self) -> None:
        self.journal = Journal(os.path.join(self._folder, f"{os.getpid()}-{time.time_ns()}"))
        self._describe_process()

    def _describe_process(self) -> None:
        try:
            self.journal.describe_process(self._process.record())
        except OSError:
            return  # There is nowhere left to say so.

    def _attach(self, frontend: str, path: str | None) -> None:
        self._process.frontends.append(frontend)
        self._describe_process()
        if path is None:
            return
        stacks.own_folders += (path + os.sep,)
        name = f"crashkit_probe_{frontend}"
        loader = SourceFileLoader(name, os.path.join(path, "__init__.py"))
        package = sys.modules[name] = type(sys)(name)
        package.__spec__ = ModuleSpec(name, loader, is_package=True)
        package.__path__ = [path]
        package.__file__ = loader.path
        loader.exec_module(package)
        package.attach(self)

    def _after_fork(self) -> None:
        self._process.restart()
        self._open_journal()
        self._signals.write_python_stacks_to(os.path.join(self.journal.folder, "stacks"))

    def _record_signal(self, record: dict[str, Any], output: bytes) -> None:
        record.update(
            event="signal" if record["signal"] else "stopped",
            time=time.time(),
            thread=_thread.get_ident(),
            stack=self.stack(),
            output=output.decode(errors="replace"),
        )
        self.guard(lambda: self.journal.record_failure(record))
        threads = [stacks.stack_from(frame) for frame in sys._current_frames().values()]
        self._settle(
            threads,
            has_failed=record["event"] == "signal",
            native=interrupted(record["addresses"], record["trampoline"]),
        )

    def _settle(self, threads: list[Stack], *, has_failed: bool, native: Sequence[int] = ()) -> None:
        self._describe_process()
        for callback in self._at_failure:
            self.guard(functools.partial(callback, threads, has_failed))
        for step in self._at_signal if native else ():
            self.guard(functools.partial(step, native))
        self.guard(lambda: self.journal.mark("settled"))

    def _at_exit(self) -> None:
        uncaught.at_exit(self)
        self._describe_process()
        self.guard(lambda: self.journal.mark("exited"))
        self.guard(self._signals.disarm)
