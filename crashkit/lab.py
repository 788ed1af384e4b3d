"""What a plugin implements for `blame` and `reduce`, and the lab in which the core runs its experiments."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from crashkit.bundle import Bundle
from crashkit.crash import Failure, Verdict
from crashkit.frontend import ModuleReplay, NoReplay, ReplayRequest


@dataclass(frozen=True)
class Experiment:
    """A way to give a module to the compiler."""

    plan: Callable[[ReplayRequest], ModuleReplay | NoReplay]
    preload: tuple[str, ...] = ()
    """Modules that a warm worker imports before it forks, if the plan runs a Python script."""
    is_past: Callable[[str], bool] | None = None
    """Whether the output so far shows the run to be past the failure. It is then stopped, and passes."""
    last_words: str | None = None
    """A pattern for a line after which the process only dies, slowly. If it tells the failure, the run ends there."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What came of an experiment, as the oracle sees it."""

    verdict: Verdict
    failure: Failure | None
    reason: str | None
    folder: Path
    """The `scratch` of the request, with what the run left there."""
    log: Path
    seconds: float
    is_rejected: bool = False
    """Whether the compiler refused the module as invalid, which may be the very failure of the bundle."""

    @property
    def is_same(self) -> bool:
        return self.verdict == Verdict.SAME

    def output(self) -> str:
        return self.log.read_text(errors="replace") if self.log.exists() else ""


class Lab(Protocol):
    @property
    def bundle(self) -> Bundle: ...

    @property
    def interpreter(self) -> Path: ...

    def run(self, experiment: Experiment, module: Path) -> Trial: ...

    def write(self, name: str, text: str) -> Path:
        """A scratch file that lasts as long as the lab."""

    def progress(self, step: str) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Culprit:
    """Where a module fails. It holds only what a run showed."""

    pass_: str | None = None
    crashing_pass: str | None = None
    """The pass that died, if that is not the guilty one."""
    where: str
    """Completes "it fails ..."."""
    evidence: tuple[str, ...] = ()
    """What was run to confirm it, a sentence for each."""
    before: Path | None = None
    """The IR just before the guilty pass."""
    command: str | None = None
    """The compiler's options with which `before` was seen to fail."""
    pipeline: tuple[str, ...] | None = None
    """The fewest passes that were seen to fail on the module."""
    cured_by: tuple[str, ...] = ()
    """Passes without any one of which the module compiles."""
    passes: tuple[str, ...] = ()
    """The pipeline in order, as far as it is known, for the report to draw."""
    position: int | None = None
    """The guilty pass's index in `passes`, where it is known which of its runs is at fault."""


@runtime_checkable
class Blamer(Protocol):
    def blame(self, lab: Lab, module: Path, *, shorten: bool) -> Culprit | None:
        """None if the module does not fail as the bundle does. `shorten` asks for `Culprit.pipeline`."""


@dataclass(frozen=True, kw_only=True)
class Standalone:
    """A script that needs the framework alone, and the files beside it."""

    script: str
    files: Mapping[str, bytes]
    """By name, the script's own among them."""
    experiment: Experiment
    """Runs the script. It is given the script's path in place of a module."""


@runtime_checkable
class ScriptWriter(Protocol):
    def standalone(self, lab: Lab, module_name: str) -> Standalone: ...


@runtime_checkable
class MlirCompiler(Protocol):
    """A frontend whose modules the core can reduce, whatever their dialects."""

    def whole_test(self, lab: Lab) -> Experiment:
        """The real pipeline."""

    def quick_test(self, lab: Lab, module: Path) -> Experiment:
        """The cheapest experiment that fails the same way only where the real pipeline does."""

    def generic_form(self, lab: Lab, module: Path) -> str:
        """The module in MLIR's generic syntax."""

    def printed_forms(self, lab: Lab, module: Path) -> Iterator[Path]:
        """A module in the generic syntax as people would rather read it, the best form first."""

    def has_fixed_interface(self, bundle: Bundle) -> bool:
        """Whether a replay calls the module with recorded arguments, so that public functions keep their types."""


@runtime_checkable
class LlvmCompiler(Protocol):
    """A frontend whose modules are LLVM IR."""

    def llvm_reduce(self, lab: Lab) -> Path | None:
        """The `llvm-reduce` of the compiler's own LLVM version. None if that version never had one."""


def shortest_failing_prefix(count: int, fails: Callable[[int], bool]) -> int:
    """The least length in 0..count that fails, given that `count` does. The one before it was seen not to."""
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if fails(middle) else (middle + 1, high)
    return low


def fewest(count: int, fails: Callable[[list[int]], bool]) -> list[int]:
    """Indices in `range(count)` that still fail together, and not without any one of them."""
    kept, size = list(range(count)), count
    while kept:
        before, start = len(kept), 0
        while start < len(kept):
            rest = kept[:start] + kept[start + size :]
            kept, start = (rest, start) if fails(rest) else (kept, start + size)
        if size == 1 and len(kept) == before:
            break
        size = max(1, min(size, len(kept)) // 2)
    return kept
