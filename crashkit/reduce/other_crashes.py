"""Keeps the other compiler crashes that a reduction runs into, each as a bundle of its own."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from crashkit import trust
from crashkit.analysis.oracle import Judgement
from crashkit.bundle import IR, Bundle
from crashkit.crash import Crash, Failure, IRFile, Kind, Verdict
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
        self._texts: dict[str, str] = {}

    def note(self, failure: Failure, text: str) -> None:
        signature = signature_of(failure)
        has_room = signature in self._texts or len(self._texts) < MAX_KEPT
        if failure.kind in _CRASHES and has_room:
            self._texts[signature] = min(self._texts.get(signature, text), text, key=len)

    def save(self, name: str, test: Callable[[str], Judgement]) -> list[Path]:
        """Each is run once more by `test`, which takes none of a reduction's shortcuts."""
        paths = {}
        for text in self._texts.values():
            judgement = test(text)
            if judgement.verdict != Verdict.DIFFERENT or judgement.failure is None:
                continue
            signature = signature_of(judgement.failure)
            final = paths[signature] = self._folder / f"other-{signature}"
            with tempfile.TemporaryDirectory(prefix=".other-", dir=self._folder) as scratch:
                self._write(Path(scratch, "new"), judgement.failure, name, text)
                if final.is_symlink() or final.exists():
                    final.rename(Path(scratch, "old"))
                Path(scratch, "new").rename(final)
        return list(paths.values())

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
            ir_verdict=Verdict.SAME,
            notes=(_NOTE,),
        )
        bundle = Bundle(folder, crash)
        bundle.save(seal=trust.seal_of(bundle) if trust.is_own(self._original) else None)
