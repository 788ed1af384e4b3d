"""Loads the Julia probe into a Python that has imported juliacall.

juliacall starts Julia without its signal handlers, so a crash prints nothing. Turning them on would take
Ctrl-C away from Python, and Python's stack from the bundle. So Python's probe keeps the signals, and once it
has saved its own stack it asks Julia's runtime for the other.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from crashkit.probe import Probe


def attach(probe: Probe) -> None:
    probe.after_import("juliacall", lambda juliacall: _enter(probe, juliacall))


def _enter(probe: Probe, juliacall: Any) -> None:
    runtime = juliacall.CONFIG.get("lib")
    if runtime is None:  # Julia is the host and has its probe already, or the program put off starting it.
        return
    path = os.fsencode(os.path.join(os.path.dirname(__file__), "probe.jl"))
    quoted = "".join(f"\\x{byte:02x}" for byte in path)
    runtime["jl_eval_string"](f'Base.include(Main, "{quoted}")'.encode())
    folder = os.path.join(os.environ["CRASHKIT_JOURNAL"], f"julia.{os.getpid()}")
    if not os.path.isdir(folder):
        probe.note("The probe could not attach to the Julia inside juliacall.")
        return
    if juliacall.CONFIG.get("opt_handle_signals") == "yes":
        probe.note(
            "With PYTHON_JULIACALL_HANDLE_SIGNALS=yes, a fatal signal gives Julia's stack and not Python's."
        )
    probe.at_signal(lambda addresses: _save_julia_stack(juliacall.CONFIG["libpath"], addresses, folder))


def _save_julia_stack(library: str, addresses: Sequence[int], folder: str) -> None:
    """Only Julia can name the code that it has generated, and it prints to standard error and nowhere else."""
    import ctypes

    runtime = ctypes.PyDLL(os.path.join(os.path.dirname(library), "julia", "libjulia-internal.so"))
    name_of = runtime["ijl_gdblookup"]
    source, line = ctypes.c_char_p.in_dll(runtime, "jl_filename"), ctypes.c_int.in_dll(runtime, "jl_lineno")
    original = os.dup(2)
    with open(os.path.join(folder, "backtrace"), "wb", buffering=0) as file:
        file.write(b"in expression starting at %s:%d\n" % (source.value or b"none", line.value))
        os.dup2(file.fileno(), 2)
    try:
        for address in addresses:
            name_of(ctypes.c_void_p(address))
    finally:
        os.dup2(original, 2)
        os.close(original)
