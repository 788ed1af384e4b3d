"""The ways in which a function gets traced, and what each makes of its arguments."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from crashkit_jax.scan.frames import Context
from crashkit_jax.scan.values import Constant, Container, Form, Instance, Record, Transformed, Value, derived


@dataclass(frozen=True, kw_only=True)
class Transform:
    name: str = ""
    stages: bool = False
    compiles: bool = False
    maps: bool = False
    differentiates: bool = False
    repeats: bool = False
    filters: bool = False
    """It traces the arrays among its arguments, and leaves the rest alone."""
    gives_arrays: bool = True
    options: tuple[str, ...] = ()
    """The names of the positional parameters after the function."""
    functions: tuple[tuple[int, str], ...] = ()
    """For one that calls functions and does not wrap one: their positions and names."""


@dataclass
class Arguments:
    positional: list[Value] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)
    rest: Value | None = None
    """Stands for any number of further ones, as after a `*`."""


_JIT = Transform(stages=True, compiles=True)
_STAGE = Transform(stages=True)
_MAP = Transform(maps=True, options=("in_axes",))
_GRAD = Transform(differentiates=True, options=("argnums",))


def _filtered(transform: Transform) -> Transform:
    return dataclasses.replace(transform, filters=True)


def _calling(*functions: tuple[int, str], repeats: bool = False) -> Transform:
    return Transform(stages=True, repeats=repeats, functions=functions)


_TABLE = {
    _JIT: "jax.jit jax.pjit jax.experimental.pjit.pjit flax.nnx.jit catalyst.qjit pennylane.qjit",
    dataclasses.replace(_JIT, maps=True, options=("axis_name",)): "jax.pmap",
    _STAGE: "jax.checkpoint jax.remat jax.ad_checkpoint.checkpoint jax.ad_checkpoint.remat "
    "jax.experimental.checkify.checkify",
    Transform(maps=True): "jax.shard_map jax.experimental.shard_map.shard_map jax.numpy.vectorize",
    Transform(stages=True, gives_arrays=False, options=("static_argnums",)): "jax.make_jaxpr",
    _MAP: "jax.vmap",
    _GRAD: "jax.grad jax.value_and_grad jax.jacfwd jax.jacrev jax.jacobian jax.hessian",
    _filtered(_JIT): "equinox.filter_jit equinox.filter_pmap flax.nnx.pmap",
    _filtered(_MAP): "equinox.filter_vmap flax.nnx.vmap",
    _filtered(
        _GRAD
    ): "equinox.filter_grad equinox.filter_value_and_grad flax.nnx.grad flax.nnx.value_and_grad",
    _calling((0, "f"), repeats=True): "jax.lax.scan jax.lax.map haiku.scan",
    _calling((0, "fn")): "jax.lax.associative_scan",
    _calling((2, "body_fun"), repeats=True): "jax.lax.fori_loop haiku.fori_loop",
    _calling((0, "cond_fun"), (1, "body_fun"), repeats=True): "jax.lax.while_loop haiku.while_loop",
    _calling((1, "true_fun"), (2, "false_fun")): "jax.lax.cond haiku.cond",
    _calling((1, "branches")): "jax.lax.switch haiku.switch",
    _calling((0, "kernel")): "jax.experimental.pallas.pallas_call",
    dataclasses.replace(_calling((0, "fun")), gives_arrays=False): "jax.eval_shape",
    Transform(differentiates=True, functions=((0, "fun"),)): "jax.jvp jax.vjp jax.linearize",
}
TRANSFORMS = {
    name: dataclasses.replace(each, name=name) for each, names in _TABLE.items() for name in names.split()
}

UNSEEN_OPTIONS = "**"
"""Among the options, where some came from a dictionary."""
_STATIC = ("static_argnums", "static_argnames", "static_broadcasted_argnums", "excluded")


def entered(transform: Transform, context: Context) -> Context:
    level = context.level + 1
    is_stronger = (
        not context.via or context.is_presumed or not (context.is_staged or transform.differentiates)
    )
    return context._replace(
        level=level,
        via=transform.name if is_stronger else context.via,
        is_staged=transform.stages or context.is_staged,
        is_presumed=False,
        entry=transform.name,
        loop_level=level if transform.repeats else context.loop_level,
    )


def static_slots(function: Transformed, names: Sequence[str]) -> set[object] | None:
    """The positions and the names of its static arguments, or None if they cannot be told."""
    options = dict(function.options)
    slots: set[object] = set()
    for name in _STATIC:
        if name in options:
            if (given := _constants(options[name])) is None:
                return None
            slots.update(
                each % len(names) if isinstance(each, int) and each < 0 and names else each for each in given
            )
    for index, name in enumerate(names):
        if index in slots or name in slots:
            slots.update((index, name))
    return None if UNSEEN_OPTIONS in options else slots


def traced(function: Transformed, given: Arguments, names: Sequence[str], level: int) -> Arguments:
    """The arguments as the wrapped function gets them. `names` are those of its positional parameters."""
    transform, options = function.transform, dict(function.options)
    static = static_slots(function, names)
    is_sure = static is not None and not transform.filters and not options.keys() & {"autograph"}
    chosen = _constants(options["argnums"]) if "argnums" in options else [0]

    def convert(slot: int | str | None, value: Value) -> Value:
        if slot in (static or ()) or (isinstance(value, Constant) and value.value is None):
            return value
        is_known = is_sure and (slot is not None or not static)
        if transform.differentiates:
            if not transform.functions and slot not in (chosen or ()):
                return value
        elif not transform.stages:
            axis = _axis(options, slot)
            if isinstance(axis, Constant) and axis.value is None:
                return value
            is_known &= isinstance(axis, Constant)
        return _tracer(value, transform, level, is_known=is_known)

    return Arguments(
        [convert(index, each) for index, each in enumerate(given.positional)],
        {name: convert(name, each) for name, each in given.keywords.items()},
        given.rest and convert(None, given.rest),
    )


def _tracer(value: Value, transform: Transform, level: int, *, is_known: bool) -> Value:
    abstract = value.abstract or not transform.differentiates
    differentiated = value.differentiated or transform.differentiates
    if isinstance(value, Instance):
        if "typing.NamedTuple" in value.of.foreign_bases() and is_known:
            return Record(abstract=abstract, differentiated=differentiated)
        return Instance(of=value.of, level=level, abstract=abstract, differentiated=differentiated)
    form = max(value.form, Form.TREE if is_known else Form.OPAQUE)
    leaf = Value(form=form, abstract=abstract, differentiated=differentiated)
    if isinstance(value, Container):
        return Container(
            element=leaf, is_mapping=value.is_mapping, abstract=abstract, differentiated=differentiated
        )
    return Record(abstract=abstract, differentiated=differentiated) if isinstance(value, Record) else leaf


def result_of(transform: Transform, given: Arguments, inner: Value, context: Context) -> Value:
    """What a transformed function gives its caller."""
    if not transform.gives_arrays:
        return Value()
    sources = [*given.positional, *given.keywords.values(), *filter(None, [given.rest])]
    if context.level == 0:
        is_computed = transform.compiles or inner.computed
        return Value(form=Form.TREE, computed=True) if is_computed else Value()
    return derived(Form.OPAQUE if transform.filters else Form.TREE, sources, abstract=context.is_staged)


def _axis(options: Mapping[str, Value], slot: int | str | None) -> Value:
    axes = options.get("in_axes", Constant(value=0))
    if isinstance(slot, str):
        return Constant(value=0)
    if isinstance(axes, Container) and axes.items is not None and slot is not None and slot < len(axes.items):
        return axes.items[slot]
    return axes


def _constants(value: Value) -> list[object] | None:
    items = value.items if isinstance(value, Container) else [value]
    if items is None or not all(isinstance(each, Constant) for each in items):
        return None
    return [each.value for each in items if isinstance(each, Constant) and each.value is not None]
