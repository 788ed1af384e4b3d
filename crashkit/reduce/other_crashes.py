"""Keeps the other compiler crashes that a reduction runs into, each as a bundle of its own."""

from __future__ import annotations

import shutil
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from crashkit import trust
from crashkit.bundle import IR, Bundle
from crashkit.crash import Crash, Failure, IRFile, Kind
from crashkit.logs.signature import signature_of, signed
from crashkit.version import __version__

MAX_KEPT = 10
_CRASHES = (Kind.ASSERTION, Kind.SIGNAL, Kind.VERIFIER, Kind.INTERNAL_ERROR)
_NOTE = "Met while reducing another crash. The module was made by crashkit, and no program may produce it."


class OtherCrashes:
    """The smallest module for each signature."""

    def __init__(self, original: Bundle, folder: Path) -> None:
        self._original = original
        self._folder = folder
        self._sizes: dict[str, int] = {}

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(self._path(signature) for signature in self._sizes)

    def keep(self, failure: Failure, name: str, text: str) -> None:
        signature = signature_of(failure)
        is_full = signature not in self._sizes and len(self._sizes) >= MAX_KEPT
        if failure.kind not in _CRASHES or is_full or len(text) >= self._sizes.get(signature, len(text) + 1):
            return
        self._sizes[signature] = len(text)
        with tempfile.TemporaryDirectory(prefix=".other-", dir=self._folder) as scratch:
            draft, final = Path(scratch, "new"), self._path(signature)
            self._write(draft, failure, name, text)
            if final.is_symlink() or final.exists():
                final.rename(Path(scratch, "old"))
            draft.rename(final)

    def _path(self, signature: str) -> Path:
        return self._folder / f"other-{signature}"

    def _write(self, folder: Path, failure: Failure, name: str, text: str) -> None:
        original = self._original.crash
        (folder / IR).mkdir(parents=True)
        files = []
        for each in original.ir:
            path = (
                f"{IR}/input{Path(name).suffix}" if each.role == "input" else f"{IR}/{Path(each.path).name}"
            )
            if each.role == "input":
                (folder / path).write_text(text, encoding="utf-8", errors="surrogateescape")
            elif each.role in ("options", "target", "call"):
                shutil.copyfile(self._original.file(each.path), folder / path)
            else:
                continue
            files.append(IRFile(path, each.format, each.role))
        symptom = msgspec.structs.replace(
            failure, user_location=None, python_stack=(), frontend=original.frontend
        )
        crash = Crash(
            **msgspec.structs.asdict(signed(symptom)),
            crashkit_version=__version__,
            created=datetime.now(UTC).isoformat(timespec="milliseconds"),
            environment=original.environment,
            ir=tuple(files),
            notes=(_NOTE,),
        )
        bundle = Bundle(folder, crash)
        bundle.save(seal=trust.seal_of(bundle) if trust.is_own(self._original) else None)
