"""The host's side of the probes during a run: it switches them on and looks after their journals."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
import os
import re
import shutil
import signal
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from crashkit import plugins
from crashkit.probe.fatal import DUMP_SIGNAL, FATAL_SIGNALS, MARK
from crashkit.run.plan import RunPlan
from crashkit.run.supervisor import environment_of

STARTUP = Path(__file__).parent.parent / "probe" / "startup"

PORTABLE_VARIABLES = (
    *("OMP_NUM_THREADS", "OMP_PROC_BIND", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    *("PYTHONHASHSEED", "PYTHONOPTIMIZE"),
)
"""They mean the same on any machine and load no code, so a rerun of the program gets them too."""
VARIABLES = (
    *(
        "CUDA_VISIBLE_DEVICES",
        "CUDA_HOME",
        "CUDA_MODULE_LOADING",
        "LD_LIBRARY_PATH",
        "LD_PRELOAD",
        "OMP_PLACES",
    ),
    *PORTABLE_VARIABLES,
)
"""Recorded for every program, besides those that frontends name."""

_STUCK_SECONDS = 5.0
_DUMP_SECONDS = 1.5
_PRINT_SECONDS = 5.0
_UNEVENTFUL_JOURNALS = 16
_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")


class ProbeSession:
    """A `Watcher` for a run under the probes."""

    def __init__(self, folder: Path, extra: Sequence[tuple[str, str, Path]] = ()) -> None:
        """`extra` probes serve this run alone: a name, the module whose import loads it, and its package.

        They attach first, so what they intercept runs inside the activities of the frontends' probes.
        """
        self.folder = folder.absolute()
        self._dying_since: dict[int, float] = {}
        self._eventful: set[Path] = set()
        frontends = plugins.frontends()
        settings = {
            "variables": [*VARIABLES, *(name for each in frontends for name in each.variables)],
            "probes": [
                {"frontend": name, "module": module, "path": path and str(path)}
                for name, module, path in (
                    *extra,
                    *((each.name, each.module, each.probe) for each in frontends),
                )
                if module
            ],
        }
        self.folder.mkdir()
        (self.folder / "settings.json").write_text(json.dumps(settings))

    def instrument(self, plan: RunPlan) -> RunPlan:
        inherited = environment_of(plan.variables).get("PYTHONPATH")
        search_path = os.pathsep.join(filter(None, (str(STARTUP), inherited)))
        variables = {**plan.variables, "PYTHONPATH": search_path, "CRASHKIT_JOURNAL": str(self.folder)}
        command = plan.command if plan.language else _reach_python(plan.command)
        plan = dataclasses.replace(plan, command=command, variables=variables)
        for language in plugins.languages():
            plan = language.instrument(plan, self.folder)
        return plan

    def tick(self) -> None:
        ended = []
        for folder, process in self._processes():
            if process is None:
                ended.append(folder)
            elif (number := _stuck_in_handler(process.pid)) is not None:
                since = self._dying_since.setdefault(process.pid, time.monotonic())
                if time.monotonic() - since > _STUCK_SECONDS:
                    with contextlib.suppress(psutil.Error):
                        process.send_signal(number)
        self._forget([folder for folder in ended if folder not in self._eventful][:-_UNEVENTFUL_JOURNALS])

    def before_kill(self) -> None:
        """Ask each probed process where it is."""
        waiting = []
        for folder, process in self._processes():
            if process is not None and _catches(process.pid, DUMP_SIGNAL):
                with contextlib.suppress(psutil.Error, OSError):
                    (folder / "settled").unlink(missing_ok=True)
                    process.send_signal(DUMP_SIGNAL)
                    waiting.append(folder / "settled")
        deadline = time.monotonic() + _DUMP_SECONDS
        while not all(map(Path.exists, waiting)) and time.monotonic() < deadline:
            time.sleep(0.02)
        self._ask_other_languages()

    def _ask_other_languages(self) -> None:
        """Their interpreters answer in the log, and end when they have."""
        asked = []
        for language in plugins.languages():
            for process in filter(
                None, (_process(pid, self.folder) for pid in language.processes(self.folder))
            ):
                with contextlib.suppress(psutil.Error):
                    process.send_signal(language.stack_signal)
                    asked.append(process.pid)
        deadline = time.monotonic() + _PRINT_SECONDS
        while any(_process(pid, self.folder) for pid in asked) and time.monotonic() < deadline:
            time.sleep(0.02)

    def _processes(self) -> list[tuple[Path, psutil.Process | None]]:
        """Each journal, the oldest first, with its process if that still runs."""
        names = (re.fullmatch(r"(\d+)-(\d+)", path.name) for path in self.folder.glob("*"))
        journals = sorted((int(name[2]), int(name[1]), name[0]) for name in names if name)
        return [(self.folder / name, _process(pid, self.folder)) for _, pid, name in journals]

    def _forget(self, ended: list[Path]) -> None:
        """Drop the journals of processes that ended without incident, of which a long run has thousands."""
        from crashkit.evidence.journal import read_journal

        for folder in ended:
            journal = read_journal(folder)
            if journal is not None and (
                any(event.event != "raised" for event, _ in journal.events)
                or any(each.activity.suspicion is None for each in journal.unfinished)
                or journal.python_stacks
            ):
                self._eventful.add(folder)
            else:
                shutil.rmtree(folder, ignore_errors=True)


def _reach_python(command: tuple[str, ...]) -> tuple[str, ...]:
    """Get the probe into a Python that the command starts with its own PYTHONPATH, or with none."""
    words = list(command)
    if Path(words[0]).name == "env":
        for index, word in enumerate(itertools.takewhile(lambda word: "=" in word, command[1:]), 1):
            if word.startswith("PYTHONPATH="):
                words[index] = word.replace("=", f"={STARTUP}{os.pathsep}", 1)
    start = next((index for index, word in enumerate(words) if _PYTHON.fullmatch(Path(word).name)), None)
    if start is None:
        return tuple(words)
    index, isolated = start + 1, False
    while index < len(words) and re.fullmatch(r"-[bBdEiIOPqRsSuvx]+|-[WX].*", words[index]):
        isolated |= bool(re.fullmatch(r"-[^WX]*[EIS].*", words[index]))
        index += 2 if words[index] in ("-W", "-X") else 1
    if isolated and index < len(words) and (words[index] in ("-m", "-c") or not words[index].startswith("-")):
        words.insert(index, str(STARTUP / "isolated.py"))
    return tuple(words)


def _process(pid: int, journals: Path) -> psutil.Process | None:
    """The process with this number, if it is still the one of this run."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE and (
            process.environ().get("CRASHKIT_JOURNAL") == str(journals)
            or any(parent.pid == os.getpid() for parent in process.parents())
        ):
            return process
    return None


def _signal_set(status: Path, name: str) -> set[int] | None:
    try:
        found = re.search(rf"^{name}:\s*(\w+)".encode(), status.read_bytes(), re.MULTILINE)
    except OSError:
        return None
    return {number for number in range(1, 65) if int(found[1], 16) >> (number - 1) & 1} if found else None


def _catches(pid: int, number: int) -> bool:
    caught = _signal_set(Path(f"/proc/{pid}/status"), "SigCgt")
    return caught is None or number in caught


def _stuck_in_handler(pid: int) -> int | None:
    """The signal that a process is dying of, if a thread of it is in the probe's handler."""
    caught = _signal_set(Path(f"/proc/{pid}/status"), "SigCgt")
    spent = [number for number in FATAL_SIGNALS if caught is not None and number not in caught]
    if spent:  # Entering the handler puts its signal back to the default action.
        for thread in Path(f"/proc/{pid}/task").glob("*/status"):
            blocked = _signal_set(thread, "SigBlk") or set()
            if MARK[0] in blocked and MARK[1] not in blocked:
                return int(spent[0]) if len(spent) == 1 else signal.SIGKILL
    return None
