"""Which of JAX's and XLA's trackers a failure belongs to, and their forms."""

from __future__ import annotations

import re

from crashkit import Bundle, Crash, Kind, Phase, Verdict
from crashkit.abilities.trackers import Field, Part, Tracker

_SYSTEM = "python -c 'import jax; jax.print_environment_info()'"
_KERNEL_LANGUAGES = re.compile(r"[Mm]osaic|[Pp]allas|tpu_custom_call")
"""Their compilers are developed in JAX's repository."""

_JAX_FORM = (
    Field(
        "Description",
        (
            *(Part.SUMMARY, Part.REPRODUCER, Part.ERROR, Part.STACK, Part.PASS),
            *(Part.VERSIONS, Part.WORKAROUNDS, Part.ARCHIVE),
        ),
    ),
    Field("System info (python version, jaxlib version, accelerator, etc.)", (Part.SYSTEM,)),
)
_XLA_FORM = (
    Field("Description", (Part.SUMMARY,)),
    Field("Reproducer", (Part.REPRODUCER,)),
    Field("Error and stack", (Part.ERROR, Part.STACK)),
    Field("Guilty pass", (Part.PASS,)),
    Field("Versions affected", (Part.VERSIONS,)),
    Field("Workarounds", (Part.WORKAROUNDS,)),
    Field("System info", (Part.SYSTEM,)),
    Field("HLO dump and bundle", (Part.ARCHIVE,)),
)


def tracker_for(bundle: Bundle, issue: str | None) -> Tracker:
    crash = bundle.crash
    why = "the bug has an issue there" if issue and "/jax/" in issue else _why_jax(crash)
    if why and not (issue and "/xla/" in issue):
        return Tracker(
            name="jax-ml/jax",
            url="https://github.com/jax-ml/jax/issues/new/choose",
            why=why,
            form=_JAX_FORM,
            system_command=_SYSTEM,
        )
    is_on_tpu = crash.environment.target is not None and crash.environment.target.platform == "tpu"
    lacks_flags = is_on_tpu and not any(bundle.path.glob("dump/*tpu_comp_env.txt"))
    return Tracker(
        name="openxla/xla",
        url="https://github.com/openxla/xla/issues/new",
        why="the failure is inside XLA",
        form=_XLA_FORM,
        system_command=_SYSTEM,
        asks_for=("Add tpu_comp_env.txt from an XLA dump made on the TPU.",) if lacks_flags else (),
    )


def _why_jax(crash: Crash) -> str | None:
    """None if XLA's maintainers can work on it without JAX."""
    place = crash.compiler_location.file if crash.compiler_location else ""
    if _KERNEL_LANGUAGES.search(f"{crash.message[:2000]} {place}"):
        return "Pallas and Mosaic are part of JAX"
    if crash.phase in (Phase.TRACE, Phase.LOWER):
        return "the failure comes before XLA gets a module"
    if crash.program and (
        crash.kind == Kind.UNSUPPORTED or (crash.kind == Kind.MISCOMPILE and not crash.pass_)
    ):
        return "JAX chooses the operations that a program is lowered to"
    if crash.ir_with_role("input") is None:
        return "there is no module to give to XLA, and JAX's maintainers pass on what is XLA's"
    if crash.program and crash.ir_verdict not in (Verdict.SAME, None):
        return "it takes the JAX program to show the failure"
    return None
