"""Drops statements from the text, for a program whose syntax is newer than the Python that crashkit runs on."""

from __future__ import annotations

from collections.abc import Iterator

import tree_sitter_python

from crashkit.abilities.source import Project
from crashkit.reduce.engine import Problem
from crashkit.reduce.source.edits import Edit, Grammar, apply_in_chunks, edited, errors_in, text_of, walk

GRAMMAR = Grammar(tree_sitter_python.language())


def first_error(text: str) -> int | None:
    """The line."""
    return next((each.start_point[0] + 1 for each in errors_in(GRAMMAR.parse(text))), None)


def without_new_syntax(project: Project) -> Project:
    """What is new is nearly always about types, or in the text of a message."""

    def edits() -> Iterator[Edit]:
        for file, node in GRAMMAR.nodes(project):
            if node.type == "type_parameter" and node.parent and node.parent.type.endswith("_definition"):
                yield Edit.of(file, node)
            elif node.type == "type_alias_statement":
                yield Edit.of(file, node, f"{text_of(node.named_children[0]).partition('[')[0]} = object")
            elif node.type == "typed_parameter":
                yield Edit.of(file, node, text_of(node.named_children[0]))
            elif node.type == "typed_default_parameter":
                yield Edit.of(
                    file, node, f"{text_of(node.named_children[0])}={text_of(node.named_children[-1])}"
                )
            elif node.type == "interpolation" and any(each.type == "string" for each in walk(node)):
                yield Edit.of(file, node)
            if node.type == "function_definition" and (returned := node.child_by_field_name("return_type")):
                yield Edit(file, (returned.prev_sibling or returned).start_byte, returned.end_byte)

    return edited(project, edits())


def drop_statements(problem: Problem[Project]) -> None:
    def edits(project: Project) -> Iterator[Edit]:
        for file, node in GRAMMAR.nodes(project):
            if node.parent and node.parent.type in ("module", "block") and node.type != "pass_statement":
                is_first = node.parent.type == "block" and node.prev_named_sibling is None
                yield Edit.of(file, node, "pass" * is_first)

    apply_in_chunks(problem, edits)
