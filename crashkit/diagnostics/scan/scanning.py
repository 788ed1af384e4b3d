"""From paths to findings."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from crashkit import plugins
from crashkit.abilities.scanner import Flaw, Rule, Scanner
from crashkit.diagnostics.scan import sources, walking
from crashkit.diagnostics.scan.sources import Source, UnreadableError
from crashkit.diagnostics.scan.suppression import Suppressions
from crashkit.errors import CrashkitError


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """Lines and columns count from 1, in characters. In a notebook the lines are those of the `cell`."""

    rule: str
    name: str
    file: str
    cell: int | None
    line: int
    column: int
    end_line: int
    end_column: int
    message: str
    fix: str


class Skipped(msgspec.Struct, frozen=True):
    file: str
    reason: str


class Scan(msgspec.Struct, frozen=True, kw_only=True):
    findings: tuple[Finding, ...]
    skipped: tuple[Skipped, ...]
    files: int
    """How many were checked."""
    suppressed: int
    rules: tuple[Rule, ...]
    """Those that were applied."""


def scan(
    paths: Sequence[str], *, select: Sequence[str], ignore: Sequence[str], exclude: Sequence[str]
) -> Scan:
    scanners = list(filter(None, (plugins.ability(each, Scanner) for each in plugins.frontends())))
    if not scanners:
        raise CrashkitError("no installed plugin has rules to scan with.")
    every = [rule for each in scanners for rule in each.rules()]
    chosen, ignored = _matching(select, every) if select else every, _matching(ignore, every)
    rules = [each for each in every if each in chosen and each not in ignored]
    findings: list[Finding] = []
    skipped: list[Skipped] = []
    files = walking.files_in(
        paths, exclude, lambda error: skipped.append(Skipped(error.filename, str(error.strerror)))
    )
    if not files and not skipped and not exclude:
        raise CrashkitError(f"there is no Python file or notebook in {', '.join(paths)}.")
    checked = suppressed = 0
    for file in files:
        try:
            source = sources.read(file)
            flaws = [each for each in _flaws(source, scanners) if each.rule in rules]
        except UnreadableError as error:
            skipped.append(Skipped(file, str(error)))
            continue
        checked += 1
        skipped += [Skipped(file, reason) for reason in source.left_out]
        if flaws:
            suppressions, lines = Suppressions(source.text), source.text.split("\n")
            kept = [each for each in flaws if not suppressions.covers(each)]
            suppressed += len(flaws) - len(kept)
            findings += [_finding(each, file, source, lines) for each in kept]
    return Scan(
        findings=tuple(findings),
        skipped=tuple(skipped),
        files=checked,
        suppressed=suppressed,
        rules=tuple(rules),
    )


def _matching(words: Sequence[str], rules: Sequence[Rule]) -> list[Rule]:
    """By name, by code, or by the start of a code."""
    found = []
    for word in filter(None, (part.strip() for each in words for part in each.split(","))):
        matches = [each for each in rules if each.name == word.lower() or each.code.startswith(word.upper())]
        if not matches:
            raise CrashkitError(
                f"there is no rule {word}. There are: {', '.join(each.name for each in rules)}."
            )
        found += matches
    return found


def _flaws(source: Source, scanners: Sequence[Scanner]) -> list[Flaw]:
    """In the order of the file, and one for each rule and line."""
    try:
        flaws = [
            flaw for each in scanners if each.is_relevant(source.text) for flaw in each.scan(source.module)
        ]
    except RecursionError as error:
        raise UnreadableError("it is nested too deeply") from error
    first: dict[tuple[int, Rule], Flaw] = {}
    for flaw in flaws:
        first.setdefault((flaw.node.lineno, flaw.rule), flaw)
    return sorted(first.values(), key=lambda each: (each.node.lineno, each.node.col_offset, each.rule.code))


def _finding(flaw: Flaw, file: str, source: Source, lines: Sequence[str]) -> Finding:
    def column(line: int, offset: int) -> int:
        return len(lines[line - 1].encode()[:offset].decode(errors="ignore")) + 1

    node = flaw.node
    last = node.end_lineno or node.lineno
    cell, line = source.locate(node.lineno)
    return Finding(
        rule=flaw.rule.code,
        name=flaw.rule.name,
        file=file,
        cell=cell,
        line=line,
        column=column(node.lineno, node.col_offset),
        end_line=line + last - node.lineno,
        end_column=column(last, node.end_col_offset or node.col_offset),
        message=flaw.message,
        fix=flaw.rule.fix,
    )
