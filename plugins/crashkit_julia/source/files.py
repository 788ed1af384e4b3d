"""Makes one file of many: `include`s and local packages are inlined, and modules dissolved."""

from __future__ import annotations

import dataclasses
import json
import posixpath
from collections.abc import Iterator, Sequence

from crashkit.abilities.source import Project
from crashkit.reduce.engine import in_chunks
from crashkit.reduce.source.edits import Edit, edited
from crashkit_julia.source import names, syntax
from crashkit_julia.source.program import Program, is_own_source, without_entries
from crashkit_julia.source.search import Choice, Search, changed
from crashkit_julia.source.syntax import IMPORTS, Node

_AT_TOP_LEVEL = (
    "block",
    "source_file",
    "module_definition",
    "if_statement",
    "compound_statement",
    *syntax.CLAUSES,
)


def flattened(project: Project) -> Project:
    """With every file inlined that is included or imported by a name that can be read off the text."""
    inlined: set[str] = set()
    packages = {
        module.children[0].text: name
        for name, root in Program.of(project).roots.items()
        for module in root.body
        if module.type == "module_definition"
        and name != project.entry
        and posixpath.basename(name) == f"{module.children[0].text}.jl"
    }

    def expanded(file: str, around: Sequence[str]) -> str:
        root = syntax.parse(file, project.files[file])
        inlined.add(file)
        edits = list(_folders_kept(root, project.entry))
        for call in _includes(root):
            path = _path(syntax.arguments_of(call)[-1])
            target = posixpath.normpath(posixpath.join(posixpath.dirname(file), path or ""))
            is_plain = all(each.type in _AT_TOP_LEVEL for each in call.ancestors())
            if path and is_plain and target in project.files and target not in (*around, file):
                edits.append(call.to(expanded(target, (*around, file))))
        return root.rewritten(edits)

    def with_packages(text: str) -> str:
        """Each goes before the first statement that imports it."""
        while True:
            root = syntax.parse(project.entry, text)
            paths = [each for each in _import_paths(root) if each.text.partition(".")[0] in packages]
            if not paths:
                return text
            name = paths[0].text.partition(".")[0]
            own = (each for each in paths if each.text.partition(".")[0] == name)
            edits = [each.to(f"Main.{each.text}") for each in own]
            if packages[name] not in inlined:
                statement = next(each for each in root.body if each.holds(paths[0]))
                module = expanded(packages[name], ())
                edits = [Edit(root.file, statement.start, statement.start, module + "\n"), *edits]
            text = edited(project.with_file(root.file, text), edits).files[root.file]

    text = with_packages(expanded(project.entry, ()))
    files = {name: each for name, each in project.files.items() if name not in inlined}
    return dataclasses.replace(project, files={project.entry: text, **files})


def merge_files(search: Search) -> bool:
    """For an `include` of a computed name, the files that are left are the ones to try."""
    best = search.best
    if (flat := flattened(best)).files.keys() != best.files.keys() and search.lab.adopt(flat):
        return True
    root = search.program.roots[best.entry]
    for other in sorted(search.program.roots.keys() - {best.entry}):
        for statement in (each.node for each in search.program.items if each.node.file == best.entry):
            if any(each.text == "include" for each in statement.walk()):
                for edit in (statement.to(best.files[other]), statement.before(best.files[other] + "\n")):
                    if search.lab.adopt(
                        best.with_file(best.entry, root.rewritten([edit])).without_file(other)
                    ):
                        return True
    return False


def drop_files(search: Search) -> None:
    """A project and its manifest go together, as do the files of a compiler's checkout."""

    def groups(project: Project) -> list[list[str]]:
        others = [name for name in project.files if name != project.entry]
        compilers = [name for name in others if not is_own_source(name) and not name.endswith(".toml")]
        projects = [name for name in others if name.endswith(".toml")]
        return [*filter(None, (compilers, projects)), *([name] for name in others if is_own_source(name))]

    def without(project: Project, going: Sequence[list[str]]) -> Project:
        kept = project.files.keys() - {name for group in going for name in group}
        return dataclasses.replace(
            project, files={name: text for name, text in project.files.items() if name in kept}
        )

    in_chunks(search.lab.problem, groups, without)


def dissolve_modules(search: Search) -> None:
    def choices(program: Program) -> Iterator[Choice]:
        for module in program.nodes("module_definition"):
            yield Choice(("module", module.text), list(_dissolving(program, [module])))

    search.attempt(dissolved(search.best))
    search.each(choices)


def dissolved(project: Project) -> Project | None:
    """Without the modules of its main file."""
    program = Program.of(project)
    modules = [each for each in program.nodes("module_definition") if each.file == project.entry]
    return changed(project, _dissolving(program, modules)) if modules else None


def _dissolving(program: Program, modules: Sequence[Node]) -> Iterator[Edit]:
    going = {each.children[0].text for each in modules}
    for module in modules:
        yield Edit(module.file, module.start, module.children[0].end)
        yield Edit(module.file, module.end - len("end"), module.end)
        yield from (
            each.gone() for each in module.body if each.type in ("export_statement", "public_statement")
        )
    aliases = {}
    for statement in program.nodes(*IMPORTS):
        own = [
            each
            for each in names.imported(statement)
            if names.is_own(each) and not going.isdisjoint(names.origin_of(each).text.split("."))
        ]
        renamed = (each.children for each in own if each.type == "import_alias")
        aliases.update({new.text: names.last_name(old).text for old, new in renamed})
        if own:
            yield without_entries(statement, own)
    going |= {new for new, old in aliases.items() if old in going}
    for node in program.nodes("field_expression", "macrocall_expression", "identifier"):
        if node.type == "identifier":
            if node.text in aliases and not names.is_field(node):
                yield node.to(aliases[node.text])
        elif (
            node.children[0].text.rpartition(".")[2] in going and node.children[0].type != "macro_identifier"
        ):
            yield Edit(node.file, node.start, node.children[1].start)


def _includes(root: Node) -> list[Node]:
    calls = (each for each in root.walk() if each.type == "call_expression" and syntax.arguments_of(each))
    return [each for each in calls if each.children[0].text in ("include", "includet", "Base.include")]


def _import_paths(root: Node) -> list[Node]:
    entries = (each for node in root.walk() if node.type in IMPORTS for each in names.imported(node))
    return list(dict.fromkeys(map(names.origin_of, entries)))


def _path(node: Node) -> str | None:
    """The value of an expression for a path, where `.` is the folder of its file."""
    if node.text.replace(" ", "") in ("@__DIR__", "@__DIR__()", "dirname(@__FILE__)", "dirname(@__FILE__())"):
        return "."
    if node.type == "content":
        return node.text
    callee = node.children[0].text if node.type == "call_expression" else None
    inner = syntax.arguments_of(node) if callee else [each for each in node.children if each.text != "*"]
    parts = [part for part in map(_path, inner) if part is not None]
    if not parts or len(parts) < len(inner):
        return None
    if callee in ("joinpath", "normpath", "abspath", "dirname"):
        return posixpath.join(*parts, *([".."] if callee == "dirname" else []))
    joined = ("string_literal", "string_interpolation", "parenthesized_expression", "binary_expression")
    return "".join(parts) if node.type in joined else None


def _folders_kept(root: Node, entry: str) -> Iterator[Edit]:
    """Code that moves to another folder must still find the files beside it."""
    way = posixpath.relpath(posixpath.dirname(root.file) or ".", posixpath.dirname(entry) or ".")
    for node in root.walk() if way != "." else ():
        if syntax.macro_name(node) == "__DIR__" and not syntax.arguments_of(node):
            yield node.to(f"joinpath(@__DIR__, {quoted(way)})")
    for call in _includes(root) if way != "." else ():
        argument = syntax.arguments_of(call)[-1]
        if "@__DIR__" not in argument.text:
            yield argument.to(f"joinpath({quoted(way)}, {argument.text})")


def quoted(text: str) -> str:
    """As a Julia string."""
    return json.dumps(text, ensure_ascii=False).replace("$", "\\$")
