"""Reduces the user's program: a search that knows no language, and the passes for Python."""

from crashkit.reduce.source.record import SourceReduction, stored

__all__ = ["SourceReduction", "stored"]
