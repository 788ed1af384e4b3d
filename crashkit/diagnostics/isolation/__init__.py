"""The host side of `isolate`: the operations that give a wrong result, or crash, by themselves."""

from crashkit.diagnostics.isolation.record import Isolation, stored

__all__ = ["Isolation", "stored"]
