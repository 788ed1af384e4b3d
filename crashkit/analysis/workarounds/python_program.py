"""Finds where a Python program uses a library's function, under whatever name and in whatever form."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from crashkit.abilities.remedies import Case
from crashkit.analysis.workarounds.python_file import Edit, PythonFile, imported_by

_PARTIAL = r"functools\.partial|jax\.tree_util\.Partial"
_MAX_ALIASES = 6

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Use:
    """A call of a function, a `partial` of it, or a decorator without parentheses."""

    file: PythonFile
    node: ast.expr
    arguments: tuple[ast.expr, ...] = ()
    """The positional ones that the function gets."""

    @property
    def call(self) -> ast.Call | None:
        return self.node if isinstance(self.node, ast.Call) else None

    @property
    def place(self) -> str:
        return f"{self.file.name}:{self.node.lineno}"

    @property
    def decorated(self) -> Function | None:
        parent = self.file.parents[self.node]
        return parent if isinstance(parent, Function) and self.node in parent.decorator_list else None

    @property
    def subjects(self) -> set[str]:
        """The names of what it may be applied to."""
        if self.decorated:
            return {self.decorated.name}
        parent = self.file.parents[self.node]
        later = parent.args if isinstance(parent, ast.Call) and parent.func is self.node else ()
        return set(_names_in((*self.arguments[:1], *(() if self.arguments else later[:1]))))

    @property
    def bound_to(self) -> set[str]:
        """The names under which the program calls the result."""
        if self.decorated:
            return {self.decorated.name}
        statement = next(each for each in self.file.ancestors(self.node) if isinstance(each, ast.stmt))
        return set(_names_in(statement.targets)) - {"self"} if isinstance(statement, ast.Assign) else set()

    def with_keyword(self, name: str, value: str) -> list[Edit]:
        if self.call:
            return self.file.set_keyword(self.call, name, value)
        partial, imports = self.file.spell("functools.partial", self.node)
        return [*imports, *self.file.surround(self.node, f"{partial}(", f", {name}={value})")]


class PythonProgram:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        parsed = (PythonFile.parse(name, content) for name, content in sources.items())
        self.files = {each.name: each for each in parsed if each}
        self._bindings = functools.cache(_bindings)

    def uses(self, pattern: str) -> list[Use]:
        """Of the functions whose dotted names match, in the order of the files."""
        found = [use for file in self.files.values() for use in self._uses_in(file, pattern)]
        return sorted(found, key=lambda each: (each.file.name, each.file.span(each.node)))

    def means(self, file: PythonFile, node: ast.expr, pattern: str) -> bool:
        return any(re.fullmatch(pattern, each) for each in self.meanings(file, node))

    def meanings(self, file: PythonFile, node: ast.expr, depth: int = 0) -> Iterator[str]:
        """The dotted names that an expression may stand for, by the imports and aliases of all the files."""
        if depth > _MAX_ALIASES:
            return
        if isinstance(node, ast.Name):
            yield from self._named(file, node.id, depth)
        elif isinstance(node, ast.Attribute):
            for owner in self.meanings(file, node.value, depth):
                yield from self._followed(f"{owner}.{node.attr}", depth)
        elif isinstance(node, ast.IfExp):
            for each in (node.body, node.orelse):
                yield from self.meanings(file, each, depth + 1)
        elif isinstance(node, ast.Call) and node.args:
            wrappers = self.meanings(file, node.func, depth + 1)
            if any(re.fullmatch(_PARTIAL, each) for each in wrappers):
                yield from self.meanings(file, node.args[0], depth + 1)

    def values_of(self, file: PythonFile, name: str) -> list[ast.expr]:
        """What is assigned to a name, anywhere in the file."""
        return [each for each in self._bindings(file).get(name, ()) if not isinstance(each, str)]

    def _named(self, file: PythonFile, name: str, depth: int) -> Iterator[str]:
        bindings = self._bindings(file)
        starred = [str(each).removesuffix("*") + name for each in bindings.get("*", ())]
        for each in bindings.get(name, starred):
            yield from (
                self._followed(each, depth) if isinstance(each, str) else self.meanings(file, each, depth + 1)
            )

    def _followed(self, dotted: str, depth: int) -> Iterator[str]:
        yield dotted
        module, _, name = dotted.rpartition(".")
        endings = tuple(f"/{module.replace('.', '/')}{end}" for end in (".py", "/__init__.py"))
        for file in self.files.values() if depth < _MAX_ALIASES else ():
            if f"/{file.name}".endswith(endings):
                yield from self._named(file, name, depth + 1)

    def _uses_in(self, file: PythonFile, pattern: str) -> Iterator[Use]:
        for node in ast.walk(file.tree):
            if isinstance(node, Function):
                bare = (each for each in node.decorator_list if not isinstance(each, ast.Call))
                yield from (Use(file, each) for each in bare if self.means(file, each, pattern))
            elif isinstance(node, ast.Call) and not isinstance(node.func, ast.Call):
                if self.means(file, node.func, pattern):
                    yield Use(file, node, tuple(node.args))
                elif self.means(file, node, pattern):
                    yield Use(file, node, tuple(node.args[1:]))


def likeliest(uses: Iterable[Use], case: Case, is_wanted: re.Pattern[str]) -> list[list[Use]]:
    """The uses in ranks, by whether they are applied to a wanted name, and lie or are called on the failure's stack."""
    lines = {(case.source_named(each.file), each.line) for each in case.bundle.crash.python_stack}
    texts = (case.sources[name].splitlines()[line - 1 : line] for name, line in lines if name and line)
    words = {word.decode() for text in texts for word in re.findall(rb"\w+", b"".join(text))}
    ranks: dict[int, list[Use]] = {}
    for use in uses:
        own = {(use.file.name, line) for line in range(use.node.lineno, (use.node.end_lineno or 0) + 1)}
        score = 2 * any(map(is_wanted.fullmatch, use.subjects)) + bool(own & lines or use.bound_to & words)
        ranks.setdefault(score, []).append(use)
    return [ranks[score] for score in sorted(ranks, reverse=True)]


def places(uses: Iterable[Use]) -> str:
    found = list(dict.fromkeys(each.place for each in uses))
    return ", ".join(found) if len(found) <= 3 else f"{', '.join(found[:2])} and {len(found) - 2} more places"


def _bindings(file: PythonFile) -> dict[str, list[str | ast.expr]]:
    """Scopes are ignored: a wrong guess costs a trial, and nothing else."""
    found: dict[str, list[str | ast.expr]] = {}
    for node in ast.walk(file.tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name, meaning in imported_by(node):
                found.setdefault(name, []).append(meaning)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            for target in node.targets if isinstance(node, ast.Assign) else (node.target,):
                pairs = [(target, node.value)]
                if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                    pairs = list(zip(target.elts, node.value.elts, strict=False))
                for named, value in pairs:
                    if isinstance(named, ast.Name):
                        found.setdefault(named.id, []).append(value)
    return found


def _names_in(nodes: Iterable[ast.expr]) -> Iterator[str]:
    for node in (each for root in nodes for each in ast.walk(root)):
        if isinstance(node, ast.Name | ast.Attribute):
            yield node.id if isinstance(node, ast.Name) else node.attr
        elif isinstance(node, ast.Lambda):
            yield "lambda"
