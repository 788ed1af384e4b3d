"""Turns each `MODULE("a.b")` in generated code into the name that the file has for it, or imports it."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.places import Places, stem_of
from crashkit.reduce.source.python.tree import Definition, expression, load, parse

MODULE = "MODULE"


def placeholder_in(node: ast.AST, function: str = MODULE) -> str | None:
    match node:
        case ast.Call(ast.Name(name), [ast.Constant(str(module))], []) if name == function:
            return module
    return None


def resolved(forest: Forest, places: Places, entry: str, aliases: Mapping[str, str]) -> Forest:
    changes: dict[int, ast.AST | list[ast.AST]] = {}
    added: dict[tuple[str, str], str] = {}
    before: dict[int, list[ast.AST]] = {}
    for node in forest.all(ast.Call):
        if (module := placeholder_in(node)) is None:
            continue
        file, parent, top = forest.file(node), forest.parent(node), forest.top(node)
        body = forest.trees[file].body
        earlier = body if isinstance(top, Definition) else body[: [*map(id, body)].index(id(top))]
        stem = stem_of(entry) if module == "__main__" else places.find(module)
        if isinstance(parent, ast.Attribute) and (name := _known_as(earlier, module, parent.attr)):
            changes[id(parent)] = load(name)
        elif isinstance(parent, ast.Attribute) and stem == stem_of(file):
            changes[id(parent)] = load(parent.attr)
        else:
            name = _known_as(earlier, module, None) or added.get((file, module))
            if name is None:
                alias = aliases.get(module) if aliases.get(module) not in forest.scopes.names else None
                name = added[file, module] = alias or module
                before.setdefault(id(top), [top])[-1:-1] = parse(
                    f"import {module}" + f" as {alias}" * bool(alias)
                ).body
            changes[id(node)] = expression(name)
    return forest.with_changes({**changes, **before})


def _known_as(statements: list[ast.stmt], module: str, member: str | None) -> str | None:
    wanted = f"{module}.{member}" if member else module
    for statement in statements:
        if isinstance(statement, ast.Import) and not member:
            for each in statement.names:
                if each.name == wanted or (not each.asname and each.name.startswith(f"{wanted}.")):
                    return each.asname or wanted
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            for each in statement.names:
                if f"{statement.module}.{each.name}" == wanted:
                    return each.asname or each.name
    return None
