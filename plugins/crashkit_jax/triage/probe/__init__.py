"""Runs inside the user's interpreter, beside the probe of a capture, and watches what a trial asks for.

Unlike a capture's probe it may slow the program down, and end it when its time is up. It changes no result.
"""

from __future__ import annotations

import json
import os
import re
from typing import TYPE_CHECKING, Any, Callable

from .notes import Notes

if TYPE_CHECKING:
    from crashkit.probe import Probe

_notes: list[Notes] = []


def notes_of_process() -> Notes:
    return _notes[0]


def attach(probe: Probe) -> None:
    job = json.loads(os.environ["CRASHKIT_TRIAL"])
    notes = Notes(probe, job["notes"], job.get("seconds"))
    _notes.append(notes)
    for name in ("jax._src.traceback_util", "jax._src.source_info_util"):
        probe.after_import(name, lambda module: module.register_exclusion(os.path.dirname(__file__) + os.sep))
    probe.after_import("jax._src.xla_bridge", lambda bridge: _choose_devices(probe, bridge, job, notes))
    probe.after_import("jax", lambda _: notes.guard(lambda: _watch(probe, job, notes)))


def _choose_devices(probe: Probe, bridge: Any, job: dict[str, Any], notes: Notes) -> None:
    """At the last moment, since a program may choose its own after the import."""

    def start(original: Callable[[], Any]) -> Any:
        if bridge._backends:
            return original()
        from jax._src.config import config

        if job.get("cpu_only"):
            config.update("jax_platforms", "cpu")
            config.update("jax_platform_name", "")
        flags = os.environ.get("XLA_FLAGS", "")
        if (
            job.get("spare_device")
            and "device_count" not in flags
            and config.values.get("jax_num_cpu_devices", -1) < 0
        ):
            os.environ["XLA_FLAGS"] = f"{flags} --xla_force_host_platform_device_count=2"
        if job.get("one_device"):
            os.environ["XLA_FLAGS"] = re.sub(r"(--xla_force_host_platform_device_count)=\d+", r"\1=1", flags)
            wanted = {
                "jax_num_cpu_devices": 1,
                "jax_cuda_visible_devices": "0",
                "jax_rocm_visible_devices": "0",
            }
            for name in wanted.keys() & config.values.keys():
                config.update(name, wanted[name])
        notes.facts["refused"] = config.values["jax_platforms"]
        backends = original()
        default = bridge._default_backend
        notes.facts.update(refused=None, platform=default.platform, devices=default.device_count())
        return backends

    probe.intercept(bridge, "backends", start)


def _watch(probe: Probe, job: dict[str, Any], notes: Notes) -> None:
    if job.get("calls"):
        from .calls import Calls
        from .functions import Functions

        Calls(probe, notes, Functions(probe, notes), job.get("ladder"))
    if not job.get("functions"):
        return
    from .compilations import Compilations
    from .functions import Functions

    functions = Functions(probe, notes)
    Compilations(probe, notes, functions, job.get("sizes", False), job.get("show", ()))
    if job.get("budget"):
        from .executions import Executions

        Executions(probe, notes, functions, job["budget"], job.get("explain"))
