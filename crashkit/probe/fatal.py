"""Saves the stacks of a process that is dying of a signal, or that the host is about to end.

Two handlers run in turn. `faulthandler` comes first: it writes the Python stacks and is safe in any state.
On Linux with glibc, ours follows and adds what only it can get: the native stack, the memory map that
gives its addresses meaning, and an assertion's text if standard error was redirected to a file, as pytest
does. It is Python code, so it needs the GIL and the allocator, and a dying process may withhold either.
While it runs or waits, the thread's signal mask shows `MARK`, by which the host ends a stuck process with
the signal that it was dying of.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` itself costs an import of enum
import _thread
import faulthandler
import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

FATAL_SIGNALS = (_signal.SIGSEGV, _signal.SIGABRT, _signal.SIGBUS, _signal.SIGILL, _signal.SIGFPE)
DUMP_SIGNAL = _signal.SIGRTMAX - 5 if hasattr(_signal, "SIGRTMAX") else _signal.SIGXFSZ
"""Asks a live process for its stacks."""
MARK = (DUMP_SIGNAL - 1, DUMP_SIGNAL - 2)
"""In our handler the first of these is blocked and the second is not, which nothing else does."""

MAX_NATIVE_FRAMES = 256
MAX_REDIRECTED_OUTPUT = 1 << 20
_HANDLER_STACK = 1 << 20
_SA_ONSTACK, _SA_NODEFER, _SA_RESETHAND = 0x08000000, 0x40000000, 0x80000000


class FatalSignals:
    def __init__(self, report: Callable[[dict[str, Any], bytes], None]) -> None:
        self._report = report
        self._reporting = _thread.allocate_lock()
        self._descriptor: int | None = None
        self._signals: list[int] = []
        self._user_has_faulthandler = faulthandler.is_enabled()
        faulthandler.disable()
        try:
            if sys.platform == "linux" and os.uname().machine in ("x86_64", "aarch64", "ppc64le"):
                self._install()
        except (ImportError, AttributeError, OSError):
            pass  # No ctypes, or a C library without backtrace(): the Python stacks must do.
        finally:
            if self._user_has_faulthandler:
                faulthandler.enable()

    def write_python_stacks_to(self, path: str) -> None:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        if self._descriptor is not None:
            # After a fork. Whoever owns faulthandler by now keeps it, and our file is the child's own.
            os.dup2(descriptor, self._descriptor, inheritable=False)
            os.close(descriptor)
            return
        self._descriptor = descriptor
        if not self._user_has_faulthandler:
            faulthandler.enable(descriptor)
        faulthandler.register(DUMP_SIGNAL, descriptor, chain=bool(self._signals))
        if self._signals:
            self._use_large_stack()

    def _install(self) -> None:
        import ctypes

        class SigAction(ctypes.Structure):
            _fields_ = (
                ("handler", ctypes.c_void_p),
                ("mask", ctypes.c_uint64 * 16),
                ("flags", ctypes.c_uint),
                ("restorer", ctypes.c_void_p),
            )

        self._libc = libc = ctypes.PyDLL(None)  # PyDLL keeps the GIL once the handler has it.
        self._addresses = (ctypes.c_void_p * MAX_NATIVE_FRAMES)()
        libc.backtrace(self._addresses, 1)  # The first call loads the unwinder.
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_int)(self._handle)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))  # The handler outlives every module.

        action = SigAction(handler=ctypes.cast(self._callback, ctypes.c_void_p))
        action.flags = _SA_ONSTACK | _SA_NODEFER
        libc.sigaction(DUMP_SIGNAL, ctypes.byref(action), None)
        action.flags |= _SA_RESETHAND
        action.mask[0] = 1 << (MARK[0] - 1)
        self._signals = [each for each in FATAL_SIGNALS if _signal.getsignal(each) == _signal.SIG_DFL]
        for number in self._signals:
            libc.sigaction(number, ctypes.byref(action), None)
        libc.sigaction(DUMP_SIGNAL, None, ctypes.byref(action))
        self._trampoline = action.restorer

    def _use_large_stack(self) -> None:
        """After a stack overflow the handler needs another stack, and faulthandler's is too small."""
        import ctypes

        self._libc.malloc.restype = ctypes.c_void_p
        stack = (ctypes.c_size_t * 3)(self._libc.malloc(_HANDLER_STACK), 0, _HANDLER_STACK)
        self._libc.sigaltstack(stack, None)

    def disarm(self) -> None:
        """Python code cannot run in an interpreter that is shutting down, so leave faulthandler alone."""
        if self._signals and self._descriptor is not None:
            faulthandler.disable()
            for number in self._signals:
                self._libc.signal(number, None)
            faulthandler.enable(2 if self._user_has_faulthandler else self._descriptor)

    def _handle(self, number: int) -> None:
        try:
            count = self._libc.backtrace(self._addresses, MAX_NATIVE_FRAMES)
            with self._reporting:  # When several threads crash, the first one is the story.
                with open("/proc/self/maps") as maps:
                    record = {
                        "signal": None if number == DUMP_SIGNAL else number,
                        "addresses": [address or 0 for address in self._addresses[:count]],
                        "trampoline": self._trampoline,
                        "maps": "".join(line for line in maps if "x" in line.split()[1] or "[stack]" in line),
                    }
                self._report(record, _redirected_output())
                if number != DUMP_SIGNAL:
                    self._libc["raise"](number)
        finally:
            if number != DUMP_SIGNAL:
                self._libc["raise"](number)


def interrupted(stack: Sequence[int], trampoline: int | None) -> list[int]:
    """The instructions that were running below the signal handlers, innermost first."""
    addresses = list(stack)
    if trampoline in addresses:
        addresses = addresses[len(addresses) - addresses[::-1].index(trampoline) :]
    # A return address may already lie in the next function; the call is the instruction before it.
    return addresses[:1] + [address - 1 for address in addresses[1:]]


def _redirected_output() -> bytes:
    try:
        status = os.fstat(2)
        if not stat.S_ISREG(status.st_mode):
            return b""
        with open("/proc/self/fd/2", "rb") as file:
            file.seek(max(0, status.st_size - MAX_REDIRECTED_OUTPUT))
            return file.read(MAX_REDIRECTED_OUTPUT)
    except OSError:
        return b""
