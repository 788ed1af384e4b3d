"""Which names a Julia program binds and uses, as far as its text shows.

All modules share one set of global names here. Where that, or a macro, misleads, a candidate fails its test.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from crashkit_julia.source.syntax import (
    IMPORTS,
    QUOTES,
    TYPES,
    Node,
    arguments_of,
    is_function,
    macro_name,
    signature_of,
)

_SCOPES = (
    *("arrow_function_expression", "do_clause", "let_statement", "for_statement", "while_statement"),
    *("comprehension_expression", "generator", "catch_clause", *TYPES),
)
_LISTS = ("tuple_expression", "open_tuple", "argument_list", "parenthesized_expression", "curly_expression")
_UNPARSED_HEAD = re.compile(
    r"(?:@\w+ +)*(?:(?:function|macro|(?:mutable +)?struct|const) +([^\W\d][\w!]*)(?![\w!.])"
    r"|([^\W\d][\w!]*)(?:\(.*\)(?: +where .*?)?)? *=(?![=>]))"
)


@dataclass(frozen=True)
class Binding:
    name: Node
    scope: Node | None
    """None for a global."""
    start: int = 0
    """From where in its scope it can be used."""


@dataclass(frozen=True)
class Names:
    """Of one file."""

    bindings: tuple[Binding, ...]
    free: tuple[Node, ...]
    """The uses of names that no local scope binds."""
    local: tuple[Node, ...]
    """The other uses."""
    hints: tuple[Node, ...]
    """Symbols, and what follows the dot of what may be a module: they may name a global."""

    def uses_of(self, binding: Binding) -> list[Node]:
        name, scope = binding.name.text, binding.scope
        return [
            each
            for each in (self.local if scope else self.free)
            if each.text == name and (scope is None or scope.holds(each))
        ]


@functools.lru_cache(maxsize=256)
def names_in(root: Node) -> Names:
    nodes = list(root.walk())
    bindings = tuple(binding for node in nodes for binding in _bindings(node))
    binders = {each.name for each in bindings}
    by_name = defaultdict(list)
    for each in bindings:
        if each.scope:
            by_name[each.name.text].append((each.start, each.scope.end))
    free, local, hints = [], [], []
    for node in nodes:
        if node.type != "identifier" or node in binders or _is_label(node):
            continue
        if node.is_in("quote_expression", "prefixed_string_literal") or is_field(node):
            if not is_field(node) or qualifier_of(node)[:1].isupper():
                hints.append(node)
        elif any(start <= node.start < end for start, end in by_name.get(node.text, ())):
            local.append(node)
        else:
            free.append(node)
    return Names(bindings, tuple(free), tuple(local), tuple(hints))


def spelling(use: Node) -> str:
    """The name that defines it: `r"..."` calls the macro `r_str`."""
    return f"{use.text}_str" if use.is_in("prefixed_string_literal") else use.text


def is_field(node: Node) -> bool:
    return node.parent is not None and node.is_in("field_expression") and node.parent.children[0] is not node


def qualifier_of(field: Node) -> str:
    return field.parent.children[0].text.rpartition(".")[2] if field.parent else ""


def targets(pattern: Node) -> list[Node]:
    """The names that a parameter, or the left of an assignment, binds."""
    if pattern.type == "identifier":
        return [pattern]
    if pattern.type in _LISTS:
        return [name for each in pattern.children for name in targets(each)]
    if pattern.type == "macrocall_expression":
        return [name for each in arguments_of(pattern) for name in targets(each)]
    headed = ("typed_expression", "splat_expression", "named_argument", "named_field", "assignment")
    return targets(pattern.children[0]) if pattern.type in headed and pattern.children else []


def scope_of(node: Node) -> Node | None:
    for each in node.ancestors():
        is_unparsed_function = each.type == "unparsed" and each.text.startswith("function")
        if each.type in _SCOPES or each.type in QUOTES or is_function(each) or is_unparsed_function:
            return each
    return None


def imported(statement: Node) -> list[Node]:
    """The modules that a `using` or an `import` names, or else what it takes from one."""
    selected = statement.child("selected_import")
    return list(selected.children[1:] if selected else statement.children)


def origin_of(entry: Node) -> Node:
    """The path of the module that one of `imported` comes from."""
    if entry.parent is not None and entry.is_in("selected_import"):
        return entry.parent.children[0]
    return entry.children[0] if entry.type == "import_alias" else entry


def is_own(entry: Node) -> bool:
    return origin_of(entry).text.startswith((".", "Main."))


def last_name(node: Node) -> Node:
    return last_name(node.children[-1]) if node.children else node


def _bindings(node: Node) -> Iterator[Binding]:
    first = node.children[0] if node.children else None
    if first is None:
        return
    if is_function(node):
        yield from _of_function(node)
    elif node.type == "assignment" and not _is_option(node) and not _is_in_struct(node):
        scope = None if node.is_in("global_statement", "const_statement") else scope_of(node)
        if first.type == "parametrized_type_expression":  # An alias with parameters.
            yield from (Binding(each, node, node.start) for each in _type_variables(first.children[-1]))
            first = first.children[0]
        yield from (Binding(each, scope, node.end) for each in targets(first))
    elif node.type in ("for_binding", "let_binding") and (scope := scope_of(node)):
        start = node.end if scope.type.endswith("statement") else scope.start
        yield from (Binding(each, scope, start) for each in targets(first))
    elif node.type in ("arrow_function_expression", "do_clause", "catch_clause"):
        yield from (Binding(each, node, first.end) for each in targets(first))
    elif node.type == "local_statement" and first.type != "assignment" and not _is_in_struct(node):
        yield from (Binding(each, scope_of(node), node.end) for each in targets(first))
    elif node.type == "where_expression":
        scope = next((each for each in node.ancestors() if each.type != "where_expression"), node)
        scope = scope.parent if scope.type == "signature" else scope if is_function(scope) else node
        yield from (Binding(each, scope, node.start) for each in _type_variables(node.children[-1]))
    elif node.type in TYPES:
        while first.children:
            if first.type == "parametrized_type_expression":
                yield from (Binding(each, node, node.start) for each in _type_variables(first.children[-1]))
            first = first.children[0]
        yield Binding(first, None)
    elif node.type == "module_definition":
        yield Binding(first, None)
    elif node.type in IMPORTS:
        entries = (each for each in imported(node) if not is_own(each) or each.type == "import_alias")
        yield from (Binding(last_name(each), None) for each in entries)
    elif macro_name(node) == "enum":
        listed = (each for argument in arguments_of(node) for each in argument.body or (argument,))
        yield from (
            Binding(name, None) for each in listed if each.type != "assignment" for name in targets(each)
        )
    elif node.type == "unparsed" and (head := _UNPARSED_HEAD.match(node.text)):
        named = [each for each in node.children if each.text == (head[1] or head[2])]
        yield from (Binding(each, scope_of(node), node.start) for each in named[:1])


def _of_function(node: Node) -> Iterator[Binding]:
    signature, head = signature_of(node), node.children[0]
    name = signature.children[0] if signature else head.children[0] if head.children else head
    if name.type == "identifier":
        scope = scope_of(node)
        yield Binding(name, scope, scope.start if scope else 0)
    elif name.type in _LISTS:  # A callable object, or the parameters of a function without a name.
        yield from (Binding(each, node, name.end) for each in targets(name))
    for parameter in arguments_of(signature) if signature else ():
        yield from (Binding(each, node, parameter.end) for each in targets(parameter))


def _type_variables(node: Node) -> list[Node]:
    listed = node.children if node.type == "curly_expression" else (node,)
    names = (each.children[0] if each.type == "binary_expression" else each for each in listed)
    return [each for each in names if each.type == "identifier"]


def _is_option(assignment: Node) -> bool:
    """As in `@cuda threads=32 kernel()`."""
    listed = assignment.parent
    if listed is None or listed.parent is None or listed.type != "macro_argument_list":
        return False
    return listed.children[-1] is not assignment and macro_name(listed.parent) != "enum"


def _is_in_struct(node: Node) -> bool:
    scope = scope_of(node)
    return scope is not None and scope.type == "struct_definition"


def _is_label(node: Node) -> bool:
    """It names a keyword, a field or an export, and needs no binding."""
    parent = node.parent
    if parent is None:
        return False
    is_first = parent.children[0] is node and parent.start == node.start
    if is_first and (
        node.is_in("named_argument", "named_field") or (node.is_in("assignment") and _is_option(parent))
    ):
        return True
    for each in node.ancestors():
        if each.type in (*IMPORTS, "export_statement", "public_statement"):
            return True
        if each.type == "block":
            is_field_name = parent is each or is_first or node.is_in("macro_argument_list", "local_statement")
            return is_field_name and each.is_in("struct_definition") and not node.is_in(*_APPLIED)
    return False


_APPLIED = ("parametrized_type_expression", "call_expression", "field_expression")
