"""The sample logs, with their model-made labels, and how the tests read a log."""

import functools
import json
from pathlib import Path

from crashkit.evidence.pasted import findings_in
from crashkit.logs.decoding import text_of

SAMPLES = Path(__file__).parent / "samples"
LABELS = {each["file"]: each for each in map(json.loads, (SAMPLES / "labels.jsonl").read_text().splitlines())}
FAILING = [name for name, label in LABELS.items() if label["kinds"]]
CLEAN = [name for name in FAILING if LABELS[name]["origin"] != "derived" and "colours" not in name]


@functools.cache
def text(name):
    return "".join(text_of(SAMPLES / name, name))


def failures(log):
    return findings_in([log]).failures


@functools.cache
def failure_of(name):
    return failures(text(name))[0]


def only(log):
    (failure,) = failures(log)
    return failure


def place(location):
    return location and f"{location.file.rpartition('/')[2]}:{location.line}"
