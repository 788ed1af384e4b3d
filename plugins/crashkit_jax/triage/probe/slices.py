"""Which equations of a jaxpr an inspection needs. Following a key or an index seldom takes the whole model."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from jax._src import core

from . import versions
from .primitives import is_key

GRADIENT_MARK = "crashkit_gradient_"
DRAWS = ("random_bits", "random_gamma")
DERIVATIONS = ("random_split", "random_fold_in", "random_seed", "random_clone")
_FIRST_INDEX = {"dynamic_slice": 1, "dynamic_update_slice": 2}
_MAX_KEPT = 4096


class Step(NamedTuple):
    equation: Any
    wanted: tuple[bool, ...]
    """Of its results. An equation with none wanted is only shown to the watchers."""
    dead: list[Any]
    """The variables that no later step reads."""


class Slice(NamedTuple):
    steps: list[Step]
    inputs: tuple[bool, ...]


def is_literal(atom: Any) -> bool:
    return isinstance(atom, core.Literal)


def index_operands(equation: Any) -> range:
    name = equation.primitive.name
    if name == "gather" or name.startswith("scatter"):
        return range(1, 2)
    return range(_FIRST_INDEX.get(name, len(equation.invars)), len(equation.invars))


class Slicer:
    """It holds on to each jaxpr that it knows by identity."""

    def __init__(self) -> None:
        self._contents: dict[int, tuple[Any, frozenset[str], int]] = {}
        self._slices: dict[object, Slice] = {}

    def topics(self, jaxpr: Any) -> frozenset[str]:
        """Some of `draw`, `key`, `index`, `gradient` and `effect`."""
        return self._survey(versions.opened(jaxpr))[1]

    def size(self, jaxpr: Any) -> int:
        return self._survey(versions.opened(jaxpr))[2]

    def slice(self, jaxpr: Any, wanted: tuple[bool, ...], topics: frozenset[str]) -> Slice:
        jaxpr = self._survey(versions.opened(jaxpr))[0]
        key = (id(jaxpr), wanted, topics)
        if key not in self._slices:
            self._slices[key] = self._make(jaxpr, wanted, topics)
        return self._slices[key]

    def _survey(self, jaxpr: Any) -> tuple[Any, frozenset[str], int]:
        if id(jaxpr) not in self._contents:
            if len(self._contents) > _MAX_KEPT:
                self._contents.clear()
                self._slices.clear()
            topics = frozenset(each for equation in jaxpr.eqns for each in self._topics_of(equation))
            inner = sum(
                self.size(each) for equation in jaxpr.eqns for each in versions.inner_jaxprs(equation)
            )
            self._contents[id(jaxpr)] = jaxpr, topics, len(jaxpr.eqns) + inner
        return self._contents[id(jaxpr)]

    def _topics_of(self, equation: Any) -> set[str]:
        name = equation.primitive.name
        own = {
            "draw": name in DRAWS,
            "key": name in DERIVATIONS,
            "index": bool(index_operands(equation)),
            "gradient": name == "copy" and GRADIENT_MARK in str(equation.source_info.name_stack),
            "effect": "callback" in name or name == "debug_print",
        }
        inner = (topic for each in versions.inner_jaxprs(equation) for topic in self.topics(each))
        return {*(topic for topic, is_there in own.items() if is_there), *inner}

    def _make(self, jaxpr: Any, wanted: Sequence[bool], topics: frozenset[str]) -> Slice:
        needed = {
            atom for atom, is_wanted in zip(jaxpr.outvars, wanted) if is_wanted and not is_literal(atom)
        }
        steps = []
        for equation in reversed(jaxpr.eqns):
            own = topics & self._topics_of(equation)
            results = tuple(
                each in needed or equation.primitive.name in DERIVATIONS for each in equation.outvars
            )
            if own or any(each in needed for each in equation.outvars):
                operands = zip(equation.invars, self._operands(equation, results, topics))
                read = {atom for atom, is_read in operands if is_read and not is_literal(atom)}
                steps.append(Step(equation, results, list(read - needed)))
                needed |= read
        return Slice(steps[::-1], tuple(each in needed for each in jaxpr.invars))

    def _operands(self, equation: Any, results: tuple[bool, ...], topics: frozenset[str]) -> Sequence[bool]:
        callee = versions.callee_of(equation)
        if callee is not None:
            inputs = zip(self.slice(callee, results, topics).inputs, equation.invars)
            return [is_read or is_key(getattr(atom.aval, "dtype", bool)) for is_read, atom in inputs]
        indices = () if any(results) else index_operands(equation)
        return [not indices or position in indices for position in range(len(equation.invars))]
