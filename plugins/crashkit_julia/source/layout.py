"""The form of a Julia program: without comments while it is reduced, and tidy with a header at the end."""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Iterator

from crashkit.abilities.source import Project
from crashkit.crash import Crash
from crashkit.reduce.source import keeping
from crashkit.reduce.source.edits import Edit, edited
from crashkit_julia.launch import VIA
from crashkit_julia.source import syntax, tokens
from crashkit_julia.source.command import Command
from crashkit_julia.source.inlining import MAX_WIDTH
from crashkit_julia.source.program import COMPILERS, Program
from crashkit_julia.source.syntax import Node

_INDENT = b"    "


def stripped(project: Project) -> Project:
    """Without comments and docstrings."""
    program = Program.of(project)
    comments = [
        Edit(root.file, each.start, each.end, " " if each.text.startswith(b"#=") else "")
        for root in program.roots.values()
        for each in tokens.tokens(root.source)
        if each.sort == "comment"
    ]
    strings = ("string_literal", "prefixed_string_literal")
    documented = (each for block in program.nodes("block") for each in block.children[:-1])
    return edited(project, [*comments, *(each.gone() for each in documented if each.type in strings)])


def tidied(project: Project) -> Project:
    for name in Program.of(project).roots:
        root = syntax.parse(name, project.files[name])
        text = _indented(syntax.encoded(root.rewritten(_joinings(root)))).decode(errors="surrogateescape")
        root = syntax.parse(name, text)
        project = project.with_file(name, root.rewritten(_spacings(root)))
    return project


def with_header(project: Project, crash: Crash) -> Project:
    """It names the versions that fail, and the command if that is more than `julia FILE`."""
    julia = crash.environment.interpreter_of("julia")
    used = {word for root in Program.of(project).roots.values() for word in re.findall(r"\w+", root.text)}
    packages = crash.environment.packages
    named = [
        name for name in packages if name in used or (name in COMPILERS and not used.isdisjoint(COMPILERS))
    ]
    versions = ", ".join(f"{name} {packages[name]}" for name in named)
    lines = [
        " with ".join(filter(None, (f"Fails on Julia {julia.version if julia else ''}".strip(), versions)))
    ]
    # A path on this machine tells a maintainer nothing.
    settings = [
        f"{name}={shlex.quote(value)}"
        for name, value in sorted(project.variables.items())
        if "/" not in value
    ]
    command = Command.of(project)
    if settings or len(command.words) > 1:
        options = tuple(each for each in command.options if each != ("-m", VIA))
        runner = "julia" if options == command.options else "crashkit capture --via juliacall"
        script = f"{keeping.NAME}.jl" if len(project.files) == 1 else command.script
        lines.append(
            " ".join(
                ["Run:", *settings, runner, shlex.join(Command(options, script, command.arguments).words)]
            )
        )
    header = "".join(f"# {' '.join(line.split())}\n" for line in lines)
    return project.with_file(project.entry, header + project.files[project.entry])


def _joinings(root: Node) -> Iterator[Edit]:
    """A statement that was broken for its length may be short by now."""
    for statement in (each for each in root.walk() if each.is_in("block")):
        found = list(tokens.tokens(syntax.encoded(statement.text)))
        breaks = [(a, b) for a, b in itertools.pairwise(found) if b.sort == "newline" and a.sort != "newline"]
        has_rows = any(each.type == "matrix_expression" for each in statement.walk())
        has_more = any(
            each.sort in ("open", "comment") or (each.sort == "string" and b"\n" in each.text)
            for each in found
        )
        if breaks and not has_rows and not has_more:
            text = re.sub(r"(?<=[(\[{])\s*\n\s*|\s*\n\s*(?=[)\]}])", "", statement.text)
            if len(text := re.sub(r"\s*\n\s*", " ", text)) <= MAX_WIDTH:
                yield statement.to(text)


def _indented(source: bytes) -> bytes:
    lines: list[list[tokens.Token]] = [[]]
    for token in tokens.tokens(source):
        if token.sort == "newline":
            lines.append([])
        else:
            lines[-1].append(token)
    opened: list[
        tuple[int, bool]
    ] = []  # The level of the line that opened each, and whether it is a bracket.
    text, goes_on = [], False
    for line in lines:
        is_in_brackets = bool(opened) and opened[-1][1]
        while (
            line
            and line[-1].sort == ";"
            and not is_in_brackets
            and not any(each.sort == "(" for each in line)
        ):
            line.pop()
        if not line:
            continue
        level = opened[-1][0] + (line[0].sort not in ("end", ")", "middle")) if opened else 0
        level += goes_on and not is_in_brackets
        text.append(_INDENT * level + source[line[0].start : line[-1].end] + b"\n")
        for token in line:
            if token.sort in ("open", "("):
                opened.append((level, token.sort == "("))
            elif token.sort in ("end", ")") and opened:
                level = min(level, opened.pop()[0])
        goes_on = line[-1].goes_on
    return b"".join(text)


def _spacings(root: Node) -> Iterator[Edit]:
    """A blank line sets off the imports, and each statement of several lines."""
    for first, second in itertools.pairwise(root.body):
        ends_imports = first.type in syntax.IMPORTS and second.type not in syntax.IMPORTS
        if ("\n" in first.text + second.text or ends_imports) and root.between(
            first.end, second.start
        ) == "\n":
            yield first.after("\n")
