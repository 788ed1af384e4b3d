"""Starts from the method that fails: its argument types are all that the compiler needs of the program's run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from crashkit.abilities.source import Project
from crashkit.crash import Phase
from crashkit.reduce.source.edits import edited
from crashkit_julia.methods import parameters
from crashkit_julia.source import names, syntax
from crashkit_julia.source.files import quoted
from crashkit_julia.source.program import Program
from crashkit_julia.source.search import Search, changed, without
from crashkit_julia.source.watching import NOTES, observe

_NAME = re.compile(r"[^\W\d][\w!]*")
_UNIT = re.compile(r"((?:\w+\.)*[^\W\d][\w!]*)\((.*)\)")
_OF_CORE = re.compile(r"(?<![\w.])(?=(?:LLVMPtr|AddrSpace|SimpleVector|BFloat16)\b)")
_VALUES = {
    "Int64": "1",
    "Float64": "1.0",
    "Float32": "1f0",
    "Bool": "true",
    "String": '""',
    "Nothing": "nothing",
}
_NUMBER = r"(?:U?Int|Float|ComplexF)\d+"
_ARRAY = re.compile(rf"(Vector|Matrix|Array)\{{({_NUMBER}|Bool)(?:, ?(\d))?\}}")
_KERNEL_COMPILERS = {
    "CUDA": "cufunction",
    "CUDAnative": "cufunction",
    "AMDGPU": "hipfunction",
    "Metal": "mtlfunction",
    "oneAPI": "zefunction",
}
_COMPILING = re.compile(rf"\b(?:\w+\.)?(?:{'|'.join(_KERNEL_COMPILERS.values())})(?=\()")


@dataclass(frozen=True)
class Method:
    name: str
    types: Sequence[str]

    @classmethod
    def named(cls, unit: str | None) -> Method | None:
        found = _UNIT.fullmatch(unit or "")
        if found is None or '"' in found[2] or "#" in found[2]:  # A closure's type has no name that lasts.
            return None
        types = [_OF_CORE.sub("Core.", each.removeprefix("::")) for each in parameters(found[2]) if each]
        return cls(found[1], types)

    @property
    def precompiled(self) -> str:
        return f"precompile({self.name}, ({', '.join(self.types)}{',' * (len(self.types) == 1)}))"

    def called(self, program: Program) -> str | None:
        """If it is plain to see what a value of each type is."""
        empty = (each for each in program.items if each.core.type in syntax.TYPES and not each.core.body)
        known = {**_VALUES, **{name: f"{name}()" for each in empty for name in each.binds}}
        values = [value for each in self.types if (value := known.get(each) or _example(each))]
        return f"{self.name}({', '.join(values)})" if len(values) == len(self.types) else None


def start_from_unit(search: Search, project: Project) -> bool:
    """`project` is the best in another form, which need not have been tested."""
    crash = search.lab.bundle.crash
    method = Method.named(crash.unit)
    if method is None or crash.phase == Phase.RUN:
        return False
    launches = [f"{each}({method.name}, Tuple{{{', '.join(method.types)}}})" for each in _compilers(project)]
    starts = filter(None, (*launches[:1], method.precompiled, method.called(Program.of(project))))
    return search.lab.problem.first(_starting(project, each) for each in starts) is not None


def start_from_callee(search: Search) -> None:
    """Julia compiles a method with all that it calls, so the one that fails may be far below the one named."""
    best, program = search.best, search.program
    functions = _functions(program, best.entry)
    actions = [each for each in program.actions if each.node.file == best.entry]
    if (
        len(functions) < 2
        or not actions
        or search.lab.bundle.crash.phase != Phase.COMPILE
        or _compilers(best)
    ):
        return
    last = actions[-1].node
    calls = [f"(() -> ({last.text}), ())"] if last.type in syntax.CALLS else []
    if last.text.startswith("precompile("):
        calls = [last.text.removeprefix("precompile")]
    lists = (f"String[{', '.join(map(quoted, each))}]" for each in (calls, functions))
    notes = observe(search, best, [last.to(f"{NOTES}.narrow({', '.join(lists)})")])[1]
    if notes and notes[-1][0] == "method":
        _, name, types = notes[-1]
        start = Method(name, types.split("\x1f") if types else ()).precompiled
        spare = edited(best, (each.gone() for each in _idle(program, best.entry, notes)))
        search.attempt(_starting(spare, start), _starting(best, start))


def call_instead(search: Search) -> None:
    """A call is what people would write, and shows that a release with the fix runs the code too."""
    for call in search.program.nodes("call_expression"):
        given = syntax.arguments_of(call)
        if call.children[0].text == "precompile" and len(given) == 2 and given[1].type == "tuple_expression":
            text = Method(given[0].text, [each.text for each in given[1].children]).called(search.program)
            if text and search.lab.adopt(changed(search.best, [call.to(text)])):
                return


def _example(type: str) -> str | None:
    if re.fullmatch(_NUMBER, type):
        return f"{type}(1)"
    if array := _ARRAY.fullmatch(type):
        dimensions = {"Vector": 1, "Matrix": 2}.get(array[1]) or int(array[3] or 1)
        return f"ones({array[2]}{', 1' * dimensions})"
    return None


def _idle(program: Program, file: str, notes: Sequence[Sequence[str]]) -> list[syntax.Node]:
    """The methods that were never called for, of functions that have others."""
    lines = {sort: {int(each[1]) for each in notes if each[0] == sort} for sort in ("idle", "used")}
    methods = [each for each in program.items if each.node.file == file and syntax.is_function(each.core)]
    spans = {each: range(each.node.line, each.node.line + each.node.text.count("\n") + 1) for each in methods}
    used = {each for each, span in spans.items() if not lines["used"].isdisjoint(span)}
    called = {name for each in used for name in each.binds}
    idle = (each for each, span in spans.items() if each not in used and not lines["idle"].isdisjoint(span))
    return [each.node for each in idle if each.binds & called]


def _starting(project: Project, statement: str) -> Project | None:
    """The project with this as all that it does."""
    program = Program.of(project)
    wanted = _NAME.findall(statement)
    if program.bound.isdisjoint(wanted):
        return None
    text = project.files[project.entry].rstrip("\n")
    longer = project.with_file(project.entry, f"{text}\n{statement}\n")
    program = Program.of(longer)
    start = [each for each in program.items if each.node.file == project.entry][-1]
    unneeded = [each.node for each in program.unreachable([start])]
    return without(longer, unneeded) or changed(longer, ())


def _compilers(project: Project) -> list[str]:
    """The functions with which this program could compile a kernel without launching it."""
    program = Program.of(project)
    loaded = [
        names.origin_of(each).text for node in program.nodes(*syntax.IMPORTS) for each in names.imported(node)
    ]
    called = [found for root in program.roots.values() for found in _COMPILING.findall(root.text)]
    return [*called, *(f"{each}.{_KERNEL_COMPILERS[each]}" for each in loaded if each in _KERNEL_COMPILERS)]


def _functions(program: Program, file: str) -> list[str]:
    """By their full names. Those that need the least of the program come first."""
    sizes = {}
    for item in program.items:
        if item.node.file == file and item.core.type != "macro_definition" and syntax.is_function(item.core):
            modules = [
                each.children[0].text for each in item.node.ancestors() if each.type == "module_definition"
            ]
            for name in item.binds:
                needed = program.reachable([item])
                sizes[".".join([*reversed(modules), name])] = sum(
                    each.node.end - each.node.start for each in needed
                )
    return sorted(sizes, key=sizes.__getitem__)
