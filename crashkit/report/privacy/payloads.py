"""Reaches the text inside binary files, protobufs, and base64 or hexadecimal payloads."""

from __future__ import annotations

import base64
import binascii
import functools
import re
from collections.abc import Callable, Iterator

Change = Callable[[bytes, bool], bytes]
"""Takes text, and whether it lies in binary data, where the result must be as long."""

_SNIFFED = 1 << 16
_MAX_DEPTH = 24
_COMPRESSED = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")
_CONTROL = re.compile(rb"[\x00-\x06\x0e-\x1a\x1c-\x1f]")
_PLAIN = re.compile(rb"[^\x00-\x1f]*")
_STRING = re.compile(rb"[ -~]{7}[ -~\x80-\xff]*")
_HEX = re.compile(rb'(?<="0x)((?:[0-9A-Fa-f]{2}){8,}+)(?="(> ?: ?tensor<[\dx]*u?i8>)?)')
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{48,}+={0,2}")
_MIXED = re.compile(rb"(?=.*?[A-Z].*?[A-Z].*?[A-Z])(?=.*?[a-z])")


def is_binary(data: bytes) -> bool:
    return _CONTROL.search(data, 0, _SNIFFED) is not None


def is_compressed(data: bytes) -> bool:
    return data.startswith(_COMPRESSED)


def rewrite(data: bytes, change: Change, *, binary: bool) -> bytes:
    return _in_binary(data, change) if binary else _in_text(data, change, exact=False)


def _in_text(text: bytes, change: Change, *, exact: bool) -> bytes:
    @functools.cache
    def recoded(run: bytes) -> bytes:
        return _in_base64(run, change) if _MIXED.match(run[:256]) else run

    def plain(piece: bytes) -> bytes:
        return _BASE64.sub(lambda found: recoded(found[0]), change(piece, exact))

    pieces, done = [], 0
    for found in _HEX.finditer(text) if b'"0x' in text else ():
        digits = found[1]
        if found[2]:  # Only a tensor of bytes can be a string.
            before = binascii.unhexlify(digits)
            after = _in_binary(before, change)
            digits = digits if after == before else binascii.hexlify(after).upper()
        pieces += [plain(text[done : found.start()]), digits]
        done = found.end()
    return b"".join([*pieces, plain(text[done:])])


def _in_base64(run: bytes, change: Change) -> bytes:
    """The run may begin with the end of an escape, such as the 22 of `\\22`, so each alignment is tried."""
    for start in range(4):
        end = start + (len(run) - start) // 4 * 4
        try:
            before = base64.b64decode(run[start:end], validate=True)
        except binascii.Error:
            continue
        if (after := _in_binary(before, change)) != before:
            return run[:start] + base64.b64encode(after) + run[end:]
    return run


def _in_binary(data: bytes, change: Change) -> bytes:
    spans = list(_strings(data, 0, len(data), 0))
    if not spans:
        return data
    joined = b"\n".join(data[start:end] for start, end in spans)
    changed = _in_text(joined, change, exact=True)
    if changed == joined:
        return data
    result, at = bytearray(data), 0
    for start, end in spans:
        result[start:end] = changed[at : at + end - start]
        at += end - start + 1
    return bytes(result)


def _strings(data: bytes, start: int, end: int, depth: int) -> Iterator[tuple[int, int]]:
    """A protobuf's strings end by their length, and the next field's tag may well be a letter."""
    if _PLAIN.fullmatch(data, start, end):
        yield start, end
    elif depth < _MAX_DEPTH and (fields := _fields(data, start, end)) is not None:
        for field in fields:
            yield from _strings(data, *field, depth + 1)
    else:
        yield from (found.span() for found in _STRING.finditer(data, start, end))


def _fields(data: bytes, at: int, end: int) -> list[tuple[int, int]] | None:
    """The length-delimited fields that could hold a name. None if the bytes are not a protobuf message."""
    fields = []
    while at < end:
        tag, at = _varint(data, at, end)
        if tag < 8 or tag & 7 not in (0, 1, 2, 5):
            return None
        if tag & 7 in (1, 5):
            at += 8 if tag & 7 == 1 else 4
            continue
        value, at = _varint(data, at, end)
        if tag & 7 == 2:
            fields += [(at, at + value)] if value >= 5 else []
            at += value
    return fields if at == end else None


def _varint(data: bytes, at: int, end: int) -> tuple[int, int]:
    value = 0
    for index in range(at, min(at + 10, end)):
        value |= (data[index] & 0x7F) << 7 * (index - at)
        if data[index] < 0x80:
            return value, index + 1
    return 0, end + 1
