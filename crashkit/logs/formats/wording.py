"""The kind of a reported error, from the words that compilers use for each."""

from __future__ import annotations

import re

from crashkit.crash import Kind

_WORDING = [
    (kind, re.compile(pattern, re.IGNORECASE))
    for kind, pattern in (
        (
            Kind.OUT_OF_MEMORY,
            r"out.of.(gpu )?memory|bad_alloc|cannot allocate memory|failed to allocate|allocation failed"
            r"|RESOURCE_EXHAUSTED|STATUS_ALLOC_FAILED|shared memory (size limit|requested) exceed"
            r"|out of resource: shared memory",
        ),
        (
            Kind.ENVIRONMENT,
            r"driver version is insufficient|no kernel image is available|library initialization failed"
            r"|CUDA_ERROR_(\w*DRIVER\w*|NO_DEVICE|NO_BINARY_FOR_GPU|UNSUPPORTED_PTX_VERSION|COMPAT_NOT_SUPPORTED)"
            r"|(libdevice|ptxas|nvlink)\S* (was )?not found|(n't|not) find (a suitable version of )?(ptxas|libdevice)"
            r"|compiled with an unsupported toolchain|PJRT (plugin )?(C )?API version|hipErrorNoBinaryForGpu"
            r"|libtpu multi-process lockfile"
            r"|TPU is already in use|requires a newer (version of )?libtpu|Unsupported \.version|ptxas too old"
            r"|Failed to deserialize the Mosaic module|cannot open shared object file|Unable to load cu[A-Z]",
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
