"""Inside the user's program: writes down each computation that runs, and the inputs of its calls.

`CRASHKIT_RECORD` is `LIMIT:FOLDER`. A computation gets a folder there, with `module.mlir`, `options.pb`,
`target.json`, `about.json` and a `call-N.npz` for each call that is kept.

`CRASHKIT_COMPARE` is `RUNNER,REFERENCE[,thorough]`. Each kept call is then compared at once, and a wrong result
goes to the journal as a crash would, while the program goes on. So a rerun needs nothing but the variable.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import json
import os
import shutil
import tempfile
import threading
import zlib
from typing import TYPE_CHECKING, Any, Callable, Sequence, TypeVar

from .. import versions

if TYPE_CHECKING:
    from crashkit.probe import Probe
    from crashkit.probe.stacks import Stack

T = TypeVar("T")

RECORD, COMPARE = "CRASHKIT_RECORD", "CRASHKIT_COMPARE"
DEFAULT_LIMIT = 256 << 20
FIRST_CALLS = 32
"""Of the later ones, those are kept whose number has at most three significant bits: four for each doubling."""

_MAX_COMPUTATIONS = 2000


def attach(probe: Probe) -> None:
    recorder = _Recorder(probe)
    for name, hook in (
        ("jax._src.compiler", recorder.on_compiler),
        ("jax._src.interpreters.pxla", recorder.on_pxla),
        ("jax._src.pjit", recorder.on_pjit),
    ):
        probe.after_import(name, functools.partial(recorder.guard, hook))


def save_inputs(path: str, arrays: Sequence[Any]) -> None:
    """Each under its position and type. The narrow types, which NumPy's format lacks, go as their bits."""
    import numpy as np

    named = {
        f"{index}_{each.dtype.name}": each
        if each.dtype.isbuiltin == 1
        else each.view(f"u{each.dtype.itemsize}")
        for index, each in enumerate(map(np.asarray, arrays))
    }
    with open(f"{path}.part", "wb") as file:
        np.savez(file, **named)
    os.replace(f"{path}.part", path)


class Computation:
    def __init__(self, folder: str, unit: str, executable: Any) -> None:
        self.folder, self.unit = folder, unit
        self.executable = executable
        """Held, so that no other takes its id."""
        self.calls = self.size = 0
        self.digests: set[int] = set()
        self.skipped: str | None = None

    def describe(self) -> None:
        about = {"unit": self.unit, "pid": os.getpid(), "calls": self.calls, "skipped": self.skipped}
        with open(os.path.join(self.folder, "about.json"), "w") as file:
            json.dump(about, file)


class _Recorder:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        limit, _, folder = os.environ.get(RECORD, "").partition(":")
        self._limit, self._folder = (
            int(limit or DEFAULT_LIMIT),
            folder or tempfile.mkdtemp(prefix="crashkit-"),
        )
        self._compares = not folder
        self._watch: Any = None
        self._computations: dict[int, Computation] = {}
        self._thread = threading.local()
        self._lock = threading.RLock()
        self._size = 0
        atexit.register(self._at_exit, os.getpid())

    def guard(self, step: Callable[..., T], *args: Any) -> T | None:
        """A rerun that could not be compared must not count as one that passed."""
        if not self._compares:
            return self._probe.guard(lambda: step(*args))
        try:
            return step(*args)
        except Exception as error:  # noqa: BLE001 - no fault in here may reach the program
            self.fail(RuntimeError(f"crashkit could not compare the results: {error!r}"))
            return None

    def fail(self, error: Exception, unit: str | None = None, stack: Stack | None = None) -> None:
        with contextlib.suppress(type(error)), self._probe.activity("jax", "run", unit, stack=stack):
            raise error
        self._probe.uncaught(error)

    def on_compiler(self, module: Any) -> None:
        self._probe.intercept(module, "compile_or_get_cached", self._compile)

    def on_pxla(self, module: Any) -> None:
        self._probe.intercept(module.ExecuteReplicated, "__call__", self._execute)
        self._probe.intercept(module.InputsHandler, "__call__", self._place)
        self._probe.intercept(module.MeshExecutable, "create_cpp_call", lambda *_, **__: None)

    def on_pjit(self, module: Any) -> None:
        """With this, every call passes through Python, and not only the first."""
        self._probe.intercept(module, "_get_fastpath_data", lambda *_, **__: None)

    def _compile(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        files = self.guard(lambda: _files_of(*args, **kwargs))
        executable = original(*args, **kwargs)
        if files is not None:
            self.guard(self._add, executable, *files)
        return executable

    def _add(self, executable: Any, unit: str, files: dict[str, bytes]) -> None:
        with self._lock:
            if len(self._computations) >= _MAX_COMPUTATIONS:
                self._probe.note(f"Only the first {_MAX_COMPUTATIONS:,} computations were recorded.")
                return
            folder = os.path.join(self._folder, f"{os.getpid()}-{len(self._computations):04}")
            os.mkdir(folder)
            for name, content in files.items():
                with open(os.path.join(folder, name), "wb") as file:
                    file.write(content)
            self._computations[id(executable)] = Computation(folder, unit, executable)

    def _execute(self, original: Callable[..., Any], call: Any, *args: Any, **kwargs: Any) -> Any:
        self._thread.running = self._computations.get(id(getattr(call, "xla_executable", None)))
        return original(call, *args, **kwargs)

    def _place(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Here keys and Python numbers have become plain arrays, and none has been donated yet."""
        computation, self._thread.running = getattr(self._thread, "running", None), None
        arrays = original(*args, **kwargs)
        if computation is not None:
            self.guard(self._keep, computation, arrays)
        return arrays

    def _keep(self, computation: Computation, arrays: Sequence[Any]) -> None:
        import numpy as np

        with self._lock:
            number = computation.calls = computation.calls + 1
            if number > FIRST_CALLS and number % (1 << number.bit_length() - 3):
                return
            size = sum(each.nbytes for each in arrays)
            # Later calls leave room for the first call of whatever is still to come.
            is_later = bool(computation.digests)
            if self._size + size > self._limit // (2 if is_later else 1):
                computation.skipped = (
                    f"{'some of ' * is_later}its inputs are past the limit on recorded inputs"
                )
            elif not all(each.is_fully_addressable for each in arrays):
                computation.skipped = "its inputs lie on several hosts"
            elif number <= 2 or number & number - 1 == 0 or computation.size + size <= self._limit // 8:
                copies = [np.array(each) for each in arrays]
                digest = zlib.crc32(
                    b"".join(zlib.crc32(each.tobytes()).to_bytes(4, "big") for each in copies)
                )
                if digest not in computation.digests:
                    computation.digests.add(digest)
                    self._size, computation.size = self._size + size, computation.size + size
                    path = os.path.join(computation.folder, f"call-{number}.npz")
                    save_inputs(path, copies)
                    if self._compares:
                        self._compare(computation, path)
            computation.describe()

    def _compare(self, computation: Computation, inputs: str) -> None:
        from .watching import Watch

        self._watch = self._watch or Watch(os.environ[COMPARE].split(","))
        for error, place in self._watch.compare(computation.folder, inputs):
            self.fail(error, computation.unit, place and [(place.file, place.line, place.function or "")])

    def _at_exit(self, pid: int) -> None:
        if pid != os.getpid():
            return
        if self._compares:
            shutil.rmtree(self._folder, ignore_errors=True)
        for each in self._computations.values():
            if each.calls:
                with contextlib.suppress(OSError):
                    each.describe()


def _files_of(
    backend: Any, computation: Any, devices: Any, compile_options: Any, *_: Any, **__: Any
) -> tuple[str, dict[str, bytes]]:
    target = {"platform": versions.platform_of(backend), "devices": [each.id for each in devices.flat]}
    return str(computation.operation.attributes["sym_name"]).strip('"'), {
        "module.mlir": computation.operation.get_asm(
            binary=True, enable_debug_info=True, assume_verified=True
        ),
        "options.pb": compile_options.SerializeAsString(),
        "target.json": json.dumps(target).encode(),
    }
