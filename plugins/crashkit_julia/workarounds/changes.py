"""Edits to Julia sources, and options of the interpreter, that change how the failing method is compiled.

No variable sets Julia's options. So that a patched copy runs as it is, it starts Julia again with the option.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from crashkit.abilities.remedies import Case, Change
from crashkit.analysis.workarounds.patches import main_file

_DEFINITION = rb"^(?:\xef\xbb\xbf)?[ \t]*%s(?=function[ \t]+%s[({ ]|%s\(.*\)(?:::\S+)?(?: where .*)? *=[^=])"
_ANNOTATION = rb"(?P<old>(?:Base\.)?@(?:no)?inline[ \t]+|)"
_ANY_NAME = rb"[\w!.\x80-\xff]+"
_LAUNCH = re.compile(rb"^[^#\n]*?@(?:cuda|roc|metal|oneapi)(?=[ \t])(?!.*always_inline)", re.MULTILINE)
_MODULE = re.compile(rb"^[ \t]*module[ \t]+\w+[^\n]*\n(?![ \t]*end\b)", re.MULTILINE)
_HEAD = re.compile(rb"(?:\xef\xbb\xbf)?(?:[ \t]*#(?!=)[^\n]*\n)*")
_RESTART = "{check} || (run(`$(Base.julia_cmd()) {options} $(@__FILE__) $ARGS`); exit())"
_RESTARTS = " Give the option yourself, or make the change, which starts Julia again with it."


def inlining(case: Case) -> list[Change]:
    return [*_annotations(case), *_inlined_kernels(case)]


def no_inlining(case: Case) -> list[Change]:
    cost = "Nothing is inlined, so code runs many times slower."
    return list(_option(case, "--inline=no", "can_inline == 0", cost, "INLINE=no"))


def optimisation(case: Case) -> list[Change]:
    changes: list[Change] = []
    for level, slower in ((1, "somewhat"), (0, "much")):
        changes += _module_level(case, level, f"The methods of that module run {slower} slower.")
        cost = f"All newly compiled code runs {slower} slower."
        changes += _option(case, f"-O{level}", f"opt_level == {level}", cost, f"OPTIMIZE={level}")
    return changes


def interpreting(case: Case) -> list[Change]:
    cost = "New code is interpreted, and may run a hundred times slower."
    return list(_option(case, "--compile=min", "compile_enabled == 3", cost, "COMPILE=min"))


def _failing_source(case: Case) -> str | None:
    place = case.bundle.crash.user_location
    name = place and case.source_named(place.file)
    return name if name and name.endswith(".jl") else None


def _annotations(case: Case) -> Iterator[Change]:
    """A callee that is kept apart may be missing from a kernel, and one that is inlined may bring the bad code."""
    crash = case.bundle.crash
    own = (crash.unit or "").partition("(")[0].rpartition(".")[2].encode()
    sources = {name: text for name, text in case.sources.items() if name.endswith(".jl")}
    bodies = b"".join(_body_of(own, text) for text in sources.values()) if own else b""
    definition = re.compile(
        _DEFINITION % (_ANNOTATION, b"(?P<long>%s)" % _ANY_NAME, b"(?P<short>%s)" % _ANY_NAME), re.M
    )
    callees = set(re.findall(rb"(%s)\(" % _ANY_NAME, bodies)) - {own}
    for annotation in (b"@inline ", b"@noinline "):
        files, names = {}, []
        for file, text in sources.items():
            for found in reversed(list(definition.finditer(text))):
                name, is_apart = found["long"] or found["short"], b"noinline" in found["old"]
                if name in callees and is_apart == (annotation == b"@inline "):
                    files[file] = text = text[: found.start("old")] + annotation + text[found.end("old") :]
                    names.append(name.decode(errors="replace"))
        if files:
            cost = "Its callers grow." if annotation == b"@inline " else "Each use becomes a real call."
            summary = f"Mark {', '.join(dict.fromkeys(reversed(names)))} as {annotation.decode().strip()}"
            yield Change(summary=summary, cost=cost, files=files)


def _body_of(name: bytes, text: bytes) -> bytes:
    """Each of its definitions, as far as the lines are indented."""
    start = _DEFINITION % (rb"(?:\S*@\w+[ \t]+)*", re.escape(name), re.escape(name))
    return b"".join(re.findall(start + rb".*(?:\n(?:[ \t].*|\r?))*", text, re.MULTILINE))


def _inlined_kernels(case: Case) -> Iterator[Change]:
    launching = {
        name: text for name, text in case.sources.items() if name.endswith(".jl") and _LAUNCH.search(text)
    }
    if launching:
        yield Change(
            summary="Launch the kernels with always_inline=true",
            cost="Kernels grow, and take longer to compile.",
            files={name: _LAUNCH.sub(rb"\g<0> always_inline=true", text) for name, text in launching.items()},
        )


def _module_level(case: Case, level: int, cost: str) -> Iterator[Change]:
    name, place = _failing_source(case), case.bundle.crash.user_location
    if name is None or place is None or re.match(r"1\.[0-4]\.", case.versions.get("julia", "")):
        return
    text = case.sources[name]
    before = b"".join(text.splitlines(keepends=True)[: place.line or 0])
    opened = [each.end() for each in _MODULE.finditer(before)]
    line = f"Base.Experimental.@optlevel {level}"
    yield Change(
        summary=f"Compile the module of {name}:{place.line} at optimisation level {level}",
        cost=cost,
        files={name: _with_line(text, line, opened[-1] if opened else None)},
    )


def _option(case: Case, option: str, check: str, cost: str, embedded: str) -> Iterator[Change]:
    crash = case.bundle.crash
    if crash.environment.embedded is not None:
        name, _, value = embedded.partition("=")
        yield Change(
            summary=f"Start Julia with {option}", cost=cost, variables={f"PYTHON_JULIACALL_{name}": value}
        )
    elif (
        crash.program and (main := main_file(crash.program)) and option not in (crash.program.arguments or ())
    ):
        # Unlike the other options, the project and the threads are not part of `julia_cmd`.
        kept = (word for word in crash.program.arguments or () if re.match(r"--project|-t|--threads", word))
        inherited = {
            "--project=$(Base.active_project())" if "project" in each else "-t$(Threads.nthreads())"
            for each in kept
        }
        line = _RESTART.format(
            check=f"Base.JLOptions().{check}", options=" ".join([option, *sorted(inherited)])
        )
        yield Change(
            summary=f"Start Julia with {option}",
            cost=cost + _RESTARTS,
            files={main: _with_line(case.sources[main], line, None)},
            options=(option,),
        )


def _with_line(text: bytes, line: str, at: int | None) -> bytes:
    """By default after the comments that open the file."""
    head = _HEAD.match(text)
    at = at if at is not None else head.end() if head else 0
    return text[:at] + line.encode() + (b"\r\n" if b"\r\n" in text else b"\n") + text[at:]
