from __future__ import annotations

import ast
import re

from crashkit.abilities.scanner import Rule
from crashkit_jax.scan.frames import Call, Check, Frame, Write, quote
from crashkit_jax.scan.values import Constant, holds_tracer

_CHANGING = re.compile(
    r"numpy\.random\.(?!default_rng|RandomState|SeedSequence|Generator$|PCG|Philox|MT)[\w.]+|random\.[a-z]\w+"
    r"|time\.(?:time|perf_counter|monotonic|process_time)(?:_ns)?|datetime\.(?:datetime|date)\.(?:now|utcnow|today)"
    r"|uuid\.uuid[14]|os\.urandom|secrets\.\w+|input"
)
_PRINTING = {"print", "pprint.pprint", "logging.info", "logging.debug", "absl.logging.info"}
_ABOUT_TRACING = re.compile(r"(?i)trac(?:e|ing)|compil|jitt")
"""Printing and counting are how people watch for traces."""


class SideEffect(Check):
    rule = Rule(
        code="JAX202",
        name="side-effect",
        summary="An effect that happens while tracing, and not when the compiled function runs",
        fix="Use jax.debug.print or jax.random, or pass the state in and return it.",
        is_error=False,
    )

    def call(self, frame: Frame, call: Call) -> None:
        if not frame.context.is_staged or not call.name:
            return
        is_unseeded = call.name in ("numpy.random.default_rng", "numpy.random.RandomState") and not (
            call.positional or call.keywords
        )
        if is_unseeded or _CHANGING.fullmatch(call.name):
            self._report(frame, call.node, call.node.func, ", and its result becomes a constant")
        elif call.name in _PRINTING and not _ABOUT_TRACING.search(ast.unparse(call.node)):
            shows_tracer = any(
                holds_tracer(value) or (isinstance(node, ast.JoinedStr) and value.abstract)
                for node, value in zip(call.node.args, call.positional, strict=True)
            )
            is_plain = frame.is_unconditional and all(isinstance(each, Constant) for each in call.positional)
            if shows_tracer or is_plain:
                self._report(frame, call.node, call.node.func, ", and shows a tracer" if shows_tracer else "")

    def write(self, frame: Frame, write: Write) -> None:
        """A store that only happens sometimes, or that overwrites, is likelier to be a cache."""
        is_state = write.accumulates or (
            isinstance(write.target, ast.Name) and _is_global(write.target.id, frame)
        )
        is_meant = not frame.is_unconditional or _ABOUT_TRACING.search(ast.unparse(write.target))
        if frame.context.is_staged and is_state and not is_meant and not holds_tracer(write.value):
            message = f"{quote(write.target)} changes only while tracing {frame.under}, not at each call"
            frame.report(self.flaw(write.node, message))

    def _report(self, frame: Frame, node: ast.expr, function: ast.expr, outcome: str) -> None:
        frame.report(self.flaw(node, f"{quote(function)} runs only while tracing {frame.under}{outcome}"))


def _is_global(name: str, frame: Frame) -> bool:
    holder = frame.scope.holder_of(name)
    return holder is None or holder.parent is None
