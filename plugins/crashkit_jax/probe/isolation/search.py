"""Finds the smallest groups of operations on which two runners disagree.

Any part of a computation is run on the reference's own values, so an error from before it cannot reach it.
"""

from __future__ import annotations

import itertools
from typing import Callable, Iterator, NamedTuple, Sequence

from .differences import Difference
from .graph import Block, Node, Piece, Place, UncheckableError, Value, Values, cone, essence, is_annotation
from .judge import Judge

WINDOW = 48
"""Groups of up to half as many neighbours are tried by themselves, in case what follows hides their error."""

_VISITS = 6
"""Of a loop's blocks, unless the loop is known to go wrong."""
_MAX_GROUPS = 8
_MASKS = ("maximum", "minimum", "clamp", "select", "compare")
"""They can hide an error in an operand."""


class Found(NamedTuple):
    piece: Piece
    values: Values
    difference: Difference
    is_whole: bool = False
    """Whether it takes the module as it is, with its calls and donated buffers."""

    @property
    def essence(self) -> list[str]:
        return essence(self.piece.nodes)

    @property
    def place(self) -> Place | None:
        """Of the last operation that is more than glue."""
        names = self.essence
        telling = [each for each in self.piece.nodes if essence([each])[0] in names]
        return next((each.place for each in reversed([*self.piece.nodes, *telling]) if each.place), None)


class Search:
    """In one computation. It remembers what it has found from one call to the next."""

    def __init__(self, judge: Judge, text: str, note: Callable[[str], None]) -> None:
        self._judge, self._text, self._note = judge, text, note
        self._known: set[tuple[str, Place | None]] = set()
        self._guilty: set[Node] = set()
        self._seen: set[int] = set()
        self.is_result_wrong = False
        """In the last call."""

    def run(self, inputs: Sequence[object], *, thorough: bool) -> Iterator[Found]:
        """If `thorough`, parts are tried even though the result of the whole is right."""
        main = self._judge.graph.main
        values = self._judge.stepwise.run(main.nodes, dict(zip(main.arguments, inputs)))
        is_cut = not self._judge.stepwise.cut_short.isdisjoint(main.nodes)
        if is_cut:
            self._note("a long loop was compared in its first iterations only")
        if self._judge.graph.has_stand_ins:
            self._note("ones stood in for the results of callbacks")
        piece = Piece(_operations(main), main.results)
        is_intact = not (is_cut or self._judge.graph.has_stand_ins)
        if is_intact:
            wrong = self._judge.wrong(piece, values, self._text)
        else:
            wrong = self._wrong(self._piece(main, self._open(main), exposed=False), values)
        self.is_result_wrong = bool(wrong)
        if not (
            wrong or is_cut or (thorough and len(piece.nodes) + sum(len(n.blocks) for n in piece.nodes) > 1)
        ):
            return
        yield from self._in_block(main, values, is_suspect=bool(wrong), thorough=thorough)
        if wrong and is_intact and not self._guilty and self._judge.is_confirmed(piece, values, self._text):
            self._guilty.update(piece.nodes)
            yield Found(piece, values, _worst(wrong), is_whole=True)

    def _in_block(self, block: Block, values: Values, *, is_suspect: bool, thorough: bool) -> Iterator[Found]:
        is_new = thorough and id(block) not in self._seen
        self._seen.update([id(block)] if is_new else [])
        for node in _operations(block):
            if node.is_control:
                yield from self._inside(node, values, _VISITS, thorough=is_new)
        if is_new:
            for node in self._open(block):
                yield from self._in_group(block, [node], values, exposed=True)
            plain = [each for each in self._open(block) if not each.is_control]
            for start in range(0, len(plain) - WINDOW // 2, WINDOW // 2) or [0]:
                yield from self._in_group(block, plain[start : start + WINDOW], values, exposed=True)
        if is_suspect:
            yield from self._in_group(block, self._open(block), values, exposed=False)

    def _inside(self, node: Node, values: Values, visits: int | None, *, thorough: bool) -> Iterator[Found]:
        if not thorough and visits and node not in self._judge.stepwise.cut_short:
            return
        inner = dict(values)
        for block in itertools.islice(self._judge.stepwise.visits(node, inner), visits):
            yield from self._in_block(block, dict(inner), is_suspect=True, thorough=thorough)
            if self._is_guilty(node):
                return

    def _in_group(self, block: Block, nodes: list[Node], values: Values, *, exposed: bool) -> Iterator[Found]:
        """Each group that is found is cut out, and the rest is tried again."""
        for _ in range(_MAX_GROUPS):
            nodes = [each for each in nodes if not self._is_guilty(each)]
            if not self._wrong(self._piece(block, nodes, exposed), values):
                return
            group = self._smallest(block, nodes, values, exposed)
            for node in group:
                if node.is_control:
                    yield from self._inside(node, values, None, thorough=False)
            if any(map(self._is_guilty, group)):
                continue
            piece = self._piece(block, group, exposed)
            wrong = self._wrong(piece, values)
            if not wrong:
                self._note("a difference came and went between two runs")
            elif self._judge.is_confirmed(piece, values):
                self._guilty.add(group[-1])
                self._known.add((group[-1].name, group[-1].place))
                yield Found(piece, values, _worst(wrong))
            nodes = [each for each in nodes if each is not group[-1]]

    def _smallest(self, block: Block, nodes: list[Node], values: Values, exposed: bool) -> list[Node]:
        """No single operation can be taken from the result."""

        def narrowed(group: list[Node]) -> list[Node] | None:
            wrong = self._wrong(self._piece(block, group, exposed), values)
            if not wrong:
                return None
            fewer = min((cone(group, [each]) for each in itertools.islice(wrong, 16)), key=len)
            is_enough = len(fewer) < len(group) and self._wrong(self._piece(block, fewer, exposed), values)
            return fewer if is_enough else group

        nodes = narrowed(nodes) or nodes
        size = len(nodes)
        while len(nodes) > 1:
            size, before, start = max(1, min(size, len(nodes)) // 2), len(nodes), 0
            while start < len(nodes):
                rest = narrowed(nodes[:start] + nodes[start + size :])
                nodes, start = (rest, start) if rest else (nodes, start + size)
            if size == 1 and len(nodes) == before:
                break
        return nodes

    def _wrong(self, piece: Piece, values: Values) -> dict[Value, Difference]:
        if not piece.outputs or all(map(is_annotation, piece.nodes)):
            return {}
        try:
            return self._judge.wrong(piece, values)
        except UncheckableError as error:
            self._note(f"a part of it could not be run by itself: {error}")
            return {}

    def _piece(self, block: Block, nodes: Sequence[Node], exposed: bool) -> Piece:
        """Its results are those that nothing in it uses, and if `exposed` all whose error might be hidden."""
        own = {each for node in nodes for each in node.needs}
        wanted = set(block.results)
        if exposed and len(nodes) > 1:
            members = set(nodes)
            takers = (each for each in block.nodes if each not in members or each.kind in _MASKS)
            taken = (each for node in takers for each in node.needs)
            wanted.update(each for each in taken if each.source and each.source.kind != "broadcast_in_dim")
        results = (each for node in nodes for each in node.results)
        return Piece(
            nodes, [each for each in results if each in wanted or (each.is_used and each not in own)]
        )

    def _is_guilty(self, node: Node) -> bool:
        """A line that an unrolled loop repeats is reported once."""
        return any(
            each in self._guilty or (each.place is not None and (each.name, each.place) in self._known)
            for each in (node, *node.inner())
        )

    def _open(self, block: Block) -> list[Node]:
        cut_short = self._judge.stepwise.cut_short
        return [each for each in _operations(block) if each not in cut_short and not self._is_guilty(each)]


def _operations(block: Block) -> list[Node]:
    return [each for each in block.nodes if each.kind != "constant"]


def _worst(wrong: dict[Value, Difference]) -> Difference:
    return max(wrong.values(), key=lambda each: (each.not_finite > 0, each.max_abs_error or 0))
