"""Julia as a tree. tree-sitter's grammar reads what it can, and the rest becomes `unparsed` statements.

Whatever the release of the grammar, the statements of a body are the children of a `block`, and there are no
comments. An `unparsed` statement has its identifiers and its blocks as children, so it can still be reduced.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import tree_sitter
import tree_sitter_julia

from crashkit.reduce.source.edits import Edit
from crashkit_julia.source import tokens

CALLS = ("call_expression", "broadcast_call_expression")
IMPORTS = ("using_statement", "import_statement")
TYPES = ("struct_definition", "abstract_definition", "primitive_definition")
CLAUSES = ("elseif_clause", "else_clause", "catch_clause", "finally_clause")
QUOTES = ("quote_statement", "quote_expression")

_PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_julia.language()))
_HEADED = ("module_definition", "function_definition", "macro_definition", "struct_definition")
_CONDITIONAL = ("while_statement", "if_statement", "elseif_clause")
_BARE = (
    "source_file",
    "compound_statement",
    "quote_statement",
    "try_statement",
    "else_clause",
    "finally_clause",
)
_WITH_LIST = ("for_statement", "let_statement", "do_clause", "catch_clause")
_CONSTANT_FIELD = re.compile(rb"(?m)^([ \t]+)const(?= +[^\n=]+$)")
_MAX_DEPTH = 150


@dataclass(eq=False, slots=True)
class Node:
    type: str
    file: str
    source: bytes = field(repr=False)
    start: int
    end: int
    children: Sequence[Node] = field(default=(), repr=False)
    parent: Node | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for child in self.children:
            child.parent = self

    @property
    def text(self) -> str:
        return self.between(self.start, self.end)

    @property
    def line(self) -> int:
        return self.source.count(b"\n", 0, self.start) + 1

    def between(self, start: int, end: int) -> str:
        return self.source[start:end].decode(errors="surrogateescape")

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            yield (each := pending.pop())
            pending += reversed(each.children)

    def ancestors(self) -> Iterator[Node]:
        node = self
        while node.parent is not None:
            yield (node := node.parent)

    def child(self, *types: str) -> Node | None:
        return next((each for each in self.children if each.type in types), None)

    def is_in(self, *types: str) -> bool:
        """Whether its parent has one of these types."""
        return self.parent is not None and self.parent.type in types

    def holds(self, other: Node) -> bool:
        return self.file == other.file and self.start <= other.start and other.end <= self.end

    @property
    def body(self) -> Sequence[Node]:
        return block.children if (block := self.child("block")) else ()

    def to(self, text: str) -> Edit:
        return Edit(self.file, self.start, self.end, text)

    def before(self, text: str) -> Edit:
        return Edit(self.file, self.start, self.start, text)

    def after(self, text: str) -> Edit:
        return Edit(self.file, self.end, self.end, text)

    def gone(self) -> Edit:
        """Removes a statement, with the semicolon that ends it."""
        rest = self.source[self.end : self.end + 8]
        return Edit(self.file, self.start, self.end + len(rest) - len(rest.lstrip(b"; ")))

    def rewritten(self, edits: Iterable[Edit]) -> str:
        """Its text after edits that lie within it."""
        parts, done = [], self.start
        for edit in sorted(edits, key=lambda each: (each.start, -each.end)):
            if edit.start >= done:
                parts += [self.between(done, edit.start), edit.text]
                done = edit.end
        return "".join([*parts, self.between(done, self.end)])


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


@functools.lru_cache(maxsize=256)
def parse(file: str, text: str) -> Node:
    source = encoded(text)
    top = _read(file, source, 0, len(source))
    if top is None:
        top = [node for each in tokens.statements(source) for node in _piecewise(file, source, each)]
    return Node("source_file", file, source, 0, len(source), _block(top))


def _read(file: str, source: bytes, start: int, end: int) -> Sequence[Node] | None:
    # The grammar lacks the constant fields of Julia 1.8, so it is shown a word of the same length.
    root = _PARSER.parse(_CONSTANT_FIELD.sub(rb"\1local", source[start:end]) + b"\n").root_node

    def converted(node: tree_sitter.Node, depth: int) -> Node:
        named = node.named_children if depth < _MAX_DEPTH else ()
        children = [converted(each, depth + 1) for each in named if not each.type.endswith("comment")]
        first, last = start + node.start_byte, min(start + node.end_byte, end)
        if node.type in (*CLAUSES, "block") and children:  # They take the space after them.
            last = children[-1].end
        return Node(node.type, file, source, first, last, _grouped(node.type, first, children))

    return None if root.has_error else converted(root, 0).body


def _grouped(type: str, start: int, children: list[Node]) -> list[Node]:
    if any(each.type == "block" for each in children):
        return [each for each in children if each.type != "block" or each.children]
    if type in _HEADED or type in _CONDITIONAL:
        header = 1
    elif type in _WITH_LIST:
        header = _listed(start, children)
    elif type in _BARE:
        header = 0
    else:
        return children
    body = [each for each in children[header:] if each.type not in CLAUSES]
    return [*children[:header], *_block(body), *(each for each in children if each.type in CLAUSES)]


def _listed(start: int, children: Sequence[Node]) -> int:
    """How many children stand on the keyword's line, or follow those with commas."""
    for index, each in enumerate(children):
        gap = each.source[children[index - 1].end if index else start : each.start]
        if (b"," not in gap) if index else (b"\n" in gap or b";" in gap):
            return index
    return len(children)


def _block(body: Sequence[Node]) -> list[Node]:
    return [Node("block", body[0].file, body[0].source, body[0].start, body[-1].end, body)] if body else []


def _piecewise(file: str, source: bytes, statement: tokens.Statement, depth: int = 0) -> Sequence[Node]:
    if (read := _read(file, source, statement.start, statement.end)) is not None:
        return read
    blocks = [
        block
        for body in (statement.bodies if depth < _MAX_DEPTH // 4 else ())
        for block in _block([node for each in body for node in _piecewise(file, source, each, depth + 1)])
    ]
    words = [
        Node("identifier", file, source, each.start, each.end)
        for each in tokens.tokens(source[: statement.end], statement.start)
        if each.sort == "word" and not any(block.start <= each.start < block.end for block in blocks)
    ]
    is_module = words and source.startswith((b"module ", b"baremodule "), statement.start)
    children = sorted([*words, *blocks], key=lambda each: each.start)
    type = "module_definition" if is_module else "unparsed"
    return [Node(type, file, source, statement.start, statement.end, children)]


def macro_name(node: Node) -> str | None:
    """Without its `@` and its module."""
    name = node.child("macro_identifier") if node.type == "macrocall_expression" else None
    return name.text.lstrip("@").rpartition(".")[2] if name else None


def arguments_of(node: Node) -> Sequence[Node]:
    """Of a call or a macro."""
    listed = node.child("argument_list", "macro_argument_list")
    return listed.children if listed else ()


def bare(node: Node) -> Node:
    """A statement without the macros and the `const`, `global` or `local` before it."""
    while True:
        if node.type == "macrocall_expression" and arguments_of(node):
            node = arguments_of(node)[-1]
        elif node.type in ("const_statement", "global_statement", "local_statement") and node.children:
            node = node.children[-1]
        else:
            return node


def signature_of(node: Node) -> Node | None:
    """The call in the head of a method or a macro, of either form."""
    if node.type not in ("function_definition", "macro_definition", "assignment") or not node.children:
        return None
    head = node.children[0]
    while head.type in ("signature", "where_expression", "typed_expression") and head.children:
        head = head.children[0]
    return head if head.type == "call_expression" else None


def is_function(node: Node) -> bool:
    return node.type in ("function_definition", "macro_definition") or signature_of(node) is not None


def is_assignment(node: Node) -> bool:
    return node.type == "assignment" and signature_of(node) is None


def positional(listed: Node) -> list[Node]:
    """The elements of a list that come before its semicolon."""
    before, end = [], listed.start
    for each in listed.children:
        if b";" in listed.source[end : each.start]:
            break
        before.append(each)
        end = each.end
    return before


def without_elements(listed: Node, unwanted: Sequence[Node]) -> Edit:
    """For what has commas between brackets."""
    first = positional(listed)
    kept = [each.text for each in first if each not in unwanted]
    named = [each.text for each in listed.children[len(first) :] if each not in unwanted]
    comma = "," if listed.type == "tuple_expression" and len(kept) == 1 and not named else ""
    inside = ", ".join(kept) + comma + ("; " + ", ".join(named) if named else "")
    return listed.to(f"{listed.text[0]}{inside}{listed.text[-1]}")


def as_operand(node: Node, place: Node, text: str | None = None) -> str:
    """The text of `node`, in parentheses if it needs them to stand in the place of another."""
    text = node.text if text is None else text
    is_tight = node.type == "identifier" or node.type.endswith("_literal") or node.type in _TIGHT
    is_last = (
        place.is_in("assignment", "named_argument") and place.parent and place.parent.children[-1] is place
    )
    is_listed = place.is_in("argument_list") and node.type not in (
        "macrocall_expression",
        "open_tuple",
        "assignment",
    )
    return text if is_tight or is_last or is_listed or place.is_in("block") else f"({text})"


_TIGHT = (
    *CALLS,
    *("field_expression", "index_expression", "parametrized_type_expression", "parenthesized_expression"),
    *("tuple_expression", "vector_expression", "matrix_expression", "comprehension_expression"),
)
