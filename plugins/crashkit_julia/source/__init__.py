"""`reduce --source` for Julia programs: the protocol `SourceLanguage`, and the order of the passes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence

from crashkit.abilities.source import Project, SourceLab
from crashkit.reduce.engine import Problem, run_passes
from crashkit_julia.source import (
    command,
    expressions,
    files,
    inlining,
    layout,
    signatures,
    starts,
    statements,
    tokens,
    watching,
)
from crashkit_julia.source.program import Program
from crashkit_julia.source.search import Search

Pass = Callable[[Search], None]

_STRUCTURE: Sequence[Pass] = (
    statements.drop_unused,
    statements.drop_statements,
    files.dissolve_modules,
    statements.hoist_bodies,
    inlining.inline_functions,
)
_EXPRESSIONS: Sequence[Pass] = (
    expressions.take_operands,
    signatures.drop_parameters,
    signatures.drop_fields,
    statements.drop_lines,
    statements.drop_imports,
)
_DETAILS: Sequence[Pass] = (
    expressions.use_constants,
    expressions.drop_elements,
    signatures.drop_annotations,
    expressions.shrink_literals,
    inlining.inline_variables,
    inlining.shorten_functions,
)


def syntax_error(project: Project) -> str | None:
    """The grammar lacks some of Julia, so only brackets and blocks that do not match count."""
    for node in Program.of(project).nodes("unparsed"):
        if not tokens.is_balanced(node.source[node.start : node.end]):
            return f"{node.file}:{node.line}: a bracket or an `end` does not match"
    return None


def reduce(lab: SourceLab) -> None:
    search = Search(lab)
    _cut(search)
    if not lab.is_careful:
        if not search.best.sees_data:  # Otherwise the loader would be reduced only to be replaced.
            _run(search, _STRUCTURE)
        watching.mock_values(search)
        statements.drop_unread(search)
        _run(search, _STRUCTURE, _EXPRESSIONS, _DETAILS)
        statements.drop_stops(search)
        starts.call_instead(search)
    files.drop_files(search)
    while files.merge_files(search) or command.simplify_command(search):
        if not lab.is_careful:
            _run(search, _STRUCTURE, _EXPRESSIONS, _DETAILS)
        files.drop_files(search)


def presentations(lab: SourceLab, project: Project) -> Iterator[Project]:
    for form in (layout.tidied(project), project):
        yield layout.with_header(form, lab.bundle.crash)


def _cut(search: Search) -> None:
    """The large steps, each in a test or two. A test of the whole program is the dearest, so they come first."""
    lab = search.lab
    plain = layout.stripped(command.with_script(search.best))
    flat = files.flattened(plain)
    if lab.is_careful or not starts.start_from_unit(search, flat):
        if flat != search.best and not lab.adopt(flat) and plain not in (flat, search.best):
            lab.adopt(plain)
        if not lab.is_careful:
            watching.drop_what_never_ran(search)
    statements.drop_unused(search)
    files.drop_files(search)
    if not lab.is_careful:
        starts.start_from_callee(search)
        files.dissolve_modules(search)
    statements.drop_imports(search)


def _run(search: Search, *rounds: Sequence[Pass]) -> None:
    def on_problem(each: Pass, problem: Problem[Project]) -> None:
        each(search)

    run_passes(search.lab.problem, [[functools.partial(on_problem, each) for each in one] for one in rounds])
