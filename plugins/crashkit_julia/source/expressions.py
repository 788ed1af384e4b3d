"""Passes within a statement: an expression gives way to a part of itself, and literals get smaller."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from crashkit_julia.source import names, syntax
from crashkit_julia.source.program import Program
from crashkit_julia.source.search import Choice, Search
from crashkit_julia.source.statements import STOP, is_struct_field
from crashkit_julia.source.syntax import CALLS, Node

_COMPOUND = (
    *CALLS,
    *(
        "binary_expression",
        "unary_expression",
        "ternary_expression",
        "parenthesized_expression",
        "open_tuple",
    ),
    *("index_expression", "adjoint_expression", "juxtaposition_expression", "comprehension_expression"),
    *("tuple_expression", "vector_expression", "compound_assignment_expression", "macrocall_expression"),
    *("return_statement", "assignment", "string_literal", "string_interpolation"),
)
_LISTS = ("argument_list", "tuple_expression", "vector_expression")
_FOREIGN = ("ccall", "llvmcall", "Base.llvmcall", "Core.Intrinsics.llvmcall", "precompile")
"""Their arguments are a declaration, and to remove one is never to simplify."""
_SHAPED = ("ones", "zeros", "rand", "randn", "fill")
_VARIADIC = ("vcat", "hcat", "println", "print", "string", "max", "min", "tuple")


def take_operands(search: Search) -> None:
    def choices(program: Program) -> Iterator[Choice]:
        for node in _expressions(program, *_COMPOUND):
            for part in (each for each in _parts(node) if _may_stand_for(each, node, program)):
                yield Choice.at(node, node.to(syntax.as_operand(part, node)))

    search.each(choices)


def drop_elements(search: Search) -> None:
    """Of tuples and vectors, keywords, and the arguments of functions that take any number."""

    def choices(program: Program) -> Iterator[Choice]:
        for listed in _expressions(program, *_LISTS):
            elements = _optional(listed)
            half = len(elements) // 2
            halves = [elements[1:], elements[half:], elements[:half]] if len(elements) > 3 else []
            for going in (*halves, *([each] for each in elements)):
                yield Choice(
                    ("element", listed.text, going[0].start - listed.start, len(going)),
                    [syntax.without_elements(listed, going)],
                )

    search.each(choices)


def use_constants(search: Search) -> None:
    """In the place of a name or a call, where that lets a definition or a parameter go."""

    def choices(program: Program) -> Iterator[Choice]:
        functions = {name for each in program.items if syntax.is_function(each.core) for name in each.binds}
        for node in _expressions(program, *CALLS, "identifier", "field_expression", "index_expression"):
            is_value = node.is_in("argument_list", "binary_expression") or (
                node.is_in("assignment") and node.parent and node.parent.children[-1] is node
            )
            own = (
                each.text for each in node.walk() if each.text in program.bound and not names.is_field(each)
            )
            is_value = is_value and node.text not in functions
            if is_value and any(not each[0].isupper() for each in own) and not _is_declared(node):
                yield Choice.at(node, node.to("1"))

    search.each(choices)


def shrink_literals(search: Search) -> None:
    def choices(program: Program) -> Iterator[Choice]:
        for node in program.nodes("integer_literal", "float_literal", "string_literal"):
            if not _is_declared(node):
                yield from (Choice.at(node, node.to(each)) for each in _smaller(node))

    search.each(choices)


def _optional(listed: Node) -> list[Node]:
    elements = list(listed.children)
    if listed.type == "argument_list":
        callee = listed.parent.children[0].text if listed.parent else ""
        sizes = [each for each in elements[callee == "fill" :] if each.type == "integer_literal"]
        keywords = [each for each in elements if each.type == "named_argument"]
        return sizes[1:] if callee in _SHAPED else elements if callee in _VARIADIC else keywords
    return [] if len(elements) == 1 or _is_declared(listed) else elements


def _smaller(literal: Node) -> Sequence[str]:
    text = literal.text.replace("_", "")
    if literal.type == "string_literal":
        return ['""'] if len(text) > 12 else []
    if literal.type == "float_literal":
        return [] if text.startswith("0x") else ["1f0" if "f" in text else "1.0"]
    if not text.isdecimal() or len(text) > 18:  # Its digits decide its type.
        return []
    return [
        str(each) for each in dict.fromkeys((1, 2, int(text) // 8, int(text) // 2)) if 0 < each < int(text)
    ]


def _expressions(program: Program, *types: str) -> Iterator[Node]:
    """Those that are evaluated, as opposed to the heads of definitions and the left of assignments."""
    pending = list(program.roots.values())[::-1]
    while pending:
        node = pending.pop()
        if node.type in (*syntax.IMPORTS, "signature", "type_head", "unparsed") or node.text == STOP:
            pending += reversed([each for each in node.children if each.type == "block"])
            continue
        if node.is_in("block") and is_struct_field(node):
            continue
        if node.type in types and not syntax.is_function(syntax.bare(node)):
            yield node
        is_headed = node.type in ("assignment", "arrow_function_expression", "for_binding")
        pending += reversed(node.children[1:] if is_headed else node.children)


def _parts(node: Node) -> list[Node]:
    """The largest first, since it is the likeliest to hold the failure."""
    if node.type in (*CALLS, "macrocall_expression"):
        parts = [] if node.children[0].text in _FOREIGN else list(syntax.arguments_of(node))
    elif node.type in ("index_expression", "comprehension_expression"):
        is_typed_vector = node.children[0].text[0].isupper() and node.children[-1].type == "vector_expression"
        parts = list(node.children[-1].children if is_typed_vector else node.children[:1])
    elif node.type == "assignment":
        parts = list(node.children[-1:])
    elif node.type == "string_literal":
        parts = [inner for each in node.children for inner in each.children]
    elif node.type == "string_interpolation":
        parts = []
    else:
        parts = [each for each in node.children if each.type != "operator"]
    parts = [each.children[-1] if each.type in ("named_argument", "named_field") else each for each in parts]
    values = (
        each
        for each in parts
        if each.type not in ("parametrized_type_expression", "generator", "splat_expression")
    )
    wanted = (
        each
        for each in values
        if not (each.type == "identifier" and each.text[0].isupper() and len(each.text) > 1)
    )
    return sorted(wanted, key=lambda each: each.start - each.end)


def _may_stand_for(part: Node, node: Node, program: Program) -> bool:
    """A candidate that throws costs several that pass, since Julia compiles the code that prints the error."""
    is_pair = node.type == "binary_expression" and node.children[1].text == "=>"
    is_callee = node.parent is not None and node.is_in(*CALLS) and node.parent.children[0] is node
    is_index = (
        node.parent is not None and node.is_in("index_expression") and node.parent.children[0] is not node
    )
    if is_pair or is_index or node.is_in("field_expression") or (is_callee and part.type == "identifier"):
        return False
    if any(each.type in (*CALLS, "macrocall_expression") for each in part.walk()):
        return True
    if node.is_in("block"):
        return bool(part.children) and _is_last(node)
    if part.type.endswith("_literal") and node.type in (*CALLS, "macrocall_expression"):
        return node.children[0].text in program.bound and node.children[0].text[0].islower()
    return True


def _is_last(statement: Node) -> bool:
    """Then it may be the value of a function."""
    return (
        statement.parent is not None
        and statement.parent.children[-1] is statement
        and names.scope_of(statement) is not None
    )


def _is_declared(node: Node) -> bool:
    call = next((each for each in node.ancestors() if each.type in CALLS), None)
    return call is not None and call.children[0].text in _FOREIGN and node in syntax.arguments_of(call)[:3]
