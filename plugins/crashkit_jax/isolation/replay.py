"""What replay and reduction do otherwise for a wrong result than for a crash."""

from __future__ import annotations

import dataclasses
import json
import re
from pathlib import Path

import msgspec

from crashkit import Bundle, CrashkitError, ModuleReplay, NoReplay
from crashkit.abilities.isolation import RECORDED_INPUTS
from crashkit.lab import Standalone

PROBE = Path(__file__).parent.parent / "probe" / "isolation"
RUNNER = re.compile(r"(cpu:)?(default|unoptimised|without=[\w.-]+(\+[\w.-]+)*)", re.ASCII)
REFERENCE = re.compile(rf"stepwise|{RUNNER.pattern}", re.ASCII)


class _Comparison(msgspec.Struct):
    """`ir/comparison.json`."""

    runners: tuple[str, str]
    essence: tuple[str, ...]
    """The names of operations in the signature."""


def inputs_of(bundle: Bundle) -> Path | None:
    """A report leaves them out unless it is asked for them."""
    named = bundle.crash.ir_with_role(RECORDED_INPUTS)
    path = named and bundle.file(named.path, must_exist=False)
    return path if path and path.is_file() else None


def comparing(bundle: Bundle, usual: ModuleReplay) -> ModuleReplay | NoReplay:
    """The usual replay, with the script that runs the module on both runners."""
    described, inputs = bundle.ir("comparison"), inputs_of(bundle)
    if described is None:
        return NoReplay("the bundle does not say which runners disagreed")
    try:
        comparison = msgspec.convert(json.loads(described.read_bytes()), _Comparison)
        if not (RUNNER.fullmatch(comparison.runners[0]) and REFERENCE.fullmatch(comparison.runners[1])):
            raise ValueError("a runner is unknown")
    except ValueError as error:
        raise CrashkitError(f"the bundle {bundle.path} is damaged: in {described.name}, {error}.") from error
    interpreter, _, job = usual.plan.command
    wider = {**json.loads(job), **msgspec.to_builtins(comparison), "inputs": inputs and str(inputs)}
    command = (interpreter, str(PROBE / "compare.py"), json.dumps(wider))
    return dataclasses.replace(usual, plan=dataclasses.replace(usual.plan, command=command))


def standalone(bundle: Bundle, usual: Standalone) -> Standalone:
    """A script that runs the module with the guilty pass and without it."""
    job = json.loads(usual.files["reproduce.json"])
    described = {
        **{key: job[key] for key in ("module", "platform", "variables")},
        "pass": bundle.crash.pass_,
        "operation": bundle.crash.operation,
    }
    inputs = inputs_of(bundle)
    files = {
        usual.script: (PROBE / "reproduce.py").read_bytes(),
        "reproduce.json": json.dumps(described, indent=2).encode() + b"\n",
        **({"inputs.npz": inputs.read_bytes()} if inputs else {}),
    }
    return dataclasses.replace(usual, files=files)
