"""Passes that remove statements, and that put the body of a loop, a branch or a macro in its place."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from crashkit.reduce.source.edits import Edit
from crashkit_julia.source import names, syntax
from crashkit_julia.source.program import Program, without_entries
from crashkit_julia.source.search import Choice, Search, without
from crashkit_julia.source.syntax import CLAUSES, IMPORTS, Node

STOP = "exit(0x00)"
"""Ends a candidate that has got past the failure. It is spelt as no one would, and is the last thing to go."""

_LOOPS = ("for_statement", "while_statement")
_WITH_BODY = (*_LOOPS, "if_statement", "let_statement", "compound_statement", "try_statement", "unparsed")


def drop_unused(search: Search) -> None:
    search.attempt(without(search.best, [each.node for each in search.program.unused]))


def drop_unread(search: Search) -> None:
    """All the assignments at once that nothing else needs."""
    statements = (each for block in search.program.nodes("block") for each in block.children)
    assignments = [each for each in statements if syntax.is_assignment(syntax.bare(each))]
    search.attempt(without(search.best, [each for each in assignments if not is_struct_field(each)]))


def drop_imports(search: Search) -> None:
    """Early, since loading packages is most of what a test costs."""

    def unnamed(program: Program) -> list[Node]:
        return [each for each in program.nodes(*IMPORTS) if each.is_in("block")]

    def entries(program: Program) -> Iterator[Choice]:
        for statement in program.nodes(*IMPORTS):
            listed = names.imported(statement)
            for each in listed if len(listed) > 1 else ():
                yield Choice(("import", each.text), [without_entries(statement, [each])])

    search.attempt(without(search.best, unnamed(search.program)))
    search.drop(unnamed)
    search.each(entries)


def drop_statements(search: Search) -> None:
    """From the outside in. The fields of a struct go elsewhere, together with their values."""
    for depth in itertools.count():

        def at_depth(program: Program, depth: int = depth) -> list[Node]:
            blocks = (each for each in program.nodes("block") if _depth(each) == depth)
            actions = [each.node for each in program.actions if each.node.text != STOP]
            vital = actions if len(actions) == 1 else ()
            found = (
                each for block in blocks for each in block.children if each.text != STOP and each not in vital
            )
            return [each for each in found if not is_struct_field(each) and each.type != "module_definition"]

        if all(_depth(each) < depth for each in search.program.nodes("block")):
            return
        search.drop(at_depth)


def drop_stops(search: Search) -> None:
    search.drop(lambda program: (each for each in program.nodes(*syntax.CALLS) if each.text == STOP))


def drop_lines(search: Search) -> None:
    """Of long strings, such as the IR of an `llvmcall`, and of what the grammar cannot read."""

    def lines(program: Program) -> Iterator[Node]:
        for node in program.nodes("unparsed", "string_literal", "prefixed_string_literal"):
            blocks = [each for each in node.children if each.type == "block"]
            for line in re.compile(rb"(?<=\n)[^\n]+(?=\n)").finditer(node.source, node.start, node.end):
                if not any(each.start < line.end() and line.start() < each.end for each in blocks):
                    yield Node("line", node.file, node.source, line.start(), line.end())

    search.drop(lines)


def hoist_bodies(search: Search) -> None:
    search.each(lambda program: (choice for each in program.nodes() for choice in _hoistings(each)))


def is_struct_field(statement: Node) -> bool:
    block = statement.parent
    return (
        block is not None
        and block.is_in("struct_definition")
        and not syntax.is_function(syntax.bare(statement))
    )


def _depth(block: Node) -> int:
    return sum(
        each.type == "block" and not each.is_in("module_definition", "source_file")
        for each in (block, *block.ancestors())
    )


def _hoistings(node: Node) -> Iterator[Choice]:
    if node.type == "macrocall_expression" and not is_struct_field(node):
        for inner in syntax.arguments_of(node)[-1:]:
            if node.is_in("block") or inner.type in _WITH_BODY:
                text = (
                    _text(inner) if inner.type == "compound_statement" and node.is_in("block") else inner.text
                )
                yield Choice(("macro", syntax.macro_name(node), inner.text), [node.to(text)])
    elif node.type in CLAUSES:
        yield Choice.at(node, node.gone())
    elif node.type in _WITH_BODY or node.child("do_clause"):
        statement = next((each for each in (node, *node.ancestors()) if each.is_in("block")), node)
        for part in (node, *(each for each in node.children if each.type in (*CLAUSES, "do_clause"))):
            if part.body:
                yield from _hoisted(node, part, statement)


def _hoisted(node: Node, part: Node, statement: Node) -> Iterator[Choice]:
    """Where the block is a value, its last statement stays there and the others go before."""
    *first, last = [*_bindings(part), *(_without_jumps(each, part) for each in part.body)]
    if statement is node:
        yield Choice.at(node, node.to("\n".join([*first, last])))
    else:
        value = node.to(syntax.as_operand(part.body[-1], node, last))
        yield Choice.at(node, value, *([statement.before("\n".join([*first, ""]))] if first else []))


def _text(node: Node) -> str:
    return "\n".join(each.text for each in node.body)


def _bindings(node: Node) -> Iterator[str]:
    """What the head of a `let` or of the first round of a `for` binds, if the body uses it."""
    used = {each.text for statement in node.body for each in statement.walk() if each.type == "identifier"}
    later = [each for each in node.children if each.type in ("let_binding", "for_binding")]
    for binding in list(later):
        later.remove(binding)
        target, value = binding.children[0], binding.children[-1]
        needed = used.union(each.text for other in later for each in other.walk())
        if binding.type == "let_binding":
            yield binding.text
        elif any(each.text in needed for each in names.targets(target)):
            while value.type == "range_expression":
                value = value.children[0]
            yield f"{target.text} = {value.text if value.is_in('range_expression') else f'first({value.text})'}"


def _without_jumps(statement: Node, loop: Node) -> str:
    edits: list[Edit] = [
        each.to("nothing")
        for each in statement.walk()
        if each.type in ("break_statement", "continue_statement")
        and next((outer for outer in each.ancestors() if outer.type in _LOOPS), None) is loop
    ]
    return statement.rewritten(edits)
