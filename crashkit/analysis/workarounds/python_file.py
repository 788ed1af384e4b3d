"""Small edits to a Python file. All else in it stays byte for byte as it was."""

from __future__ import annotations

import ast
import io
import itertools
import re
import tokenize
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")
_AFTER_ARGUMENT = re.compile(r"#[^\r\n]*|[),]")

Node = ast.expr | ast.stmt | ast.keyword


@dataclass(frozen=True)
class Edit:
    file: PythonFile
    start: int
    end: int
    text: str


@dataclass(frozen=True, eq=False)
class PythonFile:
    name: str
    text: str = field(repr=False)
    encoding: str
    tree: ast.Module

    @classmethod
    def parse(cls, name: str, content: bytes) -> PythonFile | None:
        try:
            encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
            with warnings.catch_warnings(action="ignore"):
                return cls(name, content.decode(encoding), encoding, ast.parse(content.decode(encoding)))
        except (SyntaxError, ValueError, RecursionError):
            return None

    @cached_property
    def lines(self) -> list[str]:
        return _LINE.findall(self.text)

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, self.lines))]

    @property
    def _newline(self) -> str:
        return "\r\n" if self.lines[0].endswith("\r\n") else "\n"

    def span(self, node: Node) -> tuple[int, int]:
        def offset(line: int, column: int) -> int:
            return self._starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())

        return offset(node.lineno, node.col_offset), offset(node.end_lineno or 0, node.end_col_offset or 0)

    def source(self, node: Node) -> str:
        return self.text[slice(*self.span(node))]

    def ancestors(self, node: ast.AST) -> Iterable[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def replace(self, node: Node, text: str) -> list[Edit]:
        return [Edit(self, *self.span(node), text)]

    def surround(self, node: Node, before: str, after: str) -> list[Edit]:
        start, end = self.span(node)
        return [Edit(self, start, start, before), Edit(self, end, end, after)]

    def remove_decorator(self, node: ast.expr) -> list[Edit]:
        return [Edit(self, self._starts[node.lineno - 1], self._starts[node.end_lineno or 0], "")]

    def set_keyword(self, call: ast.Call, name: str, value: str) -> list[Edit]:
        if (present := keyword_of(call, name)) is not None:
            return self.replace(present, value)
        close = self.span(call)[1] - 1
        given: list[Node] = [*call.args, *call.keywords]
        if not given:
            return [Edit(self, close, close, f"{name}={value}")]
        last = max(given, key=self.span)
        end = self.span(last)[1]
        for found in _AFTER_ARGUMENT.finditer(self.text, end, close):
            end = end if found[0].startswith("#") else found.end()
        if self.text[end - 1] != ",":
            return [Edit(self, end, end, f", {name}={value}")]
        closing_line = self._starts[(call.end_lineno or 0) - 1]
        if closing_line < end:
            return [Edit(self, end, end, f" {name}={value},")]
        return [Edit(self, closing_line, closing_line, f"{self._indent(last)}{name}={value},{self._newline}")]

    def add_after(self, statement: ast.stmt, text: str) -> list[Edit]:
        """On a line of its own, unless the statement shares one."""
        (start, end), following = self.span(statement), self._starts[statement.end_lineno or 0]
        rest = self.text[end:following]
        if self.text[self._starts[statement.lineno - 1] : start].strip() or rest.lstrip().startswith(";"):
            return [Edit(self, end, end, f"; {text}")]
        line = self._indent(statement) + text
        line = line + self._newline if rest.endswith(("\n", "\r")) else self._newline + line
        return [Edit(self, following, following, line)]

    def spell(self, dotted: str, at: ast.AST) -> tuple[str, list[Edit]]:
        """How the file can name something at a place, with the import that this needs if it has none."""
        top = next(each for each in (at, *self.ancestors(at)) if self.parents[each] is self.tree)
        earlier = list(itertools.takewhile(lambda each: each is not top, self.tree.body))
        imports = [each for each in earlier if isinstance(each, ast.Import | ast.ImportFrom)]
        spellings = [
            name + dotted.removeprefix(meaning)
            for each in imports
            for name, meaning in imported_by(each)
            if f"{dotted}.".startswith(f"{meaning}.")
        ]
        if spellings:
            return min(spellings, key=len), []
        module, _, name = dotted.rpartition(".")
        is_taken = re.search(rf"(?<![.\w]){name}\b", self.text) is not None
        line = f"import {module}" if is_taken else f"from {module} import {name}"
        spelling = dotted if is_taken else name
        if imports:
            return spelling, self.add_after(imports[-1], line)
        first = min(
            each.lineno for each in (top, *getattr(top, "decorator_list", ())) if hasattr(each, "lineno")
        )
        start = self._starts[first - 1]
        return spelling, [Edit(self, start, start, line + self._newline)]

    def _indent(self, node: Node) -> str:
        line = self.lines[node.lineno - 1]
        return line[: len(line) - len(line.lstrip(" \t"))]


def keyword_of(call: ast.Call | None, name: str) -> ast.expr | None:
    return next((each.value for each in (call.keywords if call else ()) if each.arg == name), None)


def literal_of(node: ast.expr | None) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def imported_by(statement: ast.Import | ast.ImportFrom) -> Iterable[tuple[str, str]]:
    """Each name that it binds, with its dotted meaning."""
    for each in statement.names:
        if isinstance(statement, ast.ImportFrom):
            yield each.asname or each.name, ".".join(filter(None, (statement.module, each.name)))
        else:
            root = each.name.partition(".")[0]
            yield (each.asname, each.name) if each.asname else (root, root)


def applied(edits: Iterable[Edit]) -> dict[str, bytes]:
    """The new contents of the files. Of edits that overlap, the first in the file is made."""
    by_file: dict[PythonFile, list[Edit]] = {}
    for edit in edits:
        is_repeated_import = "import " in edit.text and edit in by_file.get(edit.file, ())
        by_file.setdefault(edit.file, []).extend([] if is_repeated_import else [edit])
    contents = {}
    for file, own in by_file.items():
        parts, done = [], 0
        for edit in sorted(own, key=lambda each: (each.start, each.end)):
            if edit.start >= done:
                parts += [file.text[done : edit.start], edit.text]
                done = edit.end
        contents[file.name] = "".join((*parts, file.text[done:])).encode(file.encoding)
    return contents
