"""Finds indices that are out of bounds, where the program has not said what should happen then."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterator, Sequence

import jax

from . import versions
from .slices import index_operands, is_literal

if TYPE_CHECKING:
    from .interpreter import Interpreter
    from .notes import Notes
    from .places import Site
    from .values import Value

_INDEXING = (
    *(
        "_getitem",
        "__getitem__",
        "op",
        "get",
        "set",
        "add",
        "subtract",
        "multiply",
        "mul",
        "divide",
        "min",
        "max",
    ),
    *(
        "take",
        "_take",
        "meth",
        "take_along_axis",
        "dynamic_slice",
        "dynamic_slice_in_dim",
        "dynamic_index_in_dim",
    ),
    *("dynamic_update_slice", "dynamic_update_slice_in_dim", "dynamic_update_index_in_dim"),
)
"""Other functions of JAX's, such as bincount, go out of bounds on purpose."""
_MASK_DISTANCE = 6


class Indices:
    def __init__(self, notes: Notes, interpreter: Interpreter) -> None:
        self._notes = notes
        self._interpreter = interpreter
        self.has_news = False

    def __call__(
        self, equation: Any, site: Site, operands: Sequence[Value], results: Sequence[Value]
    ) -> None:
        positions = index_operands(equation)
        if not positions or site.is_backward or site.entry not in _INDEXING or not site.frames:
            return
        key = ("index", site.frames[0][:2])
        if self._notes.has(key) or "CLIP" in str(equation.params.get("mode")):
            return
        for indices, size, span in _axes(equation, [operands[each].data for each in positions]):
            outside = indices[(indices < 0) | (indices > size - span)]
            if outside.size and not _is_masked(self._interpreter.scope):
                index = int(outside[0])
                index -= (
                    size if index < 0 and not site.entry.startswith("dynamic") else 0
                )  # It was wrapped once.
                what = f"index {index}" if span == 1 else f"a slice of {span} from {index}"
                self._notes.fault(
                    key, "out-of-bounds", site.place, f"{what} is out of bounds for an axis of {size}"
                )
                self.has_news = True
                return

    def ask_checkify(self, jaxpr: Any, arguments: Sequence[Any]) -> None:
        from jax.experimental import checkify

        self.has_news = False
        if not self._notes.facts.get("checkify"):
            checked = checkify.checkify(versions.as_function(jaxpr), errors=checkify.index_checks)
            try:
                self._notes.facts["checkify"] = jax.jit(checked)(*arguments)[0].get() or ""
            except Exception:  # noqa: BLE001 - it lacks rules for several primitives
                return


def _axes(equation: Any, indices: Sequence[Any]) -> Iterator[tuple[Any, int, int]]:
    """The start indices along each axis, its size, and the length of the window."""
    name, shape = equation.primitive.name, equation.invars[0].aval.shape
    if name.startswith("dynamic"):
        spans = equation.params.get("slice_sizes") or equation.invars[1].aval.shape
        yield from zip((each.reshape(-1) for each in indices), shape, spans)
        return
    numbers = equation.params["dimension_numbers"]
    if name == "gather":
        axes, spans = numbers.start_index_map, equation.params["slice_sizes"]
    else:
        axes, spans = numbers.scatter_dims_to_operand_dims, [1] * len(shape)
    for column, axis in enumerate(axes):
        yield indices[0][..., column].reshape(-1), shape[axis], spans[axis]


def _is_masked(scope: Any) -> bool:
    """Whether a `where` takes the result within a few steps."""
    if scope is None:
        return False
    jaxpr, equation = scope
    distances = dict.fromkeys(equation.outvars, 0)
    for each in jaxpr.eqns:
        is_select = each.primitive.name == "select_n" or each.params.get("name") == "_where"
        near = [distances[atom] for atom in each.invars if not is_literal(atom) and atom in distances]
        if near and is_select:
            return True
        if near and min(near) < _MASK_DISTANCE and not each.primitive.name.startswith(("reduce", "dot")):
            distances.update(dict.fromkeys(each.outvars, min(near) + 1))
    return False
