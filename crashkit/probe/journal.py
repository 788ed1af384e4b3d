"""Writes what a process is about to do, before it does it: an abort runs no handler.

A process has one folder. Each file in it is a line of JSON followed by its attachments, and is overwritten
in place, so that disk use does not grow with the number of compilations:

    process       the interpreter, its command line, and what it has imported
    activity-N    a step that has begun and not ended; the line is empty once it has
    module-N      the modules that recent activities worked on
    failure-N     a fatal signal, or an exception with its own copy of the module
    settled       there once the suspects for a failure are up to date
    exited        there once the interpreter has begun to exit in good order

The first byte is written last, so a reader sees a whole record or none. No descriptor is kept open, since
a program may close and reuse descriptors that it does not know. `crashkit.evidence.journal` is the reader.
"""

from __future__ import annotations

import _thread
import itertools
import json
import os
from collections import OrderedDict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

IDLE_MODULES = 8
"""Modules kept on disk besides those in use, to spare a loop that calls them in turn from rewriting them."""

FAILURES_AT_EACH_END = 12
"""The first and the latest failures are kept, however many the program survives."""

_serials = itertools.count(1)


class Attachment:
    """A file for the bundle's `ir/` folder."""

    def __init__(self, name: str, format: str, role: str, content: bytes) -> None:
        self.header = {"name": name, "format": format, "role": role, "size": len(content)}
        self.content = content

    @classmethod
    def json(cls, name: str, role: str, value: object) -> Attachment:
        return cls(name, "json", role, json.dumps(value, indent=2).encode())


class Module:
    """What a compiler works on. `serialise` is called whenever the module must go to disk."""

    def __init__(self, serialise: Callable[[], Sequence[Attachment]]) -> None:
        self.serialise = serialise
        self.serial = next(_serials)


class Journal:
    def __init__(self, folder: str) -> None:
        os.mkdir(folder)
        self.folder = folder
        self._lock = _thread.RLock()
        self._open: dict[int, int | None] = {}  # activity slot -> its module's serial
        self._modules: OrderedDict[int, int] = OrderedDict()  # serial -> slot, least recently used first
        self._failures = itertools.count()

    def mark(self, name: str) -> None:
        self._write(name, {})

    def describe_process(self, record: dict[str, Any]) -> None:
        """Replace the process record. The old one stays readable until the new one is whole."""
        with self._lock:
            self._write("process.new", record)
            os.replace(os.path.join(self.folder, "process.new"), os.path.join(self.folder, "process"))

    def begin(self, record: dict[str, Any], module: Module | None, extra: Sequence[Attachment]) -> int:
        """Record an activity, and return its slot."""
        with self._lock:
            slot = next(index for index in itertools.count() if index not in self._open)
            self._open[slot] = None if module is None else module.serial
            try:
                if module is not None:
                    record = {**record, "module": f"module-{self._store(module)}"}
                self._write(f"activity-{slot}", record, extra)
            except BaseException:
                del self._open[slot]
                raise
            return slot

    def end(self, slot: int) -> None:
        with self._lock:
            del self._open[slot]
            descriptor = os.open(os.path.join(self.folder, f"activity-{slot}"), os.O_WRONLY)
            try:
                os.write(descriptor, b"\n")
            finally:
                os.close(descriptor)

    def record_failure(self, record: dict[str, Any], attachments: Sequence[Attachment] = ()) -> None:
        count, kept = next(self._failures), FAILURES_AT_EACH_END
        self._write(f"failure-{count if count < kept else kept + count % kept}", record, attachments)

    def _store(self, module: Module) -> int:
        slot = self._modules.get(module.serial)
        if slot is not None:
            self._modules.move_to_end(module.serial)
            return slot
        attachments = module.serialise()
        in_use = set(self._open.values())
        idle = [serial for serial in self._modules if serial not in in_use]
        if len(idle) >= IDLE_MODULES:
            del self._modules[idle[0]]
        taken = set(self._modules.values())
        slot = next(index for index in itertools.count() if index not in taken)
        self._write(f"module-{slot}", {}, attachments)
        self._modules[module.serial] = slot
        return slot

    def _write(self, name: str, record: dict[str, Any], attachments: Sequence[Attachment] = ()) -> None:
        line = json.dumps({**record, "attachments": [each.header for each in attachments]}).encode()
        descriptor = os.open(os.path.join(self.folder, name), os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            size = 0
            for part in (b"\n" + line[1:] + b"\n", *(each.content for each in attachments)):
                view = memoryview(part)
                size += len(view)
                while view:
                    view = view[os.write(descriptor, view) :]
            os.pwrite(descriptor, line[:1], 0)
            os.ftruncate(descriptor, size)
        finally:
            os.close(descriptor)
