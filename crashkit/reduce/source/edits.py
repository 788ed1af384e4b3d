"""Edits to a project's text, by the nodes of any tree-sitter grammar."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tree_sitter import Language, Node, Parser

from crashkit.abilities.source import Project
from crashkit.reduce.engine import Problem, in_chunks, one_by_one


@dataclass(frozen=True)
class Edit:
    """Puts `text` in place of a range of bytes."""

    file: str
    start: int
    end: int
    text: str = ""

    @classmethod
    def of(cls, file: str, node: Node, text: str = "") -> Edit:
        return cls(file, node.start_byte, node.end_byte, text)


class Grammar:
    """Made from what a grammar's package gives: `Grammar(tree_sitter_julia.language())`."""

    def __init__(self, language: object) -> None:
        self._parser = Parser(Language(language))
        self.parse: Callable[[str], Node] = functools.lru_cache(maxsize=128)(self._parse)

    def nodes(self, project: Project) -> Iterator[tuple[str, Node]]:
        """The named nodes of all the files, each before its children."""
        return ((name, node) for name, text in project.files.items() for node in walk(self.parse(text)))

    def errors(self, project: Project) -> int:
        """How many places the grammar cannot read. A candidate should have no more than its parent."""
        return sum(1 for text in project.files.values() for _ in errors_in(self.parse(text)))

    def _parse(self, text: str) -> Node:
        return self._parser.parse(_encoded(text)).root_node


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (each := pending.pop())
        pending += reversed(each.named_children)


def errors_in(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        each = pending.pop()
        if each.is_error or each.is_missing:
            yield each
        else:
            pending += reversed([child for child in each.children if child.has_error or child.is_missing])


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="surrogateescape")


def edited(project: Project, edits: Iterable[Edit]) -> Project:
    """Of edits that overlap, the one that starts first and reaches farthest holds. An emptied line goes."""
    by_file: dict[str, list[Edit]] = {}
    for edit in edits:
        by_file.setdefault(edit.file, []).append(edit)
    changed = {name: _applied(_encoded(project.files[name]), own) for name, own in by_file.items()}
    return dataclasses.replace(project, files={**project.files, **changed})


def apply_in_chunks(problem: Problem[Project], edits_of: Callable[[Project], Iterable[Edit]]) -> None:
    """For edits that can be made together, and that are no longer offered once they are made."""
    in_chunks(problem, lambda project: list(edits_of(project)), edited)


def apply_each(problem: Problem[Project], choices_of: Callable[[Project], Iterable[Iterable[Edit]]]) -> None:
    """Each choice is the edits of one candidate."""
    one_by_one(
        problem, lambda project: (functools.partial(edited, project, each) for each in choices_of(project))
    )


def _applied(source: bytes, edits: list[Edit]) -> str:
    parts, done = [], 0
    for edit in sorted(edits, key=lambda each: (each.start, each.start != each.end, -each.end)):
        if edit.start < done:
            continue
        start, end = (edit.start, edit.end) if edit.text else _whole_lines(source, edit)
        parts += [source[done:start], _encoded(edit.text)]
        done = end
    return b"".join([*parts, source[done:]]).decode(errors="surrogateescape")


def _whole_lines(source: bytes, edit: Edit) -> tuple[int, int]:
    start = source.rfind(b"\n", 0, edit.start) + 1
    end = source.find(b"\n", max(edit.start, edit.end - 1)) + 1 or len(source)
    is_alone = not (source[start : edit.start].strip() or source[edit.end : end].strip())
    return (start, end) if is_alone else (edit.start, edit.end)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
