"""Compares the computations of a recording, and writes down what it finds.

Usage: python check.py JOB. JOB is JSON with `recording`, `results`, `runners` and `same_release`.

The compiler may kill this process. Started again, it goes on without whatever it was attempting.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

from jax._src.lib import xla_client

if TYPE_CHECKING:
    from crashkit_jax.probe.isolation import graph, reading, recorder, recording, runners, search
else:
    from crashkit_probe_jax.isolation import graph, reading, recorder, recording, runners, search

MAX_FINDINGS = 8
"""In one computation."""
MAX_DEATHS = 3


class Checker:
    def __init__(self, job: dict[str, Any]) -> None:
        self._job, self._results = job, Path(job["results"])
        self._helpers: list[runners.Runner] = []
        log, attempt = self._results / "deaths", self._results / "attempt"
        if attempt.exists():
            with log.open("a") as file:
                file.write(attempt.read_text().strip() + "\n")
        deaths = [line.partition(" ") for line in log.read_text().splitlines()] if log.exists() else []
        self._deaths, self._fatal = Counter(each[0] for each in deaths), {each[2] for each in deaths}
        self._attempt = os.open(attempt, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        self._current = ""

    def run(self) -> None:
        folders = sorted(each.parent for each in Path(self._job["recording"]).glob("*/about.json"))
        for number, folder in enumerate(folders, 1):
            report = self._results / f"{folder.name}.json"
            if not report.exists():
                self._current = folder.name
                self._mark("")
                about = json.loads((folder / "about.json").read_text())
                step = f"Comparing {about['unit']} ({number} of {len(folders)})"
                (self._results / "step").write_text(step, encoding="utf-8")
                report.with_suffix(".part").write_text(json.dumps(self._check(folder, about)))
                report.with_suffix(".part").rename(report)

    def _mark(self, key: str) -> None:
        os.pwrite(self._attempt, f"{self._current} {key}".ljust(256).encode(), 0)

    @contextlib.contextmanager
    def _attempting(self, key: str) -> Iterator[None]:
        if key in self._fatal:
            raise graph.UncheckableError("XLA crashed on it")
        self._mark(key)
        try:
            yield
        finally:
            self._mark("")

    def _check(self, folder: Path, about: dict[str, Any]) -> dict[str, Any]:
        calls = sorted((int(each.stem[len("call-") :]), str(each)) for each in folder.glob("call-*.npz"))
        notes = dict.fromkeys(filter(None, [about.get("skipped")]))
        findings: list[dict[str, Any]] = []
        report = {**about, "compared": 0, "operations": 0, "findings": findings}
        try:
            if self._deaths[folder.name] >= MAX_DEATHS:
                raise graph.UncheckableError("the comparison crashed again and again")
            module = recording.Recording.of(
                str(folder),
                self._job["runners"],
                self._helpers,
                notes.setdefault,
                self._attempting,
                same_release=self._job["same_release"],
            )
            report["operations"] = len(module.nodes)
            for number, path in calls:
                examined = module.examine(path, thorough=not report["compared"])
                for found in itertools.islice(examined, MAX_FINDINGS - len(findings)):
                    kept = self._keep(folder, len(findings), module, found)
                    findings.append({**kept, "unit": about["unit"], "call": number})
                report["compared"] += 1
                if len(findings) == MAX_FINDINGS:
                    notes.setdefault(f"the search stopped at {MAX_FINDINGS} findings")
                    break
        except graph.UncheckableError as error:
            notes.setdefault(str(error))
        except Exception as error:  # noqa: BLE001 - the other computations can still be compared
            notes.setdefault(f"the comparison failed ({type(error).__name__}: {str(error)[:200]})")
        return {**report, "notes": list(notes)}

    def _keep(
        self, source: Path, number: int, module: recording.Recording, found: search.Found
    ) -> dict[str, Any]:
        folder = self._results / f"{source.name}-{number}"
        folder.mkdir(exist_ok=True)
        piece, tested = found.piece, module.judge.runners.tested
        text = module.text
        if not found.is_whole:
            text = reading.readable(piece.text(module.graph, sharded=tested.is_sharded, located=True))
        (folder / "module.mlir").write_text(text, encoding="utf-8")
        inputs = module.graph.main.arguments if found.is_whole else piece.inputs
        recorder.save_inputs(str(folder / "inputs.npz"), [found.values[each] for each in inputs])
        shutil.copyfile(source / "target.json", folder / "target.json")
        options = xla_client.CompileOptions.ParseFromString((source / "options.pb").read_bytes())
        options = options if found.is_whole else runners.fit_to_parts(options)
        (folder / "options.pb").write_bytes(options.SerializeAsString())
        comparison = {"runners": self._job["runners"], "essence": found.essence}
        (folder / "comparison.json").write_text(json.dumps(comparison, indent=2))
        listed = (each for node in piece.nodes for each in (node, *(node.inner() if node.is_control else ())))
        return {
            **found.difference._asdict(),
            "path": str(folder / "module.mlir"),
            "message": str(recording.MiscompileError(found.essence, found.difference, self._job["runners"])),
            "operation": ", ".join(found.essence),
            "ops": [each.public_name for each in listed if each.kind != "constant"],
            "user_location": found.place and found.place._asdict(),
            "changes_result": module.search.is_result_wrong,
        }


if __name__ == "__main__":
    with recording.comparing():
        Checker(json.loads(sys.argv[1])).run()
