"""How a frontend checks Python sources without running them. The core finds, parses and filters them."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import msgspec


class Rule(msgspec.Struct, frozen=True, kw_only=True):
    code: str
    name: str
    summary: str
    fix: str
    is_error: bool
    """Whether the framework raises on such code. Otherwise it runs, and is wrong or slow."""


@dataclass(frozen=True)
class Flaw:
    rule: Rule
    node: ast.expr | ast.stmt
    message: str


@runtime_checkable
class Scanner(Protocol):
    def rules(self) -> Sequence[Rule]: ...

    def is_relevant(self, text: str) -> bool:
        """A quick look. A source that cannot concern the framework is only parsed."""

    def scan(self, module: ast.Module) -> Iterable[Flaw]:
        """May raise `RecursionError`, for which the file is reported and skipped."""
