"""Reduces LLVM IR with `llvm-reduce`. It proposes the candidates, and crashkit's oracle judges them."""

from __future__ import annotations

import contextlib
import os
import re
import select
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from crashkit.analysis.oracle import Judgement
from crashkit.crash import Limits, Location, Verdict
from crashkit.errors import CrashkitError
from crashkit.lab import LlvmCompiler
from crashkit.reduce import old_llvm
from crashkit.reduce.engine import OutOfTimeError, Problem, run_passes
from crashkit.reduce.session import Session
from crashkit.reduce.steadiness import NotReproducedError
from crashkit.run.plan import RunPlan
from crashkit.run.supervisor import run_detached

_ASK = Path(__file__).parent.parent / "probe" / "startup" / "ask.py"
_OPERATION = re.compile(r"^(?:define |declare |@| +[%a-z])", re.MULTILINE)
_NAMES_ITS_FILE = re.compile(r"^; ModuleID = .*\n|^source_filename = .*\n", re.MULTILINE)


@dataclass(frozen=True)
class LlvmModule:
    text: str

    @cached_property
    def size(self) -> tuple[int, ...]:
        """Instructions, functions and globals."""
        return len(_OPERATION.findall(self.text)), len(self.text)


class _Stopper(threading.Event):
    """A `Watcher` that ends the run once it is set."""

    def tick(self) -> None:
        if self.is_set():
            raise OutOfTimeError

    def before_kill(self) -> None:
        """There is no evidence to save."""


class LlvmSearch:
    """One candidate at a time: what `llvm-reduce` arrives at with several depends on their number."""

    def __init__(self, session: Session, compiler: LlvmCompiler, module: Path) -> None:
        self._session = session
        self._tool = compiler.llvm_reduce(session.bench)
        self.best = LlvmModule(module.read_text(errors="surrogateescape"))
        self._known = {self.best.text: True}
        session.history.append((0, self.best.size[0]))

    def run(self) -> None:
        session = self._session
        targets = "".join(re.findall(r"^target .*\n", self.best.text, re.MULTILINE))
        if session.test(targets).verdict == Verdict.SAME:
            raise NotReproducedError("an empty module fails the same way, so the module is not the cause")
        if earlier := session.folder.read(session.name):
            session.is_resumed = self._fails(earlier)
        session.keep(self.best)
        if self._tool is None:
            self._edit_text()
        else:
            self._ask(self._tool)

    def _edit_text(self) -> None:
        session = self._session
        named = LlvmModule(old_llvm.with_named_values(_NAMES_ITS_FILE.sub("", self.best.text)))
        start = named if session.test(named.text).verdict == Verdict.SAME else self.best

        def on_test(candidate: LlvmModule, judgement: Judgement) -> None:
            if judgement.verdict == Verdict.SAME and candidate.size < self.best.size:
                self.best = candidate
                session.keep(candidate)
            session.record(candidate, judgement)

        with ThreadPoolExecutor(1) as executor:
            problem = Problem(
                best=start, test=session.test, executor=executor, on_test=on_test, deadline=session.deadline
            )
            run_passes(problem, [old_llvm.PASSES])

    def _ask(self, tool: Path) -> None:
        session = self._session
        start = session.bench.write("start.ll", self.best.text)
        questions, answers = start.parent / "questions", start.parent / "answers"
        os.mkfifo(questions)
        os.mkfifo(answers)
        arguments = [f"--test-arg={each}" for each in ("-IS", _ASK, questions, answers)]
        plan = RunPlan(
            command=(str(tool), f"--test={sys.executable}", *arguments, str(start)),
            cwd=start.parent,
            variables={"TMPDIR": str(start.parent)},
            limits=Limits(memory=session.bench.oracle.limits.memory),
        )
        stopper = _Stopper()
        with contextlib.ExitStack() as stack:
            asked, told = (stack.enter_context(open(each, "r+b", 0)) for each in (questions, answers))
            running = stack.enter_context(ThreadPoolExecutor(1)).submit(
                run_detached, plan, start.parent, stopper
            )
            stack.callback(stopper.set)
            while not running.done():
                if session.deadline is not None and time.monotonic() > session.deadline:
                    raise OutOfTimeError
                if select.select([asked], [], [], 0.05)[0]:
                    candidate = start.parent / os.fsdecode(asked.readline().rstrip(b"\n"))
                    told.write(b"y" if self._fails(candidate.read_text(errors="surrogateescape")) else b"n")
        outcome = running.result()
        if outcome.status and len(session.history) == 1 and not session.is_resumed:
            said = outcome.logs[0].read_text(errors="replace").strip().partition("\n")[0]
            raise CrashkitError(
                f"llvm-reduce cannot work on the module: {said.replace(str(start), 'module')}"
            )

    def forms(self) -> Iterator[Path]:
        yield self._session.bench.write(self._session.name, self.best.text)

    def user_locations(self) -> tuple[Location, ...]:
        return ()

    def _fails(self, text: str) -> bool:
        candidate = LlvmModule(_NAMES_ITS_FILE.sub("", text))
        if candidate.text not in self._known:
            judgement = self._session.test(candidate.text)
            self._known[candidate.text] = judgement.verdict == Verdict.SAME
            if judgement.verdict == Verdict.SAME and candidate.size < self.best.size:
                self.best = candidate
                self._session.keep(candidate)
            self._session.record(candidate, judgement)
        return self._known[candidate.text]
