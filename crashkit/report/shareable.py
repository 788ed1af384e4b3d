"""Makes the copy of a bundle that may be sent. It is the archive, and the issue and the page are read from it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crashkit.bundle import IR, SOURCES, Bundle
from crashkit.crash import Crash
from crashkit.logs.signature import signature_of, signed
from crashkit.report import contents, replayable
from crashkit.report.plain import Plain, without_numbers
from crashkit.report.privacy import constants, identities, payloads
from crashkit.report.privacy.masking import Masker, each_string
from crashkit.report.result import Omission
from crashkit.report.selection import Selection, Wishes, is_inputs, select
from crashkit.report.steps import Steps
from crashkit.run.environments import Progress

_CODE_READ = 2 << 20


@dataclass(frozen=True, kw_only=True)
class Shareable:
    bundle: Bundle
    masker: Masker
    masked: dict[str, int]
    has_full_source: bool
    left_out: tuple[Omission, ...]
    notes: tuple[str, ...]


def make_shareable(
    bundle: Bundle, steps: Steps, wishes: Wishes, *, scratch: Path, output: Path, progress: Progress
) -> Shareable:
    chosen = select(bundle, steps, wishes, output=output)
    has_full_source = wishes.source or not steps.has_reproducer
    plain = Plain(bundle, chosen, scratch / "plain", trims=steps.has_reproducer and not wishes.constants)
    for name, path in chosen.files.items():
        plain.add(name, path, has_full_source=has_full_source)
    plain.drop_opaque()
    crash, notes = _record(bundle, steps, plain, has_full_source=has_full_source, progress=progress)

    masker = _masker(bundle, chosen, plain)
    folder = scratch / "bundle"
    root = crash.program.root if crash.program else "/"

    def renamed(name: str) -> str:
        """A source's path may be a home folder only together with the root."""
        top, slash, rest = name.partition("/")
        above = os.path.join(root, "") if top == SOURCES else ""
        parts = masker.text(above + rest).split("/")[-len(rest.split("/")) :]
        return top + slash + "/".join(parts)

    for name, path in plain.files.items():
        target = folder / renamed(name)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(_masked(name, path.read_bytes(), masker))
    folder.mkdir(exist_ok=True)
    copy = Bundle(folder, _masked_record(crash, masker, renamed)).save(seal=None)
    if signature_of(copy.crash) != signature_of(bundle.crash):
        notes.append("The message held something private. Without it, the archive has another signature.")
    return Shareable(
        bundle=copy,
        masker=masker,
        masked={str(sort): count for sort, count in sorted(masker.counts.items())},
        has_full_source=has_full_source and bool(chosen.sources),
        left_out=tuple(chosen.left_out),
        notes=tuple(notes),
    )


def _record(
    bundle: Bundle, steps: Steps, plain: Plain, *, has_full_source: bool, progress: Progress
) -> tuple[Crash, list[str]]:
    """The record, with only what the archive has. It adds to `plain` what takes another file's place."""
    crash = bundle.crash
    notes: list[str] = []
    files = (msgspec.structs.replace(each, path=os.path.normpath(each.path)) for each in crash.ir)
    crash = msgspec.structs.replace(crash, ir=tuple(files))

    def apply(rewritten: replayable.Rewritten) -> Crash:
        plain.files |= rewritten.added
        notes.extend(filter(None, [rewritten.note]))
        return rewritten.crash

    if not has_full_source:
        crash = apply(replayable.with_reduced_program(crash, steps.program))
    if steps.program and any(
        constants.has_long_list(Path(each).read_bytes()) for each in steps.program.files
    ):
        notes.append("The reduced program still has a long list of numbers. See that it may be public.")
    if (captured := crash.ir_with_role("input")) and plain.trims:
        path = steps.module.path if steps.module else None
        reduced = plain.module(os.path.relpath(path, bundle.path)) if path else None
        crash = apply(
            replayable.with_module(
                crash,
                plain.module(captured.path),
                reduced if reduced and reduced.path else None,
                lambda module: replayable.fails_alike(bundle, module, progress),
            )
        )
        crash = each_string(crash, without_numbers)
    program = crash.program
    if program and not all(os.path.normpath(f"{SOURCES}/{name}") in plain.files for name in program.files):
        kept = (name for name in program.files if os.path.normpath(f"{SOURCES}/{name}") in plain.files)
        program = msgspec.structs.replace(program, files=tuple(kept), arguments=None)
    return msgspec.structs.replace(
        crash,
        ir=tuple(each for each in crash.ir if each.path in plain.files),
        logs=tuple(name for name in map(os.path.normpath, crash.logs) if name in plain.files),
        program=program,
    ), notes


def _masker(bundle: Bundle, chosen: Selection, plain: Plain) -> Masker:
    """Sources that stay behind are read too: they show which words in a log are passwords."""
    crash, sightings = bundle.crash, identities.of_this_machine()

    def learn(text: bytes, exact: bool = False) -> bytes:
        sightings.update(identities.in_text(text))
        return text

    learn("\n".join(_strings_of(crash)).encode(errors="surrogatepass"))
    code = ["\n".join(crash.frames).encode(errors="replace")]
    for name, path in {**plain.files, **chosen.sources}.items():
        if not is_inputs(name):
            content = path.read_bytes()
            payloads.rewrite(content, learn, binary=payloads.is_binary(content))
            code += [content[:_CODE_READ]] if name.startswith((f"{SOURCES}/", f"{IR}/input")) else []
    learn("\n".join(f"/{name}" for name in plain.files).encode(errors="surrogatepass"))
    vocabulary = (part for name in crash.environment.packages for part in re.split(r"[-_.]", name))
    return Masker(sightings, b"\n".join(code), vocabulary)


def _strings_of(crash: Crash) -> Iterator[str]:
    strings: list[str] = []

    def note(text: str) -> str:
        strings.append(text)
        return text

    each_string(crash, note)
    yield from strings
    yield " ".join(crash.run.command if crash.run else ())
    yield " ".join((crash.program and crash.program.arguments) or ())
    for variables in (crash.environment.variables, crash.program.variables if crash.program else {}):
        yield from (f"{name}={value}" for name, value in variables.items())


def _masked(name: str, content: bytes, masker: Masker) -> bytes:
    if is_inputs(name):
        return content
    as_json = contents.in_json(content, masker.text) if name.endswith(".json") else None
    return as_json or masker.data(content, binary=payloads.is_binary(content))


def _masked_record(crash: Crash, masker: Masker, renamed: Callable[[str], str]) -> Crash:
    masked = each_string(crash, masker.text)

    def under_root(name: str) -> str:
        return renamed(f"{SOURCES}/{name}").removeprefix(f"{SOURCES}/")

    program = masked.program
    if program and crash.program:
        program = msgspec.structs.replace(
            program,
            files=tuple(map(under_root, crash.program.files)),
            cwd=under_root(crash.program.cwd),
            search_path=tuple(map(under_root, crash.program.search_path)),
        )
    files = tuple(msgspec.structs.replace(each, path=renamed(each.path)) for each in crash.ir)
    masked = msgspec.structs.replace(masked, program=program, ir=files, logs=tuple(map(renamed, crash.logs)))
    return signed(masked) if signature_of(masked) != signature_of(crash) else masked
