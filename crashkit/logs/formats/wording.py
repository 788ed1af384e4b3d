"""The kind of a reported error, from the words that compilers use for each."""

from __future__ import annotations

import re

from crashkit.crash import Kind

_WORDING = [
    (kind, re.compile(pattern, re.IGNORECASE))
    for kind, pattern in (
        (
            Kind.OUT_OF_MEMORY,
            r"out of memory|bad_alloc|cannot allocate memory|failed to allocate|allocation failed",
        ),
        (Kind.VERIFIER, r"verifier|verification failed|failed to verify|broken (module|function) found"),
        (
            Kind.UNSUPPORTED,
            r"\bunsupported|not (yet |currently )?(supported|implemented)|\bunimplemented|only supported"
            r"|does(n't| not) support|unhandled operation|op was not bufferized",
        ),
    )
]


def kind_by_wording(message: str, otherwise: Kind) -> Kind:
    headline = message[:1000].partition("\n")[0]
    return next((kind for kind, pattern in _WORDING if pattern.search(headline)), otherwise)
