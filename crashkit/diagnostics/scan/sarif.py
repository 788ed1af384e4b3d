"""A scan as a SARIF 2.1.0 log, which code review tools show beside the source."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import quote

from crashkit.abilities.scanner import Rule
from crashkit.diagnostics.scan.scanning import Finding, Scan
from crashkit.version import __version__


def sarif_of(scan: Scan) -> dict[str, object]:
    notifications = [
        {
            "level": "warning",
            "message": _message(f"Skipped: {each.reason}."),
            "locations": [_location(each.file)],
        }
        for each in scan.skipped
    ]
    driver = {"name": "crashkit", "version": __version__, "rules": [_descriptor(each) for each in scan.rules]}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [_result(each, scan.rules) for each in scan.findings],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _level(rule: Rule) -> str:
    return "error" if rule.is_error else "warning"


def _descriptor(rule: Rule) -> dict[str, object]:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": f"{rule.summary}."},
        "help": {"text": rule.fix},
        "defaultConfiguration": {"level": _level(rule)},
    }


def _result(finding: Finding, rules: tuple[Rule, ...]) -> dict[str, object]:
    """A region is one of the file as it is stored, so that a notebook's cell can only be named."""
    index = [each.code for each in rules].index(finding.rule)
    region = {
        "startLine": finding.line,
        "startColumn": finding.column,
        "endLine": finding.end_line,
        "endColumn": finding.end_column,
    }
    where = f"Cell {finding.cell}, line {finding.line}: " if finding.cell else ""
    return {
        "ruleId": finding.rule,
        "ruleIndex": index,
        "level": _level(rules[index]),
        "message": _message(f"{where}{finding.message}. {finding.fix}"),
        "locations": [_location(finding.file, {"startLine": 1} if finding.cell else region)],
    }


def _message(text: str) -> dict[str, str]:
    """Square brackets would make a link."""
    return {"text": re.sub(r"\[([^]]*)\](?=\()", r"\\[\1\\]", text)}


def _location(file: str, region: dict[str, int] | None = None) -> dict[str, object]:
    path, here = Path(os.path.abspath(file)), Path.cwd()
    uri = quote(os.fsencode(path.relative_to(here))) if path.is_relative_to(here) else path.as_uri()
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **({"region": region} if region else {})}}
