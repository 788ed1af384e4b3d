"""What a capture keeps about an accelerator: the target for the record, and the TPU driver's logs."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

from crashkit import Bundle
from crashkit.crash import DeviceTarget
from crashkit_jax.backends.packages import of_backend
from crashkit_jax.target import GPU_DESCRIPTION, Target

_CLOCK_SLACK_SECONDS = 2


def target_of(bundle: Bundle, facts: Mapping[str, str]) -> DeviceTarget | None:
    target = Target.of(bundle)
    if target is None and "target" in facts:  # It failed before there was a module.
        target = Target.read({**json.loads(facts["target"]), "devices": ()})
    if target is None or target.platform == "cpu":
        return None
    environment, topology = bundle.crash.environment, target.topology
    variables = ("XLA_FLAGS", "LIBTPU_INIT_ARGS") if target.platform == "tpu" else ("XLA_FLAGS",)
    flags = [word for name in variables for word in environment.variables.get(name, "").split()]
    description = bundle.crash.ir_with_role(GPU_DESCRIPTION.role)
    slices = f"{topology.num_slices} slices of " if topology and topology.num_slices else ""
    return DeviceTarget(
        platform=target.platform,
        chip=topology.chip if topology else None,
        topology=slices + topology.shape if topology else None,
        device=target.device_kind,
        description=description.path if description else None,
        packages=of_backend(target.platform, environment.packages),
        build=target.build,
        flags=tuple(dict.fromkeys((*flags, *target.flags, *target.libtpu_flags))),
        compile_only=target.compile_only,
        process=target.process,
        processes=target.processes,
    )


def driver_logs(facts: Mapping[str, str], pid: int, since: float) -> Mapping[str, Path]:
    """libtpu names them `tpu_driver.HOST.USER.log.SEVERITY.TIME.PID`. Each has the graver ones in it too."""
    found: dict[str, Path] = {}
    for path in sorted(Path(facts["tpu_logs"]).glob(f"tpu_driver.*.{pid}")) if "tpu_logs" in facts else ():
        severity = re.search(r"\.log\.([A-Z]+)\.", path.name)
        with contextlib.suppress(OSError):  # The folder is shared, and a process number comes round again.
            if severity and not path.is_symlink() and path.stat().st_mtime >= since - _CLOCK_SLACK_SECONDS:
                found[f"tpu_driver.{severity[1]}.log"] = path
    return found
