"""Lets a signal meant for the program reach it exactly once."""

from __future__ import annotations

import contextlib
import signal
import subprocess
import threading
from collections.abc import Callable
from types import FrameType

_STOP_REQUESTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_FORWARDED = (*_STOP_REQUESTS, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


class SignalForwarder(contextlib.ExitStack):
    """The program shares crashkit's process group, so that the terminal and job control treat it as usual.

    A signal sent to the group, as Ctrl-C is, has therefore reached the program already, and one sent to
    crashkit alone has not. A witness tells the two apart: an idle process in the same group, which dies of
    the first sort only.
    """

    def __init__(self, prepare_child: Callable[[], None], on_resize: Callable[[], None]) -> None:
        super().__init__()
        self.interrupted = False
        self._prepare_child = prepare_child
        self._on_resize = on_resize
        self._program: subprocess.Popen[bytes] | None = None
        self._witness: subprocess.Popen[bytes] | None = None

    def forward_to(self, program: subprocess.Popen[bytes]) -> None:
        if threading.current_thread() is not threading.main_thread():
            return
        self._program = program
        self._replace_witness()
        self.callback(self._dismiss_witness)
        for number in (*_FORWARDED, signal.SIGWINCH):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self.callback(signal.signal, number, signal.signal(number, self._handle))

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.interrupted |= number in _STOP_REQUESTS
        if number == signal.SIGWINCH:
            self._on_resize()
        elif self._reached_group():
            return
        if self._program is not None:
            self._program.send_signal(number)

    def _reached_group(self) -> bool:
        witness, self._witness = self._witness, None
        if witness is None:
            return True  # A second signal, while the first is being looked into.
        try:
            witness.wait(0.1)
        except subprocess.TimeoutExpired:
            self._witness = witness
            return False
        witness.communicate()
        self._replace_witness()
        return True

    def _replace_witness(self) -> None:
        with contextlib.suppress(OSError):
            quiet = subprocess.DEVNULL
            self._witness = subprocess.Popen(
                ["/bin/sh", "-c", "exec cat || read _"],
                stdin=subprocess.PIPE,
                stdout=quiet,
                stderr=quiet,
                env={"PATH": "/usr/bin:/bin"},
                preexec_fn=self._prepare_child,
            )

    def _dismiss_witness(self) -> None:
        if self._witness is not None:
            self._witness.communicate()
