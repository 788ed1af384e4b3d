"""Takes off what CI systems and launchers put before each line, and sorts interleaved workers apart."""

from __future__ import annotations

import re
from collections import Counter

from crashkit.logs.anchors import Anchors, folded

_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_DATE_AND_TIME = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]{_TIME}(?:Z|[+-]\d\d:?\d\d| UTC)?"
_STAMP = re.compile(
    "|".join(
        (
            # GitHub Actions and `gh run view`, GitLab, Kubernetes, Docker, Python's logging.
            rf"(?:[^\t]{{1,200}}\t[^\t]{{1,200}}\t)?\ufeff?{_DATE_AND_TIME}(?:\s|$)"
            r"(?:\d\d[OE][+ ] ?|std(?:out|err) [FP] |\[?INFO\]?:? |##\[error\])?",
            rf"\[(?:{_DATE_AND_TIME}|{_TIME})\](?: |$)",  # Jenkins, TeamCity, Buildkite.
            rf"[A-Z][a-z]{{2}} [ \d]\d {_TIME}(?: \S+ [\w.-]+\[\d+\]:)?(?: |$)",  # journald, ts.
            rf"{_TIME}(?: |$)",
            r"#\d+ \d+\.\d+(?: |$)",  # docker build.
            r"##\[error\]",
        )
    )
)
_WORKER = re.compile(
    "|".join(
        (
            r"\[(?i:rank|default|worker|gw|task|proc|process|host|node)[ _:=-]?\d+(?:/\d+)?\]:?",  # torchrun.
            r"\[\d+,\d+\] ?<std(?:out|err)>:",  # mpirun --tag-output.
            r"\((?:[^()]{0,80}\bpid=\d+[^()]{0,60}|raylet[^()]{0,40})\) ?",  # Ray.
            r"\[pod/[^\] ]+\] ",
            r" *From worker \d+:(?:\t| {1,4})?",
            r"(?:\d{1,3}\.){3}\d{1,3} \[\d+\] ?",
        )
    )
)
_MAYBE_WORKER = re.compile(
    r" {0,3}\d{1,5}:(?: |$)|\[\d{1,5}\](?::? |$)|[A-Za-z][\w.-]{0,60}\d(?::| +\|)(?: |$)"
)
"""srun, mpiexec, pdsh and docker compose. Other text begins like this too, but not line after line."""
_REPEATED = re.compile(r" ?\[repeated \d+x across cluster\].*")


def style_of(line: str) -> re.Pattern[str] | None:
    """The pattern of the prefix that the line seems to have."""
    return next((each for each in (_STAMP, _WORKER, _MAYBE_WORKER) if each.match(line)), None)


def without_stamps(lines: list[str]) -> list[str]:
    return [line[found.end() :] if (found := _STAMP.match(line)) else line for line in lines]


def by_worker(lines: list[str], anchors: Anchors) -> list[str]:
    """Each worker's lines together and without their label, the first worker to report anything first."""
    for _ in range(2):  # A launcher within a launcher.
        labels = _labels(lines)
        if not labels:
            break
        streams: dict[str, list[str]] = {}
        first_report: dict[str, int] = {}
        for index, line in enumerate(lines):
            label = labels.get(index, "")
            name, rest = label.strip().replace("stdout", "stderr"), line[len(label) :]
            streams.setdefault(name, []).append(_REPEATED.sub("", rest) if "[repeated " in rest else rest)
            if name not in first_report and anchors.occur_in(folded(rest)):
                first_report[name] = index
        order = sorted(streams, key=lambda name: first_report.get(name, len(lines)))
        lines = without_stamps([line for name in order for line in (*_flush_left(streams[name]), "")])
    return lines


def _flush_left(lines: list[str]) -> list[str]:
    """Some launchers put a space after their label, and some do not."""
    return [line[1:] for line in lines] if all(line[:1] in " " for line in lines) else lines


def _labels(lines: list[str]) -> dict[int, str]:
    sure = {index: found[0] for index, line in enumerate(lines) if (found := _WORKER.match(line))}
    unsure = {index: found[0] for index, line in enumerate(lines) if (found := _MAYBE_WORKER.match(line))}
    counts = Counter(label.strip() for label in unsure.values())
    written = sum(map(bool, lines))
    if len(unsure) == written and len(counts) <= max(2, written // 2):
        return sure | unsure
    in_a_row = Counter(
        label.strip() for index, label in unsure.items() if index - 1 in unsure and index + 1 in unsure
    )
    is_label = {name for name, count in in_a_row.items() if count > 1 and count > counts[name] / 3}
    return sure | {index: label for index, label in unsure.items() if label.strip() in is_label}
