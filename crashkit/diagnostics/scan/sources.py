"""Reads and parses a Python file, or the code cells of a notebook."""

from __future__ import annotations

import ast
import os
import re
import stat
import sys
import warnings
from dataclasses import dataclass
from importlib.util import decode_source

import msgspec

MAX_SOURCE_SIZE = 2 << 20
MAX_NOTEBOOK_SIZE = 32 << 20
"""Most of a notebook is output."""

_MAGIC = re.compile(r"^([ \t]*)(?:[%!?]|[\w.]+\?+$|[\w, ]+=[ \t]*[%!]).*", re.MULTILINE)
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun)")


class UnreadableError(Exception):
    """Its text is the reason, and completes "skipped FILE: ..."."""


@dataclass(frozen=True)
class Source:
    text: str
    module: ast.Module
    cells: tuple[tuple[int, int], ...] = ()
    """For each code cell of a notebook: its first line in `text`, and its number among all the cells."""
    left_out: tuple[str, ...] = ()
    """Why some cells are missing."""

    def locate(self, line: int) -> tuple[int | None, int]:
        """The cell, and the line within it."""
        start, number = next((each for each in reversed(self.cells) if each[0] <= line), (1, None))
        return number, line - start + 1


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Kernel(msgspec.Struct):
    language: str = "python"


class _Metadata(msgspec.Struct):
    kernelspec: _Kernel = msgspec.field(default_factory=_Kernel)


class _Notebook(msgspec.Struct):
    cells: list[_Cell]
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


def read(path: str) -> Source:
    if path.endswith(".ipynb"):
        return _notebook(_content(path, MAX_NOTEBOOK_SIZE))
    try:
        text = decode_source(_content(path, MAX_SOURCE_SIZE))
    except (SyntaxError, ValueError, LookupError) as error:
        raise UnreadableError("it is not UTF-8, nor in an encoding that it declares") from error
    return Source(text, _parse(text))


def _content(path: str, limit: int) -> bytes:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise UnreadableError("it is not a regular file")
        with open(path, "rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from error
    if len(content) > limit:
        raise UnreadableError(f"it is larger than {limit >> 20} MiB")
    return content


def _parse(text: str) -> ast.Module:
    if "\0" in text:
        raise UnreadableError("it has null bytes")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError as error:
        python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
        raise UnreadableError(f"line {error.lineno} is not {python}: {error.msg}") from error
    except (RecursionError, MemoryError) as error:
        raise UnreadableError("it is nested too deeply") from error
    except ValueError as error:
        raise UnreadableError(str(error)) from error


def _notebook(content: bytes) -> Source:
    """The cells as one module, in the order in which they stand."""
    try:
        notebook = msgspec.json.decode(content.decode("utf-8-sig"), type=_Notebook)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"it is not a notebook: {error}") from error
    is_python = notebook.metadata.kernelspec.language.lower().startswith("python")
    texts, body, cells, left_out = [], [], [], []
    line, size = 1, 0
    for number, cell in enumerate(notebook.cells if is_python else [], 1):
        text = re.sub(r"\r\n?", "\n", "".join(cell.source))
        if cell.cell_type != "code" or _OTHER_LANGUAGE.match(text):
            continue
        if (size := size + len(text)) > MAX_SOURCE_SIZE:
            raise UnreadableError(f"its code is larger than {MAX_SOURCE_SIZE >> 20} MiB")
        try:
            text, module = _parse_cell(text)
        except UnreadableError as error:
            left_out.append(f"in cell {number}, {error}")
            continue
        body += ast.increment_lineno(module, line - 1).body
        texts.append(text)
        cells.append((line, number))
        line += text.count("\n") + 1
    return Source("\n".join(texts), ast.Module(body, []), tuple(cells), tuple(left_out))


def _parse_cell(text: str) -> tuple[str, ast.Module]:
    """A line that starts with `%` may be IPython's, or the rest of a Python expression."""
    try:
        return text, _parse(text)
    except UnreadableError:
        plain = _MAGIC.sub(r"\1pass", text)
        return plain, _parse(plain)
