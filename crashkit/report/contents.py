"""Reads one file of a bundle in the form in which it may be sent, and masks it."""

from __future__ import annotations

import collections
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from crashkit.logs import decoding
from crashkit.report.privacy.masking import each_string

MAX_FILE_SIZE = 1 << 30
LOG_HEAD = 1 << 20
LOG_TAIL = 7 << 20

_BLANK = 1 << 12
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")


def log_text(path: Path) -> tuple[bytes, bool]:
    """As UTF-8, and whether its middle was cut. A compressed log is unpacked, and a notebook gives its output."""
    if path.stat().st_size < _BLANK and not path.read_bytes().strip():
        return b"", False
    return _ends(block.encode(errors="replace") for block in decoding.text_of(path, path.name))


def _ends(blocks: Iterable[bytes]) -> tuple[bytes, bool]:
    head, size, dropped = b"", 0, 0
    tail: collections.deque[bytes] = collections.deque()
    for block in blocks:
        if len(head) < LOG_HEAD:
            head += block
            continue
        tail.append(block)
        size += len(block)
        while size - len(tail[0]) >= LOG_TAIL:
            dropped += len(tail[0])
            size -= len(tail.popleft())
    if not dropped:
        return b"".join([head, *tail]), False
    # Whole lines, so that no half of a secret is left that its pattern would miss.
    gap = b"\n[crashkit: about %d MiB left out]\n" % (dropped >> 20)
    return head.rpartition(b"\n")[0] + gap + b"".join(tail).partition(b"\n")[2], True


def in_json(content: bytes, change: Callable[[str], str]) -> bytes | None:
    """With every string changed, which escapes would hide from a pattern. None if it is not JSON."""
    try:
        value = json.loads(content)
        changed = each_string(value, change)
    except (ValueError, RecursionError):
        return None
    return content if changed == value else json.dumps(changed, indent=2).encode() + b"\n"


def without_context(diff: str) -> str:
    """A unified diff with only the lines that it changes."""
    lines: list[str] = []
    run: list[str] = []
    old = new = 0
    in_hunk = False

    def flush() -> None:
        removed, added = (sum(line.startswith(sign) for line in run) for sign in "-+")
        if run:  # An empty range names the line before it.
            starts = old - (removed or 1), new - (added or 1)
            lines.extend([f"@@ -{starts[0]},{removed} +{starts[1]},{added} @@", *run])
        run.clear()

    given = diff.removesuffix("\n").split("\n")
    for line, following in zip(given, [*given[1:], ""], strict=True):
        if found := _HUNK.match(line):
            flush()
            old, new, in_hunk = max(1, int(found[1])), max(1, int(found[2])), True
        elif not in_hunk or (line.startswith("--- ") and following.startswith("+++ ")):
            flush()
            lines.append(line)
            in_hunk = False
        elif line.startswith(("-", "+")):
            run.append(line)
            old, new = old + line.startswith("-"), new + line.startswith("+")
        elif line.startswith("\\"):
            run.extend([line] if run else [])
        else:
            flush()
            old, new = old + 1, new + 1
    flush()
    return "\n".join(lines) + "\n"
