"""What the core needs to know about Catalyst."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from crashkit import Failure, Frontend, ModuleReplay, NoReplay, ReplayRequest
from crashkit.crash import Environment
from crashkit.logs.formats.mlir import user_location_in
from crashkit.run.scripts import Script
from crashkit_catalyst import replay
from crashkit_catalyst.blame import Blaming
from crashkit_catalyst.reduce import Reducing

if TYPE_CHECKING:
    from importlib.metadata import Distribution


class Catalyst(Blaming, Reducing, Frontend):
    name = "catalyst"
    module = "catalyst"
    probe = Path(__file__).parent / "probe"
    distributions = ("pennylane-catalyst", "pennylane", "jax")
    companions = ("pennylane-*", "gast")
    variables = ("CATALYST_*", "ENABLE_DIAGNOSTICS", "KOKKOS_*")
    builds_on = ("jax",)
    example = "catalyst/hybrid-model-adjoint"
    abilities: Mapping[str, str] = {
        "SourceHints": "crashkit_catalyst.source",
        "Remedies": "crashkit_catalyst.workarounds",
        "Trackers": "crashkit_catalyst.trackers",
        "Doctor": "crashkit_catalyst.doctor",
    }

    def is_used_by(self, script: Script) -> bool:
        """PennyLane imports Catalyst only when `qjit` is called."""
        decorates = re.search(r"^(?:@|\w[^#\n]*\b)\w+\.qjit\b", script.text, re.MULTILINE)
        return super().is_used_by(script) or ("pennylane" in script.imports() and decorates is not None)

    def refine(self, failure: Failure, text: str, files: Mapping[str, Path]) -> Failure:
        """A diagnostic cites a line of the input, and the located copy has that line's origin on the same line."""
        cited = re.search(r":(\d+):\d+: error: ", text)
        if cited is None or "located" not in files or not int(cited[1]):
            return failure
        with files["located"].open(encoding="utf-8", errors="replace") as located:
            line = next(itertools.islice(located, int(cited[1]) - 1, None), "")
        return msgspec.structs.replace(failure, user_location=user_location_in(line) or failure.user_location)

    def plan_replay(self, request: ReplayRequest) -> ModuleReplay | NoReplay:
        return replay.plan(request)

    def system_information(self, environment: Environment, installed: Sequence[Distribution]) -> str:
        """What `qml.about()` prints, without importing PennyLane."""
        packages = environment.packages
        facts = {
            "Name": "pennylane",
            "Version": packages.get("pennylane"),
            "Platform info": environment.platform,
            "Python version": environment.interpreter and environment.interpreter.version,
            "Numpy version": packages.get("numpy"),
            "Scipy version": packages.get("scipy"),
            "JAX version": packages.get("jax"),
            "Catalyst version": packages.get("pennylane-catalyst"),
        }
        devices = [
            f"- {entry.name} ({each.name}-{each.version})"
            for each in installed
            for entry in each.entry_points.select(group="pennylane.plugins")
        ]
        lines = [f"{name + ':':25}{value}" for name, value in facts.items()]
        return "\n".join([*lines, "Installed devices:", *sorted(devices)]) + "\n"
