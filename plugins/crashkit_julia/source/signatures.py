"""Passes that change a function or a struct together with all its uses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from crashkit.reduce.source.edits import Edit
from crashkit_julia.source import names, syntax
from crashkit_julia.source.program import Program
from crashkit_julia.source.search import Choice, Search
from crashkit_julia.source.statements import is_struct_field
from crashkit_julia.source.syntax import CALLS, Node


def drop_parameters(search: Search) -> None:
    search.each(_without_parameters)


def drop_fields(search: Search) -> None:
    search.each(_without_fields)


def drop_annotations(search: Search) -> None:
    """Of types. A field keeps its own: without it, the field would be another kind of thing."""

    def choices(program: Program) -> Iterator[Choice]:
        for node in program.nodes("typed_expression", "where_expression", "binary_expression"):
            statement = next((each for each in (node, *node.ancestors()) if each.is_in("block")), node)
            is_supertype = node.is_in("type_head") or (node.is_in("curly_expression") and "<:" in node.text)
            is_annotation = node.type != "binary_expression" and not is_struct_field(statement)
            if (is_supertype or is_annotation) and not _is_for_ccall(node):
                yield Choice.at(node, node.to(node.children[0].text))

    search.each(choices)


def _without_parameters(program: Program) -> Iterator[Choice]:
    for definition in filter(syntax.is_function, program.nodes()):
        signature = syntax.signature_of(definition)
        formal = signature and signature.child("argument_list")
        if signature is None or formal is None:
            continue
        name, places = signature.children[0].text, syntax.positional(formal)
        used = {each.text for each in program.names_around(definition).local if definition.holds(each)}
        idle = [each for each in formal.children if used.isdisjoint(one.text for one in names.targets(each))]
        for going in _all_then_each(idle):
            indices = [index for index, each in enumerate(places) if each in going]
            keywords = [one.text for each in going if each not in places for one in names.targets(each)]
            edits = [syntax.without_elements(formal, going)]
            for listed in _lists_for(program, name, signature):
                edits += _without_values(listed, indices, keywords)
            yield Choice(("parameter", name, *(each.text for each in going)), edits)


def _without_fields(program: Program) -> Iterator[Choice]:
    for struct in program.nodes("struct_definition"):
        name = next(each.text for each in struct.walk() if each.type == "identifier")
        fields = list(filter(is_struct_field, struct.body))
        read = {each.text for each in program.nodes("identifier") if names.is_field(each)}
        labels = {each: [one.text for one in names.targets(syntax.bare(each))] for each in fields}
        constructors = [each for each in struct.walk() if each.type in CALLS and _callee(each) == "new"]
        for going in _all_then_each([each for each in fields if read.isdisjoint(labels[each])]):
            indices = [fields.index(each) for each in going]
            keywords = [label for each in going for label in labels[each]]
            lists = [each.child("argument_list") for each in constructors] or _lists_for(program, name, None)
            edits = [
                edit
                for each in lists
                if each
                for edit in _without_values(each, indices, keywords, len(fields))
            ]
            yield Choice(
                ("field", name, *(each.text for each in going)), [*(each.gone() for each in going), *edits]
            )


def _all_then_each(nodes: Sequence[Node]) -> list[Sequence[Node]]:
    return [*([nodes] if len(nodes) > 2 else []), *([each] for each in nodes)]


def _lists_for(program: Program, name: str, signature: Node | None) -> Iterator[Node]:
    """The arguments of each call, or their types, as in `precompile(f, (A, B))` and `cufunction(f, Tuple{A,B})`."""
    for call in program.nodes(*CALLS):
        listed = call.child("argument_list")
        is_definition = any(syntax.signature_of(each) is call for each in call.ancestors())
        if listed is None or is_definition:
            continue
        if _callee(call) == name:
            yield listed
        for first, second in zip(listed.children, listed.children[1:], strict=False):
            types = second.child("curly_expression") if second.text.startswith("Tuple{") else second
            if (
                signature
                and first.text == name
                and types
                and types.type in ("curly_expression", "tuple_expression")
            ):
                yield types


def _without_values(
    listed: Node, indices: Sequence[int], keywords: Sequence[str], count: int | None = None
) -> list[Edit]:
    ordered = [each for each in syntax.positional(listed) if each.type != "named_argument"]
    going = [each for index, each in enumerate(ordered) if index in indices and count in (None, len(ordered))]
    going += [
        each
        for each in listed.children
        if each not in ordered and each.text.partition("=")[0].strip() in keywords
    ]
    return [syntax.without_elements(listed, going)] if going else []


def _callee(call: Node) -> str:
    return call.children[0].text.partition("{")[0].rpartition(".")[2]


def _is_for_ccall(node: Node) -> bool:
    return any(syntax.macro_name(each) == "ccall" for each in node.ancestors())
