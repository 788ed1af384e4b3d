"""The target side of crashkit: the code that runs inside the user's interpreter.

It is loaded by path, as `crashkit_probe`, so it uses relative imports and the standard library of Python
3.8 alone. It imports neither `hashlib` nor `ssl`, which clash with the OpenSSL of an embedded Julia.
It must never break or change the program: whatever goes wrong in here becomes a note in the bundle.
"""

from .journal import Attachment, Module
from .probe import Probe, current

__all__ = ["Attachment", "Module", "Probe", "current"]
