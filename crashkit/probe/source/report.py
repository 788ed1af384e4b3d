"""Lines of JSON for the host, each written at once, since the process may abort at any time."""

from __future__ import annotations

import json
import os


def append(path: str, record: object) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, json.dumps(record).encode() + b"\n")
    finally:
        os.close(descriptor)
