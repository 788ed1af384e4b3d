"""What the functions and methods of JAX, NumPy and Python give."""

from __future__ import annotations

import msgspec

from crashkit_jax.scan.frames import Call, Context
from crashkit_jax.scan.values import UNKNOWN, Container, Form, Named, Value, container, derived, element_of

ARRAY_MODULES = ("jax.numpy.", "jax.lax.", "jax.nn.", "jax.random.", "jax.scipy.", "jax.ops.", "jax.image.")
GENERATOR = "numpy.random.Generator"

STATIC_ATTRIBUTES = {"shape", "ndim", "size", "dtype", "itemsize", "nbytes", "weak_type", "sharding", "aval"}
ABOUT_TYPES = {
    *("shape", "ndim", "size", "dtype", "result_type", "issubdtype", "isdtype", "finfo", "iinfo", "isscalar"),
    *(
        "iscomplexobj",
        "isrealobj",
        "promote_types",
        "can_cast",
        "broadcast_shapes",
        "iterable",
        "min_scalar_type",
    ),
    *(
        "axis_size",
        "key_impl",
        "einsum_path",
        "padtype_to_pads",
        "conv_dimension_numbers",
        "get_printoptions",
    ),
}
"""They look at no value, in NumPy and in JAX alike."""
SHAPED_BY = {
    **dict.fromkeys(("zeros", "ones", "empty", "full"), ((0, "shape"),)),
    **dict.fromkeys(("normal", "uniform", "gumbel", "exponential", "randint"), ((1, "shape"),)),
    **dict.fromkeys(("reshape", "broadcast_to"), ((1, "shape"),)),
    "arange": ((0, "start"), (1, "stop"), (2, "step")),
    "eye": ((0, "N"), (1, "M")),
    "linspace": ((2, "num"),),
    "tile": ((1, "reps"),),
    "bernoulli": ((2, "shape"),),
    "split": ((1, "num"),),
    "one_hot": ((1, "num_classes"),),
    "top_k": ((1, "k"),),
    "dynamic_slice": ((2, "slice_sizes"),),
}
"""The arguments that decide the shape of a function's result."""

_MASKS = {
    *("isnan", "isinf", "isfinite", "isclose", "isin", "isposinf", "isneginf", "equal", "not_equal", "less"),
    *("less_equal", "greater", "greater_equal", "logical_and", "logical_or", "logical_not", "logical_xor"),
    *("any", "all", "allclose", "array_equal", "bernoulli"),
}
_MAY_STAY_CONCRETE = {
    *("array", "asarray", "psum", "bool_", "int32", "int64", "uint32", "float32", "float64"),
    *("with_sharding_constraint", "optimization_barrier"),
}
_SEQUENCES = {
    *("split", "array_split", "meshgrid", "nonzero", "broadcast_arrays", "unravel_index", "top_k", "unstack"),
    *("eigh", "eig", "svd", "qr", "slogdet", "lstsq", "triu_indices", "tril_indices", "diag_indices"),
}
_ARRAY_METHODS = {
    *("sum", "mean", "max", "min", "std", "var", "prod", "argmax", "argmin", "astype", "reshape", "ravel"),
    *(
        "flatten",
        "squeeze",
        "transpose",
        "swapaxes",
        "dot",
        "clip",
        "cumsum",
        "round",
        "conj",
        "take",
        "trace",
    ),
}
_KEEPING = {"abs", "sum", "min", "max", "pow", "round"}
_COLLECTING = {
    "list",
    "tuple",
    "set",
    "sorted",
    "reversed",
    "dict",
    "collections.defaultdict",
    "collections.deque",
}
_NORMS = {
    "optax.global_norm",
    "optax.tree.norm",
    "optax.tree_utils.tree_norm",
    "optax.tree_utils.tree_l2_norm",
}
_LEAVES = {"jax.tree.leaves", "jax.tree_util.tree_leaves", "jax.tree_leaves"}


def attribute(base: Value, name: str) -> Value:
    """Of an array or a pytree."""
    if name in STATIC_ATTRIBUTES:
        return UNKNOWN
    is_view = name in ("T", "mT", "real", "imag", "at") and base.form > Form.OPAQUE
    return derived(Form.ARRAY if is_view else Form.OPAQUE, [base])


def result(call: Call, context: Context) -> Value:
    """For a callee that is not defined in the file."""
    name, given = call.name, [*call.positional, *call.keywords.values()]
    if not name:
        return _of_method(call, given)
    short = name.rpartition(".")[2]
    if name.startswith((*ARRAY_MODULES, "numpy.")):
        if context.level == 0 and _is_ragged(call, short):
            return Value(ragged=True)
        if name.startswith("numpy."):
            is_generator = short in ("default_rng", "RandomState") and not context.is_staged
            return Named(name=GENERATOR) if is_generator else UNKNOWN
        return _of_jax(name, short, given, context)
    if name in _NORMS:
        return derived(Form.ARRAY, given)
    if name == "jax.device_get":
        return given[0] if given and given[0].is_tracer else UNKNOWN
    if name in _KEEPING and given:
        parts = given if len(call.positional) > 1 or name in ("abs", "round") else [element_of(given[0])]
        return derived(Form.ARRAY if any(each.form for each in parts) else Form.OPAQUE, parts)
    if name in _COLLECTING:
        level = None if name in ("tuple", "reversed") else context.level
        parts = [*map(element_of, call.positional[:1]), *call.keywords.values()]
        return container(parts, level=level, is_mapping=name.endswith("dict"))
    if name in _LEAVES and given:
        tree = element_of(given[0])
        return container([derived(Form.ARRAY if tree.form else Form.OPAQUE, [tree])])
    if name in ("zip", "enumerate"):
        parts = [element_of(each) for each in call.positional]
        return Container(element=container(parts if name == "zip" else [UNKNOWN, *parts[:1]], is_exact=True))
    if name == "range":
        return Container(element=Value(counts=True))
    return derived(Form.OPAQUE, given) if "." in name and not name.startswith("math.") else UNKNOWN


def _of_jax(name: str, short: str, given: list[Value], context: Context) -> Value:
    if short in ABOUT_TYPES or short[0].isupper() != (short == "PRNGKey") or ".initializers." in name:
        return UNKNOWN
    if short in _MAY_STAY_CONCRETE:
        return derived(Form.ARRAY if any(map(_has_array, given[:1])) else Form.OPAQUE, given[:1])
    is_staged = context.is_staged and not context.is_presumed
    value = derived(Form.MASK if short in _MASKS else Form.ARRAY, given, abstract=is_staged)
    if short == "stop_gradient":
        return msgspec.structs.replace(
            derived(Form.TREE if any(map(_has_array, given)) else Form.OPAQUE, given), differentiated=False
        )
    if context.level == 0:
        return Value(form=Form.ARRAY, computed=True)
    if short.endswith("_like"):
        value = msgspec.structs.replace(value, differentiated=False, abstract=is_staged)
    return container([value]) if short in _SEQUENCES and name != "jax.random.split" else value


def _has_array(value: Value) -> bool:
    return value.form > Form.OPAQUE or element_of(value).form > Form.OPAQUE


def _is_ragged(call: Call, short: str) -> bool:
    slots = ((0, "size"), (1, "size")) if short in ("rand", "randn") else SHAPED_BY.get(short, ())
    if short == "arange" and len(call.positional) > 1:
        return sum(each.counts for each in call.positional[:2]) == 1
    if call.name.startswith("numpy.random.") and short not in ("rand", "randn"):
        slots = ((2, "size"),)
    shapes = [found[1] for slot in slots if (found := call.argument(*slot))]
    parts = [
        part for each in shapes for part in (each.items or () if isinstance(each, Container) else [each])
    ]
    is_passed_on = short in ("array", "asarray") and any(each.ragged for each in call.positional[:1])
    return is_passed_on or any(each.counts for each in parts)


def _of_method(call: Call, given: list[Value]) -> Value:
    receiver, method = call.receiver, call.method
    if method in ("items", "values") and not given:
        value = element_of(receiver)
        return Container(element=container([UNKNOWN, value], is_exact=True) if method == "items" else value)
    if isinstance(receiver, Container) or method in ("keys", "item", "tolist"):
        return derived(Form.OPAQUE, [receiver]) if method in ("get", "pop", "copy") else UNKNOWN
    if method in ("any", "all"):
        return derived(Form.MASK, [receiver])
    if method in _ARRAY_METHODS and receiver.form == Form.MASK and method in ("reshape", "ravel", "flatten"):
        return receiver
    if method in _ARRAY_METHODS or (
        receiver.form == Form.ARRAY and method in ("set", "add", "get", "multiply")
    ):
        return derived(Form.ARRAY, [receiver])
    return derived(Form.OPAQUE, [call.callee, *given])
