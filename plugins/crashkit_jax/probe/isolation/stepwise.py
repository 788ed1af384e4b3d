"""The reference: one operation at a time, so that no rewrite across operations can touch the result."""

from __future__ import annotations

import functools
from typing import Any, Iterator, Sequence

from . import kernels
from .graph import Block, Graph, Node, Piece, Values
from .rounding import Noise
from .runners import Runner

MAX_LOOP_WORK = 60_000
"""In small operations. A loop is not followed further than this."""

_ELEMENTS_PER_STEP = 2048
_STEPS_PER_LAUNCH = 12


class Stepwise:
    def __init__(self, graph: Graph, runners: Sequence[Runner], *, uses_numpy: bool = True) -> None:
        """An operation goes to the first of the `runners` that takes it."""
        self._graph, self._runners, self._uses_numpy = graph, runners, uses_numpy
        self._alone: dict[Node, tuple[Piece, str]] = {}
        self._constants: Values = {}
        self._trips: dict[Node, int] = {}
        self._work = 0
        self._deadline: int | None = None
        self._is_cut = False
        self.cut_short: set[Node] = set()
        """Loops that were left before their end, and the operations around them."""

    def run(self, nodes: Sequence[Node], values: Values, noise: Noise | None = None) -> Values:
        """Adds the results of the operations to `values`."""
        for node in nodes:
            if node.is_control:
                results = self._control(node, values, noise)
            elif node.kind == "constant":
                (value,) = node.results
                if value not in self._constants:
                    self._constants[value] = self._step(node, [], values)[0]
                results = [noise.flushed(self._constants[value]) if noise else self._constants[value]]
            else:
                operands = [values[each] for each in node.operands]
                results = self._step(node, operands, values)
                if noise:
                    results = noise.disturbed(
                        node, operands, results, functools.partial(self._step, values=values)
                    )
            values.update(zip(node.results, results))
        return values

    def visits(self, node: Node, values: Values, noise: Noise | None = None) -> Iterator[Block]:
        """Each block of a loop or a branch that runs, when its values are all in `values`."""
        state = [values[each] for each in node.operands]
        if node.kind != "while":
            index = int(state[0]) if node.kind == "case" else 1 - int(state[0])
            block = node.blocks[index if 0 <= index < len(node.blocks) else -1]
            values.update(zip(node.results, self._enter(block, [], values, noise)))
            yield block
            return
        condition, body = node.blocks
        values.update(zip(node.results, state))
        is_outermost, trips = self._deadline is None, 0
        deadline = self._deadline or self._work + MAX_LOOP_WORK * (8 if noise or not self._uses_numpy else 1)
        # Under noise, a loop that waits for convergence may never see it.
        while not noise or trips < 2 * self._trips.get(node, 0) + 8:
            self._deadline = deadline
            try:
                goes_on = self._enter(condition, state, values, noise)[0]
                if goes_on and trips and self._work > deadline:
                    self._is_cut, goes_on = True, False
                if goes_on:
                    state = self._enter(body, state, values, noise)
            finally:
                self._deadline = None if is_outermost else deadline
            if not goes_on:
                break
            trips += 1
            self._trips[node] = max(self._trips.get(node, 0), 0 if noise else trips)
            values.update(zip(node.results, state))
            spent = self._work
            if trips == 1:
                yield condition
            yield body
            deadline += self._work - spent

    def _control(self, node: Node, values: Values, noise: Noise | None) -> list[Any]:
        was_cut, self._is_cut = self._is_cut, False
        for _ in self.visits(node, values, noise):
            pass
        if self._is_cut and not noise:
            self.cut_short.add(node)
        self._is_cut |= was_cut
        return [values[each] for each in node.results]

    def _enter(
        self, block: Block, arguments: Sequence[Any], values: Values, noise: Noise | None
    ) -> list[Any]:
        values.update(zip(block.arguments, arguments))
        self.run(block.nodes, values, noise)
        return [values[each] for each in block.results]

    def _step(self, node: Node, operands: list[Any], values: Values) -> list[Any]:
        self._work += 1 + sum(each.size for each in node.results) // _ELEMENTS_PER_STEP
        if self._uses_numpy or node.kind == "constant":
            results = kernels.evaluate(node, operands)
            if results is not None:
                return results
        self._work += _STEPS_PER_LAUNCH
        if node not in self._alone:
            piece = Piece([node], node.results)
            # Only a region's constants stay in: with all its operands known, the operation would be folded.
            inner = {each for block in node.blocks for each in Piece(block.nodes, block.results).constants}
            piece.inputs += [each.results[0] for each in piece.constants if each not in inner]
            piece.constants = [each for each in piece.constants if each in inner]
            self._alone[node] = piece, piece.text(self._graph)
        piece, text = self._alone[node]
        given = dict(zip(node.operands, operands))
        inputs = [given[each] if each in given else values[each] for each in piece.inputs]
        return Runner.first_to_run(self._runners, text, inputs, node.results)
