"""Finds the corpus that the user means, and the cells to run in it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from crashkit import plugins
from crashkit.examples import reproducers
from crashkit.matrix.case import load_corpus
from crashkit.matrix.cells import Cell, select
from crashkit.matrix.known import OWN_CORPUS


def plan_matrix(
    folder: Path | None,
    *,
    frontend: str | None,
    environments: Sequence[str],
    keyword: str | None,
    quick: bool,
    extend: bool,
    shard: tuple[int, int],
) -> list[Cell]:
    if frontend is not None:
        plugins.frontend(frontend)
    cases = load_corpus(folder or (OWN_CORPUS if OWN_CORPUS.is_dir() else reproducers()))
    return select(
        cases,
        frontend=frontend,
        environments=environments,
        keyword=keyword,
        quick=quick,
        extend=extend,
        shard=shard,
    )
