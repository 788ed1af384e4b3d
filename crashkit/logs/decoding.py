"""The text of a file that someone brings: compressed or not, in any common encoding, or a notebook."""

from __future__ import annotations

import bz2
import codecs
import gzip
import json
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from crashkit.errors import CrashkitError

MAX_LOG_SIZE = 4 << 30
"""After decompression."""
MAX_NOTEBOOK_SIZE = 32 << 20

_BLOCK = 1 << 20
_COMPRESSED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_MARKS = (
    *((codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF32_BE, "utf-32")),
    *((codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16")),
)
_CONTROL = re.compile("[\x01-\x06\x0e-\x1a\x1c-\x1f]")
_NOTEBOOK = re.compile(r'\s*\{\s*"(cells|nbformat|nbformat_minor|metadata)"\s*:')


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    """Bytes that are not UTF-8 most often come from a Windows editor."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("crashkit-windows", _as_windows_text)


def text_of(path: Path, name: str) -> Iterator[str]:
    """In blocks. `name` is what to call the file in an error."""
    try:
        with _opened(path) as file:
            blocks = _decoded(file, name)
            first = next(blocks)
            if _NOTEBOOK.match(first):
                yield _notebook(first, blocks, name)
            else:
                yield first
                yield from blocks
    except (gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
        raise CrashkitError(f"{name} is damaged: {error}. Copy it again.") from error
    except OSError as error:
        raise CrashkitError(f"cannot read {name}: {error.strerror or error}.") from error


def _opened(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        head = file.read(8)
    if path.stat().st_size > MAX_LOG_SIZE:
        raise _too_large(str(path))
    opener = next((each for magic, each in _COMPRESSED.items() if head.startswith(magic)), None)
    return opener(path) if opener else path.open("rb")


def _read(file: IO[bytes]) -> bytes:
    """A compressed file that was cut short gives what it has."""
    parts: list[bytes] = []
    size = 0
    try:
        while size < _BLOCK and (part := file.read1(_BLOCK - size)):  # type: ignore[attr-defined]
            parts.append(part)
            size += len(part)
    except EOFError:
        pass
    return b"".join(parts)


def _decoded(file: IO[bytes], name: str) -> Iterator[str]:
    data = _read(file)
    encoding = _encoding_of(data)
    decoder = codecs.getincrementaldecoder(encoding)("crashkit-windows" if "8" in encoding else "replace")
    if data.startswith(b"PK\x03\x04") or data[257:262] == b"ustar":
        raise CrashkitError(f"{name} is an archive, not a log. Unpack it, or read it with `capture --dump`.")
    if _is_binary(data[:8192].decode(encoding, "replace")):
        raise CrashkitError(f"{name} is a binary file, not a log.")
    text, size = decoder.decode(data), len(data)
    if size < _BLOCK and not text.strip():
        raise CrashkitError(f"{name} is empty. A crash is printed to standard error: save it with `2>&1`.")
    while data:
        yield text.replace("\0", "")
        data = _read(file)
        text, size = decoder.decode(data), size + len(data)
        if size > MAX_LOG_SIZE:
            raise _too_large(name)


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > 0.35 * len(head) and min(even, odd) < 0.05 * len(head):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8-sig"


def _is_binary(text: str) -> bool:
    """A run of NULs is not enough: a file that two processes wrote to may have one."""
    rest = re.sub("\0{16,}", "", text)
    odd = len(_CONTROL.findall(rest)) + rest.count("\0") + rest.count("\ufffd") // 4
    return bool(text) and (not rest or odd > 0.05 * len(rest))


def _too_large(name: str) -> CrashkitError:
    return CrashkitError(f"{name} holds more than {MAX_LOG_SIZE >> 30} GiB. Give its end, as `tail` does.")


def _notebook(first: str, blocks: Iterator[str], name: str) -> str:
    """What the cells printed. Their code is left out, since it may quote errors that never happened."""
    parts, size = [first], len(first)
    for block in blocks:
        parts.append(block)
        size += len(block)
        if size > MAX_NOTEBOOK_SIZE:
            raise CrashkitError(
                f"the notebook {name} is larger than {MAX_NOTEBOOK_SIZE >> 20} MiB. Save the failing cell's "
                "output as text."
            )
    text = "".join(parts)
    parts.clear()
    try:
        outputs = (each for cell in json.loads(text)["cells"] for each in cell.get("outputs") or ())
        return "\n".join(map(_printed, outputs)) + "\n"
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        # Cut short, or some other JSON. Its strings are still worth reading.
        text = re.sub(r'"source": *\[(?:\s*"(?:[^"\\]|\\.)*+",?)*+', "", text)
        text = re.sub(r'(?m)^\s*"|(?:\\n)?",?$', "", text)
        return text.replace("\\n", "\n").replace("\\u001b", "\x1b").replace('\\"', '"')


def _printed(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        return "\n".join(output.get("traceback") or [f"{output.get('ename')}: {output.get('evalue')}"])
    return "".join(output.get("text") or output.get("data", {}).get("text/plain") or "")
