"""Keeps secrets out of what a checkup says. A failing program may print any variable."""

from __future__ import annotations

import os

from crashkit.probe.privacy import REDACTED, recordable, redact_arguments

_SHORTEST = 6


def without_secrets(text: str) -> str:
    harmless = recordable(os.environ, os.environ)
    secrets = [
        value
        for name, value in os.environ.items()
        if name not in harmless and len(value) >= _SHORTEST and not os.path.exists(value)
    ]
    for value in sorted(secrets, key=len, reverse=True):
        text = text.replace(value, REDACTED)
    return " ".join(redact_arguments(text.split(" ")))
