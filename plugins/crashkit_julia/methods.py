"""Works out which method the compiler had in hand, from what Julia's runtime has printed for the probe.

inferred-N   `>FILE<tab>LINE<tab>TYPES` on entering inference, then `<` on leaving it, or `!` if it threw
emitted      `NAME<tab>TYPES` for each method whose IR exists
optimised    the names of each module's functions, once LLVM's pipeline is through with it
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from crashkit import Location
from crashkit_julia import stacks

_ENTERED = re.compile(
    r'>(?::var"|Symbol\("|:)(?P<file>.*?)(?:"\)?)?\t\D*(?:32\()?(?P<line>\d+)\)?\t(?P<types>.*)'
)
_LLVM_NAME = re.compile(r"(?:julia|japi[13]|jfptr|ptxcall)_(.+?)_\d+")
_BEFORE_IR = re.compile(r"\btypeinf|jl_type_infer|^emit_\w+\b|jl_emit_code")
_IN_JIT = re.compile(r"llvm::orc::|jitlayers\.cpp")
_IN_BACK_END = re.compile(r"MachineFunctionPass|AsmPrinter|SelectionDAG|SimpleCompiler")
_MAX_UNIT = 2_000


@dataclass(frozen=True)
class Method:
    name: str
    """With its argument types where they are known, such as `scale(::Vector{Float32}, ::Int64)`."""
    location: Location | None = None
    """Where it is defined, if that is in the user's code."""


class Methods:
    def __init__(self, folder: Path, sources: Sequence[str]) -> None:
        self._sources = [each for each in sources if each.endswith(".jl")]
        self._defined: dict[str, Location] = {}
        self._open: list[str] = []
        self._threw: list[str] = []
        self._latest: str | None = None
        for path in sorted(folder.glob("inferred-*"), key=lambda each: each.stat().st_mtime):
            self._follow_inference(path)
        self._emitted = dict(line.partition("\t")[::2] for line in _lines(folder / "emitted"))
        names = (re.fullmatch(r' +"(.+)":', line) for line in _lines(folder / "optimised"))
        self._optimised = [name[1] for name in names if name]

    def named(self, llvm_name: str) -> Method:
        if llvm_name in self._emitted:
            return self._method(self._emitted[llvm_name])
        name = found[1] if (found := _LLVM_NAME.fullmatch(llvm_name)) else llvm_name
        return Method(name, self._definition_of(name))

    def in_inference(self) -> Method | None:
        return self._method(self._open[-1]) if self._open else None

    def that_threw(self, described: str | None) -> Method | None:
        """The method of an internal error, which the message may name in its own way."""
        name = (described or "").partition("(")[0]
        candidates = [*self._threw, *(reversed(self._defined) if name else ())]
        return next((self._method(each) for each in candidates if readable(each).startswith(name)), None)

    def at_death(self, frames: Sequence[str]) -> Method | None:
        """The innermost frame that belongs to a stage of the compiler says which record to believe."""
        in_back_end = False
        for frame in frames:
            in_back_end |= _IN_BACK_END.search(frame) is not None
            if _BEFORE_IR.search(frame):
                return self.in_inference() or (self._method(self._latest) if self._latest else None)
            if _IN_JIT.search(frame) and in_back_end and self._optimised:
                return self.named(self._optimised[-1])
            if _IN_JIT.search(frame):
                break
        return self.not_optimised()

    def not_optimised(self) -> Method | None:
        """The latest whose IR has not been through the JIT: it is on its way, or the program took it elsewhere."""
        done = set(self._optimised)
        return next((self.named(name) for name in reversed(self._emitted) if name not in done), None)

    def _follow_inference(self, path: Path) -> None:
        nested: list[str] = []
        for line in _lines(path):
            if entered := _ENTERED.fullmatch(line):
                nested.append(entered["types"])
                self._defined[entered["types"]] = Location(entered["file"], int(entered["line"]))
            elif nested:
                self._latest = nested.pop()
                self._threw += [self._latest] if line == "!" else []
        self._open += nested

    def _method(self, types: str) -> Method:
        name = readable(types)
        function = name.partition("(")[0] or None
        place = self._defined.get(types)
        if place is None:
            return Method(name, self._definition_of(function) if function and "." not in function else None)
        return Method(
            name, Location(place.file, place.line, function) if stacks.is_users(place.file) else None
        )

    def _definition_of(self, function: str) -> Location | None:
        """A method that was inferred as a callee has no record, but its name may have only one definition."""
        name = re.escape(function)
        pattern = re.compile(
            rf"\s*(?:@\w+ +)*(?:function +{name}[({{ ]|{name}\(.*\)(?:::\S+)?(?: where .*)? *= )"
        )
        found = [
            Location(file, number, function)
            for file in self._sources
            for number, line in enumerate(_lines(Path(file)), 1)
            if pattern.match(line)
        ]
        return found[0] if len(found) == 1 else None


def readable(types: str) -> str:
    """`Tuple{typeof(Main.f), Int64}` is `f(::Int64)`."""
    text = re.sub(r"\b(?:Main|Core)\.", "", types[: 4 * _MAX_UNIT])
    callee, *arguments = list(parameters(text.partition("{")[2])) or [text]
    named = re.fullmatch(r"typeof\((.*)\)|Type\{(.*)\}", callee)
    name = (named[1] or named[2]) if named else f"(::{callee})"
    return f"{name}({', '.join(f'::{each}' for each in arguments)})"[:_MAX_UNIT]


def parameters(text: str) -> Iterator[str]:
    depth = start = 0
    for index, character in enumerate(f"{text}}}"):
        depth += (character in "{(") - (character in "})")
        if depth < 0 or (depth == 0 and character == ","):
            yield text[start:index].strip()
            start = index + 1
        if depth < 0:
            return


def _lines(path: Path) -> Iterator[str]:
    if path.is_file():
        with path.open(encoding="utf-8", errors="replace") as file:
            yield from (line.rstrip("\n") for line in file)
