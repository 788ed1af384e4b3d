"""What a bundle holds about an accelerator: the target, its driver's logs, and what the dump explains."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path

import msgspec

from crashkit import plugins
from crashkit.abilities.backends import Backends
from crashkit.bundle import Bundle
from crashkit.evidence.journal import Process

LOG_KEPT_AT_EACH_END = 8 << 20


def with_target(bundle: Bundle, facts: Mapping[str, str]) -> Bundle:
    backends = _backends(bundle)
    target = backends.target_of(bundle, facts) if backends else None
    if target == bundle.crash.environment.target:
        return bundle
    return bundle.save(environment=msgspec.structs.replace(bundle.crash.environment, target=target))


def with_driver_logs(bundle: Bundle, process: Process) -> Bundle:
    backends = _backends(bundle)
    logs = backends.driver_logs(process.facts, process.pid, process.started) if backends else {}
    for name, source in logs.items():
        with contextlib.suppress(PermissionError, FileNotFoundError):
            _copy_ends(source, bundle.path / name)
            bundle = bundle.save(logs=(*bundle.crash.logs, name))
    return bundle


def explained(bundle: Bundle) -> Bundle:
    backends = _backends(bundle)
    found = backends.explained(bundle) if backends else bundle
    return bundle if found.crash == bundle.crash else found.save()


def _backends(bundle: Bundle) -> Backends | None:
    return plugins.ability(plugins.find_frontend(bundle.crash.frontend), Backends)


def _copy_ends(source: Path, destination: Path) -> None:
    """A driver may log a gigabyte in a long run."""
    with source.open("rb") as log, destination.open("wb") as copy:
        left_out = source.stat().st_size - 2 * LOG_KEPT_AT_EACH_END
        if left_out > 0:
            copy.write(log.read(LOG_KEPT_AT_EACH_END) + f"\n[{left_out} bytes left out]\n".encode())
            log.seek(left_out, 1)
        shutil.copyfileobj(log, copy)
