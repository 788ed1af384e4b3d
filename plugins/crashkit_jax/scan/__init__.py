"""A static check for JAX's pitfalls.

The interpreter walks a module with `Value`s in place of objects, and follows calls within the file. It tells
the rules what it meets. Whatever it cannot resolve is unknown, and no rule reports on what is unknown.
"""

from __future__ import annotations

import ast
import re

from crashkit.abilities.scanner import Flaw, Rule
from crashkit_jax.scan.interpreter import Interpreter
from crashkit_jax.scan.rules import CHECKS

_MENTION = re.compile(r"jax|flax|equinox|haiku|qjit")


def rules() -> list[Rule]:
    return [each.rule for each in CHECKS]


def is_relevant(text: str) -> bool:
    return _MENTION.search(text) is not None


def scan(module: ast.Module) -> list[Flaw]:
    return Interpreter(CHECKS).run(module)
