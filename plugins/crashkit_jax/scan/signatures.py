"""Matches arguments to parameters, and makes some up for a function whose callers are in other files."""

from __future__ import annotations

import ast
import re

from crashkit_jax.scan import values
from crashkit_jax.scan.transforms import Arguments
from crashkit_jax.scan.values import UNKNOWN, Constant, Container, Form, Function, Instance, Partial, Value

_ARRAY = re.compile(r"(?:\w+\.)*(?:Array|ndarray|ArrayLike)|\w+\[(?:\w+\.)*Array, .*")


def positional_parameters(node: values.Definition) -> list[ast.arg]:
    return [*node.args.posonlyargs, *node.args.args]


def open_parameters(callee: Value) -> tuple[Function | None, int, set[str]]:
    """The function underneath, how many of its positional parameters are taken, and which others."""
    taken, named = 0, set[str]()
    while isinstance(callee, Partial | values.Transformed):
        if isinstance(callee, Partial):
            taken += len(callee.positional)
            named.update(name for name, _ in callee.keywords)
        callee = callee.function
    if isinstance(callee, Instance) and not isinstance(
        method := callee.of.member("__call__"), Instance | None
    ):
        callee, taken = values.innermost(method), taken + 1
    return (callee if isinstance(callee, Function) else None), taken, named


def open_names(callee: Value) -> list[str]:
    function, taken, _ = open_parameters(callee)
    return [each.arg for each in positional_parameters(function.node)[taken:]] if function else []


def made_up(callee: Value) -> Arguments:
    """The fewest with which it can be called. A parameter that has a default may never be given."""
    function, taken, named = open_parameters(callee)
    if function is None:
        return Arguments()
    signature, parameters = function.node.args, positional_parameters(function.node)
    given = Arguments(rest=UNKNOWN if signature.vararg else None)
    is_positional = True
    for each in parameters[taken : len(parameters) - len(signature.defaults)]:
        if each.arg in named:
            is_positional = False
        elif is_positional:
            given.positional.append(_from_annotation(each, function))
        else:
            given.keywords[each.arg] = _from_annotation(each, function)
    for each, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
        if default is None and each.arg not in named:
            given.keywords[each.arg] = _from_annotation(each, function)
    return given


def _from_annotation(parameter: ast.arg, function: Function) -> Value:
    if parameter.arg == "self" and function.owner is not None:
        return Instance(of=function.owner)
    annotation = parameter.annotation
    found = function.scope.find(annotation.id) if isinstance(annotation, ast.Name) else None
    return Instance(of=found.value.of) if found and isinstance(found.value, values.Type) else UNKNOWN


def is_annotated_as_array(parameter: ast.arg) -> bool:
    return (
        parameter.annotation is not None and _ARRAY.fullmatch(ast.unparse(parameter.annotation)) is not None
    )


def bind(function: Function, given: Arguments, *, is_traced: bool) -> dict[str, Value]:
    """Only what can change the findings is kept, so that most calls share one analysis."""
    signature, parameters = function.node.args, positional_parameters(function.node)
    defaults = [
        *[None] * (len(parameters) - len(signature.defaults)),
        *signature.defaults,
        *signature.kw_defaults,
    ]
    bound = {}
    for index, (each, default) in enumerate(zip([*parameters, *signature.kwonlyargs], defaults, strict=True)):
        if index < min(len(parameters), len(given.positional)):
            value = given.positional[index]
        elif each.arg in given.keywords:
            value = given.keywords[each.arg]
        elif given.rest is not None:
            value = given.rest if default is None and index < len(parameters) else UNKNOWN
        else:
            value = Constant(value=default.value) if isinstance(default, ast.Constant) else UNKNOWN
        if value.abstract and type(value) is Value and not value.form and is_annotated_as_array(each):
            value = values.derived(Form.ARRAY, [value])
        bound[each.arg] = _essence(value, is_traced)
    if signature.vararg:
        extra = [_essence(each, is_traced) for each in given.positional[len(parameters) :]]
        rest = [] if given.rest is None else [given.rest]
        bound[signature.vararg.arg] = values.container([*extra, *rest], is_exact=not rest)
    if signature.kwarg:
        bound[signature.kwarg.arg] = Container(is_mapping=True)
    return bound


def _essence(value: Value, is_traced: bool) -> Value:
    if isinstance(value, Constant):
        return value if is_traced and (value.value is None or isinstance(value.value, bool)) else UNKNOWN
    if is_traced:
        return value
    if isinstance(value, Container):
        return values.derived(Form.OPAQUE, [value])
    return UNKNOWN if value.counts or value.ragged else value
