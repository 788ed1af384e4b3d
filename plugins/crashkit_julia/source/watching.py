"""Passes that learn from a run of an instrumented copy: what never ran, and which values to mock."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from crashkit.abilities.source import Observation, Project
from crashkit.crash import Verdict
from crashkit.reduce.source.edits import Edit, edited
from crashkit_julia.launch import PROBE
from crashkit_julia.source import names, syntax
from crashkit_julia.source.files import quoted
from crashkit_julia.source.program import Item, Program
from crashkit_julia.source.search import Search, changed, without
from crashkit_julia.source.statements import STOP
from crashkit_julia.source.syntax import CALLS, Node

NOTES = "Main.CrashkitNotes"

_RUN_AS_WRITTEN = (
    *("inline", "noinline", "inbounds", "views", "fastmath", "time", "elapsed", "testset", "sync", "async"),
    *("static", "threads", "spawn", "preserve"),
)
"""Macros whose argument is still ordinary code. Any other may give a meaning of its own to what is added there."""
_GENERATED = re.compile(r"(?:ones|zeros|fill|rand|randn)\([\w, ]*\)")
_MAX_MOCK_TESTS = 24


def observe(
    search: Search, project: Project, edits: Iterable[Edit] = ()
) -> tuple[Observation, list[list[str]]]:
    """The run and its notes. The main file's lines keep their numbers, but for what the edits add."""
    project = edited(project, edits)
    loading = f"Base.include(Main, {quoted(str(PROBE / 'notes.jl'))}); "
    seen = search.lab.observe(project.with_file(project.entry, loading + project.files[project.entry]))
    return seen, [line.split("\t") for line in seen.notes.splitlines()]


def drop_what_never_ran(search: Search) -> None:
    """And then all that the statement which fails does not need."""
    best, program = search.best, search.program
    top = [each.node for each in program.items if each.node.file == best.entry]
    marked = _watchable(search)
    for statements in (marked, top) if len(marked) > len(top) else (top,):
        marks = (each.before(f"{NOTES}.at({number})\n") for number, each in enumerate(statements, 1))
        seen, notes = observe(search, best, marks)
        ran = [statements[int(each[1]) - 1] for each in notes if each[0] == "at"]
        if seen.verdict == Verdict.SAME and ran:
            break
    else:
        return
    failing = next(item for node in reversed(ran) for item in program.items if item.node is node)
    idle = sorted(set(statements) - set(ran), key=lambda each: each.start)
    is_in_loop = any(
        each.type in ("for_statement", "while_statement")
        for each in ran
        if each is ran[-1] or _leads_to(each, ran)
    )
    stops = [[ran[-1].after(f"\n{STOP}")], []] if is_in_loop else [[]]
    for roots in ([failing], _with_changers(program, failing), program.actions):
        unneeded = [
            each.node for each in program.unreachable([each for each in roots if each.node not in idle])
        ]
        for stop in stops:
            candidate = without(best, [*idle, *unneeded], *stop)
            if search.lab.adopt(candidate) if stop else search.attempt(candidate):
                return


def mock_values(search: Search) -> None:
    """All of them at once, then by halves. A mock may be longer than what it replaces: it frees the rest."""
    base, program = search.best, search.program
    values = [
        each
        for statement in _watchable(search)
        for each in _values_in(statement)
        if _is_computed(each, program)
    ]
    if not values:
        return
    wraps = [
        edit
        for number, each in enumerate(values, 1)
        for edit in (each.before(f"{NOTES}.seen({number}, ("), each.after("))"))
    ]
    notes = observe(search, base, wraps)[1]
    mocks = [values[int(each[1]) - 1].to(each[2]) for each in notes if each[0] == "value"]
    taken: list[Edit] = []
    pending = [
        [each for each in mocks if each.text != program.roots[each.file].between(each.start, each.end)]
    ]
    for _, chunk in zip(range(_MAX_MOCK_TESTS), pending, strict=False):
        if chunk and search.lab.adopt(changed(base, [*taken, *chunk])):
            taken += chunk
        elif len(chunk) > 1:
            pending += [chunk[len(chunk) // 2 :], chunk[: len(chunk) // 2]]


def _leads_to(loop: Node, ran: Sequence[Node]) -> bool:
    """Whether nothing that follows the loop has run, so that the failure may have come in it."""
    return not any(each.parent is loop.parent and each.start > loop.start for each in ran)


def _with_changers(program: Program, failing: Item) -> list[Item]:
    """With the statements that may change a variable which it needs, as `push!` does."""
    live = program.reachable([failing])
    variables = {name for each in live if syntax.is_assignment(each.core) for name in each.binds}
    return [failing, *(each for each in program.actions if not each.binds and each.uses & variables)]


def _watchable(search: Search) -> list[Node]:
    """The statements of the main file, less those that the compiler may have in hand when it fails."""
    program, entry = search.program, search.best.entry
    unit = (search.lab.bundle.crash.unit or "").partition("(")[0]
    compiled = program.reachable([], re.findall(r"[^\W\d][\w!]*", unit)) if unit else set()
    top = [each for each in program.items if each.node.file == entry]
    inner = (each.node for each in top if each not in compiled or not each.is_definition)
    return [*(each.node for each in top), *(statement for each in inner for statement in _inside(each))]


def _inside(node: Node) -> Iterator[Node]:
    is_macro = node.type == "macrocall_expression" and syntax.macro_name(node) not in _RUN_AS_WRITTEN
    if not is_macro and node.type not in (*syntax.TYPES, *syntax.QUOTES, "macro_definition", "unparsed"):
        for child in node.children:
            if node.type == "block":
                yield child
            yield from _inside(child)


def _values_in(statement: Node) -> Sequence[Node]:
    core = statement.children[-1] if statement.type in ("const_statement", "global_statement") else statement
    value = core.children[-1] if syntax.is_assignment(core) else None
    call = value or core
    is_plain = call.type == "call_expression" and not call.children[0].text.endswith(("ccall", "llvmcall"))
    arguments = [
        each for each in syntax.arguments_of(call) if is_plain and each.type in (*CALLS, "index_expression")
    ]
    return [*filter(None, [value]), *arguments]


def _is_computed(value: Node, program: Program) -> bool:
    """Whether it may depend on a file, a package or the program's own code."""
    nodes = list(value.walk())
    if _GENERATED.fullmatch(value.text) or not any(
        each.type in (*CALLS, "index_expression", "binary_expression") for each in nodes
    ):
        return False
    has_packages = any(
        not names.is_own(entry) for each in program.nodes(*syntax.IMPORTS) for entry in names.imported(each)
    )
    own = (each.text for each in nodes if each.type == "identifier" and each.text in program.bound)
    return (
        has_packages
        or any(each.type == "string_literal" for each in nodes)
        or any(not each[0].isupper() or each.isupper() for each in own)
    )
