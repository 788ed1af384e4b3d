"""Triage from start to end: a plain run, and then either the compiler's crash or the frontend's routine."""

from __future__ import annotations

import msgspec

from crashkit.abilities.triage import Triage, is_compilers
from crashkit.abilities.trials import Trial
from crashkit.bundle import Bundle
from crashkit.capturing.capture import capture
from crashkit.crash import Failure
from crashkit.diagnostics.advice import advice_for
from crashkit.diagnostics.bench import ProgramBench


def without_running(bundle: Bundle) -> Triage | None:
    """The answer, for a bundle whose program cannot or need not be run."""
    crash, findings = bundle.crash, advice_for(bundle)
    failure = Failure(**{name: getattr(crash, name) for name in Failure.__struct_fields__})
    if is_compilers(failure) and not findings:
        return Triage(findings=(), failure=failure, compiler_crash=True, bundle=str(bundle.path))
    if crash.rerunnable_program is None:
        return Triage(
            findings=findings, failure=failure, notes=("The bundle has no program, so nothing was run.",)
        )
    return None


def triage(bench: ProgramBench, *, thorough: bool) -> Triage:
    plain = bench.run(Trial(label="Running the program as it stands"))
    result = bench.triager.triage(bench, None if bench.steps_out(plain.failure) else plain, thorough=thorough)
    changes: dict[str, object] = {"runs": bench.runs}
    if (
        not result.findings and bench.request is None
    ):  # It may have failed of something that only its machine has.
        changes["findings"] = advice_for(bench.bundle)
    if result.compiler_crash and bench.request is not None:
        bench.progress("The compiler failed. Capturing that")
        captured = capture(
            bench.request,
            output=None,
            attached=False,
            check=True,
            progress=bench.progress,
            variables=bench.safeguards(),
        )
        changes |= {"runs": bench.runs + 1, "bundle": captured.bundle and str(captured.bundle.path)}
    return msgspec.structs.replace(result, **changes)
