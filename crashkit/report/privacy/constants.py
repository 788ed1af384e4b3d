"""Takes large constants, such as a model's weights, out of IR and logs. IR stays valid."""

from __future__ import annotations

import re

MAX_ELEMENTS = 32

_DENSE = re.compile(
    rb'dense<(?:"0x[0-9A-Fa-f]{66,}+"|\[[^<>"]{64,}+)>(?=\s*:\s*(?:tensor|vector|memref)<(?:[\d?]+x)*([\w!.<]+))'
)
_RESOURCE = re.compile(rb'(: "0x[0-9A-Fa-f]{8})([0-9A-Fa-f]{258,}+)"')
_HLO = re.compile(rb"constant\(\{(?:[^=%a-z}]++|\}(?!\))|i\d+=|(?!constant)[a-z]++(?!=))++\}\)")
_LLVM = re.compile(rb"^(@[^\n=]+= [a-z_ ()\d]*(?:constant|global) )([\[<{][^\n]{96,})$", re.MULTILINE)
_LLVM_DATA = re.compile(rb'[\]>}] (?=[\[<{]|c")')
_LLVM_TAIL = re.compile(rb"(?:, (?:align \d+|section \"[^\"]*\"|comdat[^,]*|![\w.]+ !\d+))*(?: #\d+)?\r?$")
_PTX = re.compile(rb"(\[\d+\]) = \{[^{}]{64,}\};")
_NUMBER = rb"(?:-?\d+\.\d*(?:[eEf][+-]?\d+)?|-?\d+(?:e[+-]?\d+)?)"
_NUMBERS = re.compile(rb"(?<=[\[{(])\s*%b(?:[\s,\[\]{}()]++%b){%d,}+" % (_NUMBER, _NUMBER, MAX_ELEMENTS))
_HEX = re.compile(rb"0x[0-9A-Fa-f]{256,}+")


def without_constants_in_ir(text: bytes) -> bytes:
    """Each large constant becomes one that repeats a single value, or has none."""
    text = _DENSE.sub(_splat, text) if b"dense<" in text else text
    if b"dialect_resources" in text:  # A blob keeps its alignment and its length.
        text = _RESOURCE.sub(lambda found: found[1] + b"0" * len(found[2]) + b'"', text)
    if b"constant({" in text:
        text = _HLO.sub(lambda found: b"constant({...})" if _is_large(found[0]) else found[0], text)
    if b"] = {" in text:
        text = _PTX.sub(lambda found: found[1] + b";" if _is_large(found[0]) else found[0], text)
    return _LLVM.sub(_zeroed, text) if b"\n@" in text or text.startswith(b"@") else text


def without_constants_in_prose(text: bytes) -> bytes:
    """For logs and messages, which quote IR in pieces and print arrays. Signatures leave numbers out anyway."""
    return _NUMBERS.sub(b"...", _HEX.sub(b"0x0...", text))


def has_long_list(text: bytes) -> bool:
    return _NUMBERS.search(text) is not None


def _is_large(literal: bytes) -> bool:
    return literal.count(b",") >= MAX_ELEMENTS


def _splat(found: re.Match[bytes]) -> bytes:
    """Not 0 or 1 for floats, which a simplifier would fold away together with what uses them."""
    if not found[0].startswith(b'dense<"') and not _is_large(found[0]):
        return found[0]
    element = found[1]
    value = (
        b"false" if element == b"i1" else b"5.000000e-01" if re.search(rb"(?:^|<)[bt]?f\d", element) else b"0"
    )
    return b"dense<(%b,%b)>" % (value, value) if element.startswith(b"complex") else b"dense<%b>" % value


def _zeroed(found: re.Match[bytes]) -> bytes:
    """A table of pointers is structure, and a readable string is a message: both stay."""
    rest = found[2]
    start = _LLVM_DATA.search(rest)
    tail = _LLVM_TAIL.search(rest, max(0, len(rest) - 200))
    if start is None or tail is None:
        return found[0]
    data = rest[start.end() : tail.start()]
    if data.startswith(b'c"'):
        is_weights = data.count(b"\\") > max(MAX_ELEMENTS, len(data) // 8)
    else:
        is_weights = _is_large(data) and b"@" not in data
    return found[1] + rest[: start.end()] + b"zeroinitializer" + tail[0] if is_weights else found[0]
