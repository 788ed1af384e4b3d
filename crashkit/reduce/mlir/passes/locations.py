"""Drops the locations. They go first of all where they can; this is for a failure that needed them then."""

from __future__ import annotations

import dataclasses

from crashkit.reduce.engine import Problem
from crashkit.reduce.mlir.module import Module


def drop_locations(problem: Problem[Module]) -> None:
    problem.attempt(dataclasses.replace(problem.best, is_located=False))
