"""Passes that put a function's body in the place of its call, and a variable's value in the place of its name."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from crashkit.reduce.source.edits import Edit
from crashkit_julia.source import names, syntax
from crashkit_julia.source.program import Program
from crashkit_julia.source.search import Choice, Search
from crashkit_julia.source.syntax import Node

MAX_WIDTH = 92
"""Of Julia's style guides. A line is not saved at the price of a longer one."""


def inline_functions(search: Search) -> None:
    search.each(_inlined_calls)


def inline_variables(search: Search) -> None:
    search.each(_inlined_variables)


def shorten_functions(search: Search) -> None:
    def choices(program: Program) -> Iterator[Choice]:
        for node in program.nodes("function_definition"):
            if syntax.signature_of(node) and len(node.body) <= 1:
                text = f"{node.children[0].text} = {_value(node.body[0]) if node.body else 'nothing'}"
                if "\n" not in text and len(text) <= MAX_WIDTH:
                    yield Choice.at(node, node.to(text))

    search.each(choices)


def _inlined_calls(program: Program) -> Iterator[Choice]:
    for binding in program.bindings:
        signature = binding.name.parent
        definition = next(filter(syntax.is_function, binding.name.ancestors()), None)
        if definition is None or signature is not syntax.signature_of(definition) or signature is None:
            continue
        uses = program.names_around(definition).uses_of(binding)
        call = uses[0].parent if len(uses) == 1 and not definition.holds(uses[0]) else None
        if (
            call is None
            or call.type != "call_expression"
            or call.children[0] is not uses[0]
            or call.child("do_clause")
        ):
            continue
        if (values := _passed(signature, call)) is not None and (edits := _inlined(definition, call, values)):
            yield Choice(("call", binding.name.text, len(definition.body), call.text), edits)


def _passed(signature: Node, call: Node) -> dict[str, Node] | None:
    """The value of each parameter, or None if that is not plain to see."""
    formal, actual = signature.child("argument_list"), call.child("argument_list")
    if formal is None or actual is None or any(each.child("splat_expression") for each in (formal, actual)):
        return None
    ordered = [each for each in syntax.positional(actual) if each.type != "named_argument"]
    named = {
        each.children[0].text if each.children else each.text: each
        for each in actual.children
        if each not in ordered
    }
    values, places = {}, syntax.positional(formal)
    for index, parameter in enumerate(formal.children):
        name = next((each.text for each in names.targets(parameter)), "_")
        value = ordered[index] if index < min(len(ordered), len(places)) else named.get(name, parameter)
        if value is parameter and parameter.type != "named_argument":
            return None
        values[name] = value.children[-1] if value.type == "named_argument" else value
    return values if len(ordered) <= len(places) else None


def _inlined(definition: Node, call: Node, values: dict[str, Node]) -> Sequence[Edit]:
    body = definition.body if definition.type != "assignment" else definition.children[-1:]
    statement = next((each for each in (call, *call.ancestors()) if each.is_in("block")), call)
    if not body or any(each.type == "return_statement" for line in body[:-1] for each in line.walk()):
        return ()
    last = body[-1].children[0] if body[-1].type == "return_statement" and body[-1].children else body[-1]
    uses = [each for line in body for each in line.walk() if _is_variable(each) and each.text in values]
    counts = Counter(each.text for each in uses)
    assigned = {
        each.text
        for each in uses
        if each.parent and "assignment" in each.parent.type and each.parent.children[0] is each
    }
    stored = [name for name in counts if name in assigned or (counts[name] > 1 and values[name].children)]
    swaps = [each.to(syntax.as_operand(values[each.text], each)) for each in uses if each.text not in stored]

    def text(node: Node) -> str:
        return node.rewritten(each for each in swaps if node.start <= each.start < node.end)

    first = [f"{name} = {values[name].text}" for name in stored if values[name].text != name]
    first += map(text, body[:-1])
    scope = names.scope_of(call)
    if first and scope is not None and statement.holds(scope):
        return ()
    value = "nothing" if last.type == "return_statement" else syntax.as_operand(last, call, text(last))
    if "\n" not in value and _width(call, value) > MAX_WIDTH:
        return ()
    owner = next((each for each in (definition, *definition.ancestors()) if each.is_in("block")), definition)
    return [*([statement.before("\n".join([*first, ""]))] if first else []), call.to(value), owner.gone()]


def _inlined_variables(program: Program) -> Iterator[Choice]:
    counts = Counter((each.name.text, each.scope) for each in program.bindings)
    for binding in program.bindings:
        assignment = binding.name.parent
        if (
            assignment is None
            or assignment.type != "assignment"
            or counts[binding.name.text, binding.scope] > 1
        ):
            continue
        statement = (
            assignment.parent if assignment.is_in("const_statement", "local_statement") else assignment
        )
        if statement is None or not statement.is_in("block"):
            continue
        value, uses = assignment.children[-1], program.names_around(assignment).uses_of(binding)
        if not uses:
            yield Choice.at(statement, statement.to(value.text))
        elif len(uses) == 1 or not value.children or value.type == "string_literal":
            swaps = [_in_place(value, each) for each in uses]
            if all(_width(use, swap.text) <= MAX_WIDTH for use, swap in zip(uses, swaps, strict=True)):
                yield Choice(("variable", assignment.text, len(uses)), [statement.gone(), *swaps])


def _in_place(value: Node, use: Node) -> Edit:
    if use.parent is None or not use.is_in("string_interpolation"):
        return use.to(syntax.as_operand(value, use))
    plain = re.fullmatch(r'"([^"$]*)"|(\d+)', value.text)
    return use.parent.to((plain[1] or plain[2] or "") if plain else f"$({value.text})")


def _value(statement: Node) -> str:
    if statement.type == "return_statement":
        return statement.children[0].text if statement.children else "nothing"
    return statement.text


def _is_variable(node: Node) -> bool:
    is_keyword = (
        node.is_in("named_argument", "named_field") and node.parent and node.parent.children[0] is node
    )
    return node.type == "identifier" and not (
        names.is_field(node) or is_keyword or node.is_in("quote_expression")
    )


def _width(node: Node, text: str) -> int:
    """Of the line of `node`, with `text` in its place."""
    start, end = node.source.rfind(b"\n", 0, node.start) + 1, node.source.find(b"\n", node.end)
    line = (
        node.between(start, node.start).lstrip()
        + text
        + node.between(node.end, end if end >= 0 else node.end)
    )
    return max(map(len, line.split("\n")))
