"""Amounts of memory, as people write them."""

import re

from crashkit.errors import CrashkitError

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?", re.IGNORECASE)


def parse_size(text: str) -> int:
    found = _SIZE.fullmatch(text.strip())
    count = int(float(found[1]) * 1024 ** " kmgt".index((found[2] or " ").lower())) if found else 0
    if count < 1 << 20:
        raise CrashkitError(f"{text!r} is not a size of at least 1M. Write it as 512M or 4G.")
    return count
