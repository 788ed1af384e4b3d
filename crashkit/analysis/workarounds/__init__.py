"""Tries changes on a copy of the user's program, and offers those that were seen to work."""

from crashkit.analysis.workarounds.records import Attempt, Workaround, Workarounds, stored

__all__ = ["Attempt", "Workaround", "Workarounds", "stored"]
