"""Everything that the issue and the page show, gathered once. All of it is masked."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from crashkit import bundle as names
from crashkit.abilities.triage import Finding
from crashkit.bundle import Bundle
from crashkit.crash import Crash, Location
from crashkit.diagnostics.advice import advice_for
from crashkit.logs.frames import function_of
from crashkit.report import listings
from crashkit.report.fault import Fault
from crashkit.report.listings import Listing
from crashkit.report.plain import without_numbers
from crashkit.report.privacy.masking import each_string
from crashkit.report.result import Entry, Improvement, Omission
from crashkit.report.selection import inside
from crashkit.report.shareable import Shareable
from crashkit.report.steps import Steps

_CONTEXT = 4
_USER_LINES = 4
_PROGRAM_FILES = 6
_WIDE = 4000
"""A reproducer with a line cut short no longer runs."""
_FRAMES = 48
_LOG_LINES = 60
_PLEA = re.compile(r"PLEASE submit a bug report|^\d+\.\s+Program arguments:|^Stack dump")
_NATIVE_FRAME = re.compile(r"\s*(?:#\d+ +0x|@ +0x)")


@dataclass(frozen=True, kw_only=True)
class Dossier:
    crash: Crash
    fault: Fault
    steps: Steps
    advice: tuple[Finding, ...]
    places: tuple[str, ...]
    """The user's lines, as `train.py:16 in step`."""
    excerpts: tuple[Listing, ...]
    program: tuple[Listing, ...]
    """The reduced program, or else the user's own if that may be shown. The main file comes first."""
    project: tuple[Listing, ...]
    module: Listing | None
    reduced_module: Listing | None
    before_pass: Listing | None
    error: Listing
    frames: Listing | None
    traceback: Listing | None
    system: Listing | None
    script: str | None
    """The path in the archive of what runs the reduced module without crashkit."""
    archive: str
    contents: tuple[Entry, ...]
    left_out: tuple[Omission, ...]
    improvements: tuple[Improvement, ...]


def gather(
    original: Bundle,
    shared: Shareable,
    fault: Fault,
    *,
    archive: str,
    contents: tuple[Entry, ...],
    improvements: tuple[Improvement, ...],
) -> Dossier:
    bundle, crash, masker = shared.bundle, shared.bundle.crash, shared.masker
    steps = Steps.of(bundle)
    root = masker.text(original.crash.program.root) if original.crash.program else None
    short = _Shortener(root, masker.homes())

    def name_of(path: str) -> str:
        return os.path.relpath(path, bundle.path)

    def stored(path: str | None, width: int = listings.MAX_LINE_LENGTH) -> Listing | None:
        return listings.of_file(name_of(path), path, width=width) if path else None

    def named(name: str) -> Listing | None:
        found = inside(bundle, name)
        return found and listings.of_file(name, found[1])

    locations = _user_locations(original.crash, Steps.of(original))
    excerpts = tuple(_excerpts(original, shared, locations, short))
    captured = crash.ir_with_role("original") or crash.ir_with_role("input")
    culprit = steps.culprit
    script = steps.module.script if steps.module else steps.findings[0].script if steps.findings else None
    return Dossier(
        crash=each_string(crash, short),
        fault=fault,
        steps=dataclasses.replace(
            steps,
            bisection=each_string(steps.bisection, short),
            findings=each_string(steps.findings, short),
        ),
        advice=each_string(advice_for(original), lambda text: short(masker.text(text))),
        places=tuple(place(each_string(each, lambda text: short(masker.text(text)))) for each in locations),
        excerpts=excerpts,
        program=tuple(_program(bundle, steps, excerpts)),
        project=tuple(
            filter(
                None,
                map(named, (each.path for each in contents if each.path.startswith(f"{names.PROJECT}/"))),
            )
        ),
        module=named(captured.path) if captured else None,
        reduced_module=stored(steps.module.path if steps.module else None, _WIDE),
        before_pass=stored(culprit.before if culprit else None),
        error=listings.of_text("error", short(crash.message) or str(crash.kind), most=40),
        frames=listings.of_lines(
            "stack", (short(_bare(each)) for each in crash.frames), most=_FRAMES, width=240
        )
        if crash.frames
        else None,
        traceback=_traceback(bundle, short),
        system=named(names.SYSTEM_INFORMATION),
        script=name_of(script) if script else None,
        archive=archive,
        contents=contents,
        left_out=each_string(shared.left_out, masker.text),
        improvements=improvements,
    )


def place(location: Location) -> str:
    function = f" in {location.function}" if location.function not in (None, "<module>") else ""
    return location.file + (f":{location.line}" if location.line else "") + function


def _bare(frame: str) -> str:
    """A C++ frame without its parameters and template arguments, which the record keeps."""
    name = function_of(frame)
    return name + "".join(frame.partition(" at ")[1:]) if name and "::" in name else frame


class _Shortener:
    """Paths as a reader wants them: the user's from the program's root, and a package's from its own name."""

    def __init__(self, root: str | None, homes: list[str]) -> None:
        self._root = re.compile(rf"(?<![\w/.]){re.escape(root)}/") if root and root != "/" else None
        either = "|".join(map(re.escape, homes)) or "(?!)"
        self._homes = re.compile(rf"(?<![\w/.:])(?:[A-Z]:|(?:/[\w.-]+){{0,12}}?)(?:{either})(?![\w.-])")

    def __call__(self, text: str) -> str:
        text = re.sub(r"(?<![\w/.:])/[\w./+@-]{1,300}/(?:site|dist)-packages/", ".../", text)
        return self._homes.sub("~", self._root.sub("", text) if self._root else text)


def _user_locations(crash: Crash, steps: Steps) -> list[Location]:
    found = [
        crash.user_location,
        *(steps.module.user_locations if steps.module else ()),
        *(each.user_location for each in steps.findings),
    ]
    first: dict[tuple[str, int | None], Location] = {}
    for each in filter(None, found):
        first.setdefault((each.file, each.line), each)
    return list(first.values())[:_USER_LINES]


def _excerpts(
    original: Bundle, shared: Shareable, locations: list[Location], short: _Shortener
) -> Iterator[Listing]:
    """Where the full source stays out, so do the lines around the user's."""
    program = original.crash.program
    context = _CONTEXT if shared.has_full_source else 0
    shown: set[tuple[str, int]] = set()
    for location in locations if program else ():
        assert program is not None
        relative = os.path.relpath(os.path.join(program.root, program.cwd, location.file), program.root)
        found = inside(original, f"{names.SOURCES}/{relative}")
        if (
            not found
            or not found[0].startswith(f"{names.SOURCES}/")
            or (location.file, location.line) in shown
        ):
            continue
        lines = listings.split(listings.decoded(shared.masker.data(found[1].read_bytes())).rstrip())
        if not location.line or not 0 < location.line <= len(lines):
            continue
        first = max(1, location.line - context)
        chosen = lines[first - 1 : location.line + context]
        marked = {each.line for each in locations if each.line and each.file == location.file}
        shown |= {(location.file, number) for number in range(first, first + len(chosen))}
        name = short(shared.masker.text(location.file))
        listing = listings.of_lines(name, map(without_numbers, chosen), language=listings.language_of(name))
        yield dataclasses.replace(listing, first=first, marked=frozenset(marked))


def _program(bundle: Bundle, steps: Steps, excerpts: tuple[Listing, ...]) -> Iterator[Listing]:
    program = bundle.crash.program
    if steps.program:
        folder = steps.program.cwd or os.path.dirname(steps.program.files[0])
        files = {os.path.relpath(each, folder): each for each in steps.program.files}
    elif program and len(program.files) <= _PROGRAM_FILES:
        main = [os.path.basename(each) for each in program.arguments or ()]
        ordered = sorted(program.files, key=lambda name: os.path.basename(name) not in main)
        files = {
            name: str(found[1]) for name in ordered if (found := inside(bundle, f"{names.SOURCES}/{name}"))
        }
    else:
        files = {}
    wanted = {
        line.strip()
        for each in excerpts
        for number, line in enumerate(each.lines, each.first)
        if number in each.marked
    }
    for name, path in list(files.items())[:_PROGRAM_FILES]:
        if listing := listings.of_file(name, path, width=_WIDE):
            marked = (number for number, line in enumerate(listing.lines, 1) if line.strip() in wanted - {""})
            yield dataclasses.replace(listing, marked=frozenset(marked))


def _traceback(bundle: Bundle, short: _Shortener) -> Listing | None:
    """The exception as it was printed, or else the recorded stack, or else the log around the failure."""
    crash = bundle.crash
    has_exception = names.EXCEPTION in crash.logs
    if crash.run and not has_exception and (crash.python_stack or crash.frames):
        frames = [
            f'  File "{each.file}", line {each.line}, in {each.function}' for each in crash.python_stack
        ]
        lines = map(short, ["Most recent call first:", *frames])
        return listings.of_lines("Python stack", lines, most=_LOG_LINES) if frames else None
    log = min(crash.logs, key=lambda name: (name != names.EXCEPTION, "out" in name), default=None)
    text = (log and listings.read(bundle.path / log, from_end=True)) or ""
    at = text.rfind(crash.message.partition("\n")[0][:60])
    end = len(text) if at < 0 or has_exception else at
    kept = [
        [line for line in part if not _PLEA.search(line) and not (crash.frames and _NATIVE_FRAME.match(line))]
        for part in (listings.split(text[:end])[-2000:], listings.split(text[end:])[: _LOG_LINES // 2])
    ]
    shown = listings.split(("\n".join(kept[0]) + "\n".join(kept[1])).strip())[-_LOG_LINES:]
    name = "Traceback" if has_exception else "From the log"
    listing = listings.of_lines(name, (short(line[:2000]) for line in shown), width=400)
    return listing if listing.text.strip() else None
