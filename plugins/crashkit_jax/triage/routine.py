"""The routine of an expert: one closely watched run, and then reruns under the switches that it calls for."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec

from crashkit.abilities.triage import Family, Finding, Switch, Triage, is_compilers
from crashkit.abilities.trials import Bench, Observation, Trial
from crashkit.crash import Failure, Kind, Location
from crashkit_jax import accelerators
from crashkit_jax.triage import PROBE, advice, comparison, faults
from crashkit_jax.triage.catalogue import finding, is_same_line
from crashkit_jax.triage.notes import Notes, notes_of
from crashkit_jax.triage.recompilation import storms_in
from crashkit_jax.triage.statements import state_read_in

RERUNS = 5.25
"""The CPU time of all reruns together, in plain runs. The plain one and crashkit's own work come on top."""
_WATCHING, _WATCHED_RUN, _RERUN, _WORTH_STARTING = 1.25, 3.5, 2.0, 1.2
_MIN_WATCHING_SECONDS, _BLIND_WATCHING_SECONDS = 1.5, 30.0

EAGER, CHECKIFY, CPU_ONLY, ONE_DEVICE = "jax_disable_jit", "checkify", "CPU only", "one device"
_CHECKS = {
    "jax_debug_nans": "nan",
    "jax_debug_infs": "infinity",
    "jax_debug_key_reuse": "reused-key",
    "jax_check_tracer_leaks": "leak",
}
"""With the fault that each raises on."""
_ORDER = (EAGER, *_CHECKS, CHECKIFY, CPU_ONLY, ONE_DEVICE)
_NO_TIME = "it would take too long; --thorough tries it"


class Routine:
    def __init__(self, bench: Bench, thorough: bool) -> None:
        self._bench, self._thorough = bench, thorough
        self._findings: list[Finding] = []
        self._switches: dict[str, Switch] = {}
        self._failure: Failure | None = None
        self._unit = self._wall = self._left = math.inf
        """The CPU and wall time of a plain run, and the CPU time that reruns may still take."""

    def run(self, plain: Observation | None) -> Triage:
        watched = None
        if plain is None:
            plain = watched = self._watch(_BLIND_WATCHING_SECONDS)
        self._failure = failure = plain.failure
        self._findings += advice.advise(failure, plain.text or plain.output, self._bench) if failure else ()
        is_crash = is_compilers(failure) and not self._findings
        if is_crash and failure and failure.kind != Kind.TIMEOUT:
            return Triage(findings=(), failure=failure, compiler_crash=True)
        self._unit, self._wall, self._left = plain.cpu, plain.wall, RERUNS * plain.cpu
        is_stillborn = any(each.kind in ("installation", "memory") for each in self._findings)
        if watched is None and not is_stillborn:
            watched = self._watch(
                max(_WATCHING * self._unit, _MIN_WATCHING_SECONDS) * (20 if self._thorough else 1)
            )
        notes = notes_of(watched) if watched else Notes()
        remarks = list(notes.gaps)
        if watched and (notes.cut_short or not _fail_alike(failure, watched.failure)):
            ending = (
                watched.failure.message.partition("\n")[0]
                if watched.failure
                else "it was cut short or passed"
            )
            remarks.append(f"The watched run did not end as the plain one did ({ending}).")
        if failure and notes.refused and not self._findings:  # Some releases say no more than AssertionError.
            told = f"JAX could not start the back end {notes.refused}"
            self._findings.append(finding("missing-backend", failure.user_location, self._bench, told))
        self._findings = faults.merged(self._findings, notes, self._bench)
        self._findings += [storm for _, storm in storms_in(notes.functions, self._bench)]
        if is_crash and all(each.family != Family.RECOMPILATION for each in self._findings):
            return Triage(findings=(), failure=failure, compiler_crash=True)  # One compilation took the time.
        self._findings += self._absent_platform()
        if watched and not watched.notes:
            remarks.append(
                "Nothing was watched: the program does not get as far as JAX, or skips its exit handlers."
            )
        elif self._bench.why_once:
            remarks.append(f"No switch was tried: {self._bench.why_once}.")
        elif not is_stillborn or self._thorough:
            self._try_switches(notes)
        switches = tuple(self._switches[name] for name in _ORDER if name in self._switches)
        return Triage(
            findings=tuple(self._findings), switches=switches, failure=failure, notes=tuple(remarks)
        )

    def _watch(self, budget: float) -> Observation:
        label, job = "Watching keys, NaNs, gradients and compilations", {"functions": True, "budget": budget}
        return self._rerun(label, _WATCHED_RUN * self._unit + budget, job)

    def _rerun(self, label: str, seconds: float, job: Mapping[str, object], *switches: str) -> Observation:
        is_bounded = not self._thorough and seconds < math.inf
        trial = Trial(
            label=label,
            probe=PROBE,
            job={**job, "seconds": seconds if is_bounded else None},
            variables={name.upper(): "1" for name in switches},
            on_cpu=bool(job.get("cpu_only")),
            seconds=10 * self._wall + 60 if is_bounded else None,
        )
        seen = self._bench.run(trial)
        self._left -= seen.cpu
        return seen

    def _affordable(self, names: list[str], job: Mapping[str, object]) -> Observation | None:
        if self._left < _WORTH_STARTING * self._unit and not self._thorough:
            self._mark(names, "not-run", _NO_TIME)
            return None
        seconds = min(self._left, _RERUN * self._unit)
        switches = [name for name in names if name.startswith("jax_")]
        return self._rerun(f"Rerunning with {', '.join(names)}", seconds, job, *switches)

    def _try_switches(self, notes: Notes) -> None:
        """Those most likely to tell come first."""
        is_backends = any(each.family == Family.BACKEND for each in self._findings)
        if notes.late_nan:
            self._checks(["jax_debug_nans"], notes)
        if is_backends:
            self._devices(notes)
        self._eager(notes)
        checks = [name for name in _CHECKS if name not in self._switches]
        for group in [[name] for name in checks] if self._thorough else [checks]:
            self._checks(group, notes)
        if not is_backends:
            self._devices(notes)
        stray = next((each for each in self._findings if each.kind == "out-of-bounds"), None)
        if stray and notes.checkify:
            self._mark([CHECKIFY], "changed", notes.checkify, stray.user_location)
        elif stray and notes.checkify is not None:
            self._mark([CHECKIFY], "same", "it lets that index pass")
        else:
            self._mark(
                [CHECKIFY], "not-run", "it cannot check that call" if stray else "no index was out of bounds"
            )

    def _devices(self, notes: Notes) -> None:
        is_missing = any(each.kind == "missing-backend" for each in self._findings)
        reasons = {
            CPU_ONLY: None
            if is_missing or notes.platform not in ("cpu", None)
            else "the program used only the CPU",
            ONE_DEVICE: None if notes.devices > 1 else "the program had only one",
        }
        for name, reason in reasons.items():
            if reason:
                self._mark([name], "not-run", reason)
            elif seen := self._affordable([name], {"cpu_only" if name == CPU_ONLY else "one_device": True}):
                self._judge([name], seen)

    def _eager(self, watched: Notes) -> None:
        seen = self._affordable([EAGER], {"functions": True})
        if seen is None:
            return
        self._judge([EAGER], seen)
        if differences := list(comparison.differences(watched, notes_of(seen))):
            self._explain(differences, watched)

    def _explain(self, differences: list[comparison.Difference], watched: Notes) -> None:
        """One more compiled run tells rounding from frozen state, and both from a program that never repeats."""
        places = [msgspec.to_builtins(each.function.defined) for each in differences if each.function.defined]
        job = {"functions": True, "budget": _MIN_WATCHING_SECONDS, "explain": places}
        seconds = min(max(self._left, 0) + _WORTH_STARTING * self._unit, _RERUN * self._unit)
        again = notes_of(self._rerun("Looking into the results that differ", seconds, job))
        unsteady = [each.function for each in comparison.differences(watched, again)]
        for difference in (each for each in differences if each.function not in unsteady):
            name, defined = difference.function.name, difference.function.defined
            told = f"{name} returns {difference.one} compiled, and {difference.other} eagerly"
            self._mark([EAGER], "changed", told)
            fragile = next((each for each in again.fragile if each.function == defined), None)
            at = (fragile.at if fragile else state_read_in(defined, self._bench)) or defined
            if not any(is_same_line(at, each.user_location) for each in self._findings):
                kind = "eager-differs" if fragile else "frozen-state"
                self._findings.append(finding(kind, at, self._bench, told, {"defined at": defined}))

    def _checks(self, names: list[str], watched: Notes) -> None:
        """All in one run. A check that stops it is known by its error, and the rest are tried again."""
        while names and (seen := self._affordable(names, {})):
            failure = None if _fail_alike(self._failure, seen.failure) else seen.failure
            fault = failure and advice.fault_of(failure, seen.text, self._bench)
            tripped = [name for name in names if _CHECKS[name] == fault] or names
            if failure and len(tripped) > 1 and failure.kind != Kind.TIMEOUT:  # The error does not say which.
                self._checks(names[:2] if len(names) > 2 else names[:1], watched)
                self._checks(names[2:] if len(names) > 2 else names[1:], watched)
                return
            self._judge(tripped, seen)
            is_unseen = watched.is_blind and (
                fault in ("reused-key", "leak") or (fault == "nan" and watched.late_nan)
            )
            if failure and is_unseen:
                known = {each.family for each in self._findings}
                found = advice.advise(failure, seen.text, self._bench)
                self._findings += [each for each in found if each.family not in known]
            names = [name for name in names if name not in tripped]
        if watched.late_nan and all(each.family != Family.NUMERICAL for each in self._findings):
            told = "this line reads a NaN, made later than triage could watch; --thorough watches for longer"
            self._findings.append(finding("nan", watched.late_nan, self._bench, told))

    def _judge(self, names: list[str], seen: Observation) -> None:
        failure = seen.failure
        if notes_of(seen).cut_short or (failure and failure.kind == Kind.TIMEOUT):
            self._mark(names, "cut-short", "no change as far as it got")
        elif _fail_alike(self._failure, failure):
            self._mark(names, "same", "")
        elif failure is None:
            self._mark(names, "changed", "the program passes")
        else:
            message = re.split(r"\n|\. ", failure.message)[0]
            self._mark(names, "changed", message, failure.user_location)

    def _mark(
        self,
        names: list[str],
        outcome: Literal["changed", "same", "cut-short", "not-run"],
        detail: str,
        at: Location | None = None,
    ) -> None:
        for name in names:
            self._switches[name] = Switch(name=name, outcome=outcome, detail=detail, user_location=at)

    def _absent_platform(self) -> Iterator[Finding]:
        """No run that crashkit starts looks for devices which are not there, so this is told from the variable."""
        asked = self._bench.variables.get("JAX_PLATFORMS", "")
        ways = [each.strip().replace("gpu", "cuda rocm").split() for each in asked.split(",")]
        is_known = all(name in ("cpu", "cuda", "rocm", "tpu") for names in ways for name in names)
        has_gpu_fallback = len(ways) > 1 and "tpu" not in asked
        if (
            is_known
            and not has_gpu_fallback
            and not all(any(map(accelerators.is_present, each)) for each in ways if each)
        ):
            told = f"JAX_PLATFORMS is {asked}, and this machine has no such device; triage ran without it"
            yield finding("missing-backend", None, self._bench, told)


def _fail_alike(one: Failure | None, other: Failure | None) -> bool:
    return (one and (one.kind, one.signature)) == (other and (other.kind, other.signature))
