"""What the interpreter knows about an expression."""

from __future__ import annotations

import ast
import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import msgspec

if TYPE_CHECKING:
    from crashkit_jax.scan.frames import Loop, Scope
    from crashkit_jax.scan.transforms import Transform

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_MAX_ITEMS = 16


class Form(enum.IntEnum):
    OPAQUE = 0
    """Perhaps no array at all, such as a field of a pytree, which may be static."""
    TREE = 1
    """An array, or a container with nothing but arrays in it."""
    ARRAY = 2
    MASK = 3


class Value(msgspec.Struct, frozen=True, kw_only=True, cache_hash=True):
    """The flags hold for whatever arrays it is or contains."""

    form: Form = Form.OPAQUE
    abstract: bool = False
    """Without a concrete value, as under `jit` or `vmap`."""
    differentiated: bool = False
    """Under `grad` alone a tracer still has its value, so Python can branch on it."""
    computed: bool = False
    """On the host: a result of JAX's, for which the device may still be working."""
    counts: bool = False
    """A number that is another at each step of a Python loop."""
    ragged: bool = False
    """An array whose shape depends on such a number."""

    @property
    def is_abstract(self) -> bool:
        return self.abstract and self.form > Form.OPAQUE

    @property
    def is_tracer(self) -> bool:
        return (self.abstract or self.differentiated) and self.form > Form.OPAQUE


UNKNOWN = Value()


class Constant(Value, frozen=True, kw_only=True):
    value: object


class Named(Value, frozen=True, kw_only=True):
    """Something imported or built in, by its full name."""

    name: str


class Container(Value, frozen=True, kw_only=True):
    element: Value = UNKNOWN
    items: tuple[Value, ...] | None = None
    """Of a short sequence that was written out."""
    level: int | None = None
    """How many traces deep it was made, if it is a plain list, set or dictionary."""
    is_mapping: bool = False


class Record(Value, frozen=True, kw_only=True):
    """A named tuple, which has no static fields."""


class Function(Value, frozen=True, kw_only=True):
    node: Definition
    scope: Scope
    owner: Class | None = None
    loop: Loop | None = None
    """The one in which it was defined."""


class Partial(Value, frozen=True, kw_only=True):
    """Also a bound method."""

    function: Value
    positional: tuple[Value, ...] = ()
    keywords: tuple[tuple[str, Value], ...] = ()


class Origin(NamedTuple):
    scope: Scope
    loop: Loop | None


class Transformed(Value, frozen=True, kw_only=True):
    function: Value
    transform: Transform
    node: ast.expr
    options: tuple[tuple[str, Value], ...] = ()
    made: Origin | None = None
    """Unless that happens only under a condition, as when a cache misses."""


@dataclass(eq=False)
class Class:
    bases: Sequence[Value]
    members: dict[str, Value] = field(default_factory=dict)
    fields: dict[str, Value] = field(default_factory=dict)
    """The functions and containers that its methods store in `self`."""

    def lineage(self) -> list[Class]:
        found = [self]
        for each in found:
            found += [base.of for base in each.bases if isinstance(base, Type) and base.of not in found]
        return found

    def foreign_bases(self) -> set[str]:
        """Those from other files, with an empty name for any that is unknown."""
        bases = (base for each in self.lineage() for base in each.bases if not isinstance(base, Type))
        return {base.name if isinstance(base, Named) else "" for base in bases} - {"object", "abc.ABC"}

    def member(self, name: str) -> Value | None:
        return next((each.members[name] for each in self.lineage() if name in each.members), None)


class Type(Value, frozen=True, kw_only=True):
    of: Class


class Instance(Value, frozen=True, kw_only=True):
    of: Class
    level: int = 0


def derived(form: Form, sources: Iterable[Value], *, abstract: bool = False) -> Value:
    """What is computed from the sources."""
    differentiated = computed = False
    for each in sources:
        if each is not UNKNOWN:
            abstract |= each.abstract
            differentiated |= each.differentiated
            computed |= each.computed
    if not (abstract or differentiated or computed):
        return UNKNOWN
    differentiated &= form != Form.MASK
    return Value(form=form, abstract=abstract, differentiated=differentiated, computed=computed)


def container(
    items: Sequence[Value], *, is_exact: bool = False, level: int | None = None, is_mapping: bool = False
) -> Container:
    element = derived(min((each.form for each in items), default=Form.OPAQUE), items)
    kept = tuple(map(_flat, items)) if is_exact and len(items) <= _MAX_ITEMS else None
    return Container(
        abstract=element.abstract,
        differentiated=element.differentiated,
        computed=element.computed,
        element=element,
        items=kept,
        level=level,
        is_mapping=is_mapping,
    )


def _flat(value: Value) -> Value:
    """Values nest two deep at most, so that comparing them stays cheap."""
    if isinstance(value, Container) and any(isinstance(each, Container) for each in value.items or ()):
        return msgspec.structs.replace(value, items=None)
    return value


def element_of(value: Value) -> Value:
    """What indexing, unpacking or iterating gives."""
    return value.element if isinstance(value, Container) else derived(value.form, [value])


def holds_tracer(value: Value) -> bool:
    if isinstance(value, Container):
        return value.element.is_tracer or any(map(holds_tracer, value.items or ()))
    return value.is_tracer


def either(first: Value, second: Value) -> Value:
    """Where two paths meet. A tracer on one of them is reason enough to report."""
    if first == second:
        return first
    if isinstance(first, Container) and isinstance(second, Container):
        if first.items is not None and second.items is not None and len(first.items) == len(second.items):
            return container(list(map(either, first.items, second.items)), is_exact=True)
        return container([first.element, second.element], level=first.level, is_mapping=first.is_mapping)
    if isinstance(first, Container) or isinstance(second, Container):
        return derived(Form.OPAQUE, (first, second))
    if first.is_tracer and second.is_tracer:
        return derived(min(first.form, second.form), (first, second))
    if first.is_tracer or second.is_tracer:
        tracer, other = (first, second) if first.is_tracer else (second, first)
        is_optional = isinstance(other, Constant) and other.value is None
        return derived(Form.OPAQUE, [tracer]) if is_optional else tracer
    if isinstance(first, Transformed) or isinstance(second, Transformed):
        return first if isinstance(first, Transformed) else second
    return derived(Form.OPAQUE, (first, second))


def innermost(value: Value) -> Value:
    """The function under any partial applications and transformations."""
    while isinstance(value, Partial | Transformed):
        value = value.function
    return value


def jit_in(value: Value) -> Transformed | None:
    """The outermost transformation that compiles it."""
    while isinstance(value, Partial | Transformed):
        if isinstance(value, Transformed) and value.transform.compiles:
            return value
        value = value.function
    return None
