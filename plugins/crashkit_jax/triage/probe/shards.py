"""What one device sees of a shard_map. Its collectives are only stood in for, so no result may come from here."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, Iterator, Sequence

import numpy as np

from .values import Value

if TYPE_CHECKING:
    from typing import Dict

    Position = Dict[str, int]

_MAX_DEVICES = 8
_KEEP_THE_TYPE = ("psum", "pmax", "pmin", "ppermute", "pvary", "pbroadcast", "pcast")


def views(equation: Any, operands: Sequence[Value]) -> Iterator[tuple[Position, list[Value]]]:
    """Each device's place in the mesh, and its parts of the operands."""
    sizes = dict(equation.params["mesh"].shape)
    layouts = equation.params.get("in_names") or [
        dict(enumerate(each)) for each in equation.params["in_specs"]
    ]
    for place in itertools.islice(np.ndindex(*sizes.values()), _MAX_DEVICES):
        position = dict(zip(sizes, place))
        yield position, [_part(each, layout, sizes, position) for each, layout in zip(operands, layouts)]


def stand_in(equation: Any, operands: Sequence[Value], position: Position) -> list[Value] | None:
    """For a collective, as if the other devices had nothing to add."""
    if equation.primitive.name == "axis_index":
        (name,) = _names(equation.params["axis_name"])
        return [Value(np.asarray(position[name], np.int32))]
    return list(operands) if equation.primitive.name.startswith(_KEEP_THE_TYPE) else None


def _part(value: Value, layout: dict[int, Any], sizes: Position, position: Position) -> Value:
    data = value.data
    for axis, entry in layout.items():
        for name in _names(entry):
            data = np.split(data, sizes[name], axis)[position[name]]
    part = Value(data)
    part.origin = value.origin if part.severity else None
    return part


def _names(entry: Any) -> Sequence[str]:
    return () if entry is None else entry if isinstance(entry, tuple) else (entry,)
