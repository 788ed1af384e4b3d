"""Reads the dump for what an accelerator's error leaves out: the user's line, and what took the memory."""

from __future__ import annotations

import re
from pathlib import Path

import msgspec

from crashkit import Bundle, Kind, Location, Phase
from crashkit.bundle import DUMP, EXCEPTION
from crashkit.crash import Cause
from crashkit.logs.locations import is_users
from crashkit_jax.backends import buffers
from crashkit_jax.backends.hlo_text import HloText

_MAX_FILE_SIZE = 256 << 20
_NAMED = re.compile(r'error: loc\("([\w.-]+)"\)|%([\w.-]*\w)(?: = |\. Scoped)')
_SCOPED = re.compile(r"Scoped allocation with size (\S+) and limit (\S+)")
_SCOPED_CURE = (
    "use smaller blocks, or raise the limit: pltpu.CompilerParams(vmem_limit_bytes=...) for a kernel"
)


def explained(bundle: Bundle) -> Bundle:
    crash = bundle.crash
    is_memory = crash.kind == Kind.OUT_OF_MEMORY
    if (
        is_memory
        and crash.phase == Phase.COMPILE
        and not re.search(r"(?i)\b(hbm|[vs]mem|device)\b", crash.message)
    ):
        return bundle  # The compiler's own memory ran out, which the module's buffers take none of.
    if not is_memory and crash.environment.target is None:
        return bundle
    logs = [EXCEPTION] if EXCEPTION in crash.logs else crash.logs[:1]
    text = "\n".join([crash.message, *(_text(bundle.file(name, must_exist=False)) for name in logs)])
    module = HloText(
        _dumped(bundle, "*after_optimizations.txt") or _dumped(bundle, "*before_optimizations.txt")
    )
    causes: tuple[Cause, ...] = ()
    place: Location | None = None
    if is_memory and not re.search(r"\b[vs]mem\b", crash.message):
        assignment = _dumped(bundle, "*buffer-assignment.txt")
        causes = buffers.as_causes(buffers.assigned(assignment, module))
        causes = causes or buffers.as_causes(buffers.listed(text))
        place = next((each.location for each in causes if each.location), None)
    elif not is_memory and re.search(r"Mosaic|Triton kernel", crash.message):
        # Most such errors name a line inside the kernel. For the others, the dump has the kernel's call.
        calls = {module.origin(name)[1] for name in module.kernel_calls()}
        is_known = crash.user_location is not None and crash.user_location not in crash.python_stack
        place = calls.pop() if len(calls) == 1 and not is_known and "at location: " not in text else None
    else:
        named = (loc or defined for loc, defined in _NAMED.findall(text[:1_000_000]))
        origin, place = next((module.origin(name) for name in named if name in module), ("it", None))
        if scoped := _SCOPED.search(text):
            summary = f"{origin} needs {scoped[1]} of the chip's scoped memory, and may have {scoped[2]}"
            causes = (Cause(summary, _SCOPED_CURE, place),)
    place = place if place and is_users(place.file) else crash.user_location
    return Bundle(
        bundle.path, msgspec.structs.replace(crash, causes=causes or crash.causes, user_location=place)
    )


def _dumped(bundle: Bundle, pattern: str) -> str:
    """The autotuner dumps parts of the module under other names."""
    found = sorted(
        (bundle.path / DUMP).glob(pattern), key=lambda path: f".{bundle.crash.unit}." not in path.name
    )
    return _text(found[0]) if found else ""


def _text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > _MAX_FILE_SIZE:
        return ""
    return path.read_text(encoding="utf-8-sig", errors="replace")
