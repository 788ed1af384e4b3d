"""Catalyst's tracker and its form."""

from __future__ import annotations

import re

from crashkit import Bundle
from crashkit.abilities.trackers import Field, Part, Tracker

_BUILT_IN = re.compile(r"llvm|mlir/(lib|include)/(?!Catalyst|Gradient|Quantum)|[Ee]nzyme")

_FORM = (
    Field("Issue description", (Part.SUMMARY,)),
    Field("Expected behavior", (Part.EXPECTED,)),
    Field("Actual behavior", (Part.ERROR,)),
    Field("Reproduces how often", (Part.FREQUENCY,)),
    Field("System information", (Part.SYSTEM,)),
    Field("Source code and tracebacks", (Part.REPRODUCER, Part.STACK)),
    Field("Additional information", (Part.PASS, Part.VERSIONS, Part.WORKAROUNDS, Part.ARCHIVE)),
)


def tracker_for(bundle: Bundle, issue: str | None) -> Tracker:
    """Always Catalyst's own, although its crashes print a plea to report them to LLVM."""
    location = bundle.crash.compiler_location
    is_elsewhere = location is not None and _BUILT_IN.search(location.file)
    return Tracker(
        name="PennyLaneAI/catalyst",
        url="https://github.com/PennyLaneAI/catalyst/issues/new",
        why="Catalyst builds its own LLVM and Enzyme, and makes the IR that they fail on"
        if is_elsewhere
        else "the compiler is Catalyst's own, whatever its output says about reporting to LLVM",
        form=_FORM,
        title_prefix="[BUG] ",
        system_command="python -c 'import pennylane; pennylane.about()'",
    )
