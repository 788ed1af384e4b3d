"""The files of an archive before they are masked: without large constants, and without quoted source."""

from __future__ import annotations

import os
from pathlib import Path, PurePosixPath

import msgspec

from crashkit.analysis.workarounds.records import RECORD as WORKAROUNDS_RECORD
from crashkit.analysis.workarounds.records import Workarounds
from crashkit.bundle import DUMP, IR, SOURCES, WORKAROUNDS, Bundle, to_json
from crashkit.errors import CrashkitError
from crashkit.report import contents, replayable
from crashkit.report.privacy import constants, payloads
from crashkit.report.selection import WITH_CONSTANTS, Selection, is_inputs


class Plain:
    def __init__(self, bundle: Bundle, chosen: Selection, folder: Path, *, trims: bool) -> None:
        self.files: dict[str, Path] = {}
        self.trimmed: set[str] = set()
        self.trims = trims
        self._chosen, self._folder = chosen, folder
        self._logs = set(map(os.path.normpath, bundle.crash.logs))
        self._options = {each.path for each in bundle.crash.ir if each.role != "input"}
        self._opaque: list[str] = []
        self._has_constants = False

    def add(self, name: str, path: Path, *, has_full_source: bool) -> None:
        try:
            content = self._read(name, path)
        except (OSError, CrashkitError) as error:
            self._chosen.omit(name, getattr(error, "strerror", None) or "it cannot be read as text")
            return
        if content is None:
            return
        if name.startswith(f"{WORKAROUNDS}/"):
            content = _of_workarounds(name, content, has_full_source=has_full_source)
        if self.trims:
            content = self._trimmed(name, content)
        self.files[name] = self._folder / name
        self.files[name].parent.mkdir(parents=True, exist_ok=True)
        self.files[name].write_bytes(content)

    def drop_opaque(self) -> None:
        """Protobufs and object files hold the module's constants too, in a form that cannot be edited here."""
        if self._has_constants:
            self._chosen.omit("large constants", "such as weights, in IR, dumps and logs", WITH_CONSTANTS)
            for name in self._opaque:
                del self.files[name]
                what = f"binary files in {DUMP}/" if name.startswith(f"{DUMP}/") else name
                self._chosen.omit(what, "they may hold large constants", WITH_CONSTANTS)

    def module(self, name: str) -> replayable.Module:
        path = self.files.get(name)
        return replayable.Module(name, path, path is not None and name not in self.trimmed)

    def _read(self, name: str, path: Path) -> bytes | None:
        if name in self._logs:
            content, is_cut = contents.log_text(path)
            if is_cut:
                self._chosen.omit(f"the middle of {name}", "the log is longer than 8 MiB")
            return content
        if path.stat().st_size > contents.MAX_FILE_SIZE:
            self._chosen.omit(name, "it is larger than 1 GiB")
            return None
        content = path.read_bytes()
        if payloads.is_compressed(content) and not is_inputs(name):
            self._chosen.omit(name, "it is compressed, so what is private in it cannot be masked")
            return None
        return content

    def _trimmed(self, name: str, content: bytes) -> bytes:
        if name.endswith((".py", ".jl")) or name.startswith(f"{SOURCES}/") or is_inputs(name):
            return content
        if payloads.is_binary(content) and name not in self._logs:
            if name not in self._options and not name.endswith("options.pb"):
                self._opaque.append(name)
                self._has_constants |= name.startswith(f"{IR}/")
            return content
        if name.endswith(".json"):
            result = contents.in_json(content, without_numbers) or content
        elif name in self._logs or name.endswith(".diff"):
            result = constants.without_constants_in_prose(content)
        else:
            result = constants.without_constants_in_ir(content)
            self._has_constants |= b"constant({...})" in content
        if result != content:
            self.trimmed.add(name)
            self._has_constants = True
        return result


def without_numbers(text: str) -> str:
    trimmed = constants.without_constants_in_prose(text.encode(errors="surrogatepass"))
    return trimmed.decode(errors="surrogatepass")


def _of_workarounds(name: str, content: bytes, *, has_full_source: bool) -> bytes:
    """No patched copy is sent, and a diff's context is the user's source."""

    def cut(diff: str) -> str:
        return diff if has_full_source else contents.without_context(diff)

    if PurePosixPath(name).name != WORKAROUNDS_RECORD:
        return cut(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    try:
        found = msgspec.json.decode(content, type=Workarounds)
    except (ValueError, RecursionError):
        return b"null\n"
    sent = (
        msgspec.structs.replace(
            each,
            program=None,
            diff=each.diff and cut(each.diff),
            env={key: value for key, value in each.env.items() if key != "PYTHONPATH"},
        )
        for each in found.workarounds
    )
    return to_json(msgspec.structs.replace(found, workarounds=tuple(sent))).encode()
