"""Tells the user's own bundles from those that came from elsewhere.

A capture seals everything that a replay could run or install, with a key that stays in the user's state
folder. A bundle made by anyone else, or changed since, has no valid seal.
"""

from __future__ import annotations

import contextlib
import hashlib
import hmac
import json
import os
from pathlib import Path

import platformdirs

from crashkit.bundle import SOURCES, Bundle
from crashkit.errors import CrashkitError, UntrustedBundleError


def seal_of(bundle: Bundle) -> str | None:
    key = _key()
    if key is None:
        return None
    crash, program, interpreter = bundle.crash, bundle.crash.program, bundle.crash.environment.interpreter
    # Named one by one: a field added to the schema later must not break the seals of earlier bundles.
    facts = [
        interpreter and interpreter.executable,
        crash.environment.requirements,
        crash.environment.compiler_requirements,
        program and [program.cwd, program.search_path, program.arguments, program.variables],
    ]
    facts += [crash.environment.embedded.executable] if crash.environment.embedded else []
    digest = hmac.new(key, json.dumps(facts, sort_keys=True).encode(), "sha256")
    parts = []
    for names in ([file.path for file in crash.ir], _sources(bundle)):
        for name in names:
            with bundle.file(name).open("rb") as file:
                digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
        parts.append(digest.hexdigest())
    return ".".join(parts)


def seal_of_text(text: str) -> str | None:
    """For what a later step adds to a bundle, and may run again."""
    key = _key()
    return (
        None if key is None else hmac.new(key, b"text:" + text.encode(errors="replace"), "sha256").hexdigest()
    )


def is_own(bundle: Bundle) -> bool:
    """The second half of a seal covers the sources, which a user may delete before keeping a bundle."""
    try:
        stored, fresh = bundle.crash.seal, seal_of(bundle)
    except (CrashkitError, OSError):
        return False
    if stored is None or fresh is None:
        return False
    return stored == fresh if _sources(bundle) else stored.partition(".")[0] == fresh.partition(".")[0]


def _sources(bundle: Bundle) -> list[str]:
    program = bundle.crash.program
    return (
        [f"{SOURCES}/{name}" for name in program.files]
        if program and (bundle.path / SOURCES).exists()
        else []
    )


def require(bundle: Bundle, trusted: bool, action: str) -> None:
    if not trusted and not is_own(bundle):
        raise UntrustedBundleError(
            f"{bundle.path} comes from another machine or was changed, and this would {action}."
        )


def _key() -> bytes | None:
    path = Path(platformdirs.user_state_dir("crashkit")) / "seal.key"
    with contextlib.suppress(OSError):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f"seal.{os.urandom(6).hex()}")
            try:
                draft.touch(0o600)
                draft.write_bytes(os.urandom(32))
                with contextlib.suppress(FileExistsError):  # Another capture was first, and its key holds.
                    os.link(draft, path)
            finally:
                draft.unlink(missing_ok=True)
        return path.read_bytes() or None
    return None
