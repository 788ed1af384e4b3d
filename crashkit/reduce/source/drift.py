"""Keeps a reduction on the same bug, where a signature would let it stray.

A signature is made to survive pasting and new releases, so it holds little. A mutated program has far more ways
to match it: any endless loop is a timeout, and any wrong number fails the same `assert`.
"""

from __future__ import annotations

from collections.abc import Sequence

from crashkit.abilities.source import SourceHints
from crashkit.crash import Kind
from crashkit.reduce.source.reports import Event, Run

_LEAST_SHARE_OF_STEP = 0.5


class Guard:
    def __init__(self, originals: Sequence[Run], hints: SourceHints | None) -> None:
        """`originals` are runs of the original that failed as the bundle did."""
        self._original, self._hints = originals[0], hints
        self._error = _error_of(self._original)
        self._has_steady_values = len({each.values for each in map(_error_of, originals) if each}) == 1

    @property
    def is_self_check(self) -> bool:
        """Whether the program itself found something wrong, and said so."""
        return self._error is not None and bool(self._error.check)

    def objection(self, run: Run) -> str | None:
        """Why a run with the right signature is not the bug."""
        original = self._original
        wanted, found = original.judgement.failure, run.judgement.failure
        if wanted is None or found is None:
            return None
        if (found.kind, found.phase) != (wanted.kind, wanted.phase) and found.kind != Kind.PROGRAM_ERROR:
            return "it fails in another phase, or of another kind"
        if (found.kind == Kind.PROGRAM_ERROR) != (wanted.kind == Kind.PROGRAM_ERROR):
            return "it fails of another kind"
        is_timed = wanted.kind == Kind.TIMEOUT and original.seconds_in_step
        if is_timed and (run.seconds_in_step or 0) < _LEAST_SHARE_OF_STEP * (original.seconds_in_step or 0):
            return "it spends its time elsewhere"
        if (
            self._hints
            and original.module
            and run.module
            and self._hints.has_drifted(original.module, run.module)
        ):
            return "its module fails for another reason"
        return None if run.events is None or self._error is None else self._about_error(self._error, run)

    def _about_error(self, wanted: Event, run: Run) -> str | None:
        found = _error_of(run)
        if found is None or (found.name, found.check) != (wanted.name, wanted.check):
            return "the error comes from another place"
        if self._has_steady_values and found.values != wanted.values:
            return "the check fails on other values"
        return None


def _error_of(run: Run) -> Event | None:
    """Of several failing tests, the one that was judged."""
    failure, raised = run.judgement.failure, run.all("raised")
    line = failure.python_stack[0].line if failure and failure.python_stack else None
    return next((each for each in raised if each.line == line), raised[-1] if raised else None)
