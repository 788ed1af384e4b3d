"""Says whether two runners disagree on a part of a computation."""

from __future__ import annotations

from typing import Any, Sequence

from .differences import Difference, Suspicion
from .graph import Graph, Piece, Value, Values, cone
from .kernels import is_float
from .rounding import Noise, is_exact
from .runners import Attempt, Runner
from .stepwise import Stepwise

DISTURBED_RUNS = 24


class Runners:
    """The two that are compared, and those that the stepwise reference falls back on."""

    def __init__(
        self, names: Sequence[str], job: dict[str, Any], helpers: list[Runner], attempt: Attempt | None
    ):
        """`helpers` last from one computation to the next, and are made here if there are none yet."""
        if not helpers:
            helpers += [Runner(name, None, attempt) for name in ("cpu:unoptimised", "cpu:default")]
        self.tested = Runner(names[0], job, attempt)
        plain: dict[str, Any] = {**job, "disabled": [], "dump": None}
        self.reference = None if names[1] == "stepwise" else Runner(names[1], plain, attempt)
        self.helpers = list(helpers)
        if job["platform"] != "cpu":  # For its own custom calls.
            self.helpers.append(Runner(f"{job['platform']}:default", None, attempt))


class Judge:
    def __init__(self, graph: Graph, runners: Runners) -> None:
        self.graph, self.runners = graph, runners
        self.stepwise = Stepwise(graph, runners.helpers)
        self._second = Stepwise(graph, runners.helpers, uses_numpy=False)
        platforms = {each.platform for each in (runners.tested, runners.reference) if each}
        self._platform = min(platforms, key=lambda each: each == "cpu")

    def wrong(self, piece: Piece, values: Values, whole: str | None = None) -> dict[Value, Difference]:
        """`values` are those of the reference. `whole` is the module itself, if the piece is all of it."""
        reference = self.runners.reference
        got = self._run(self.runners.tested, piece, values, whole)
        expected = (
            self._run(reference, piece, values, whole) if reference else [values[v] for v in piece.outputs]
        )
        return self._unexplained(piece, values, got, expected)

    def is_confirmed(self, piece: Piece, values: Values, whole: str | None = None) -> bool:
        """Where NumPy and XLA may each choose, as with the sign of a zero, a group is held to XLA's own choice."""
        if self.runners.reference or (len(piece.nodes) == 1 and not piece.nodes[0].is_control):
            return True
        again = self._second.run(
            [*piece.constants, *piece.nodes], {each: values[each] for each in piece.inputs}
        )
        got = self._run(self.runners.tested, piece, values, whole)
        return bool(self._unexplained(piece, values, got, [again[each] for each in piece.outputs]))

    def _run(self, runner: Runner, piece: Piece, values: Values, whole: str | None) -> list[Any]:
        if whole is not None and runner.is_as_recorded:
            return runner.run(
                whole, [values[each] for each in self.graph.main.arguments], piece.outputs, is_whole=True
            )
        text = piece.text(self.graph, sharded=runner.is_sharded)
        return runner.run(text, [values[each] for each in piece.inputs], piece.outputs)

    def _unexplained(
        self, piece: Piece, values: Values, got: Sequence[Any], expected: Sequence[Any]
    ) -> dict[Value, Difference]:
        suspected = {
            value: Suspicion(one, other, may_round=not all(map(is_exact, piece.nodes)))
            for value, one, other in zip(piece.outputs, got, expected)
            if one.tobytes() != other.tobytes()
        }
        for number in range(DISTURBED_RUNS):
            suspected = {value: each for value, each in suspected.items() if each}
            nodes = cone([*piece.constants, *piece.nodes], suspected)
            involved = (each for node in nodes for inner in (node, *node.inner()) for each in inner.needs)
            if not any(is_float(each.dtype) for each in (*suspected, *involved)):
                break
            noise = Noise(number, set(piece.inputs), self._platform)
            disturbed = self.stepwise.run(
                nodes, {each: noise.flushed(values[each]) for each in piece.inputs}, noise
            )
            for value, each in suspected.items():
                each.explain(values[value], disturbed.get(value, values[value]))
        return {value: each.difference() for value, each in suspected.items() if each}
