"""Writes each part of an issue that a tracker's form can ask for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from crashkit.abilities.trackers import Part
from crashkit.bundle import DUMP
from crashkit.crash import Verdict
from crashkit.report import listings, releases, sentences, shell
from crashkit.report.blocks import MAX_ITEMS, Block, Worth, items, says, snippet
from crashkit.report.dossier import Dossier, place
from crashkit.report.fault import Action
from crashkit.report.listings import clipped
from crashkit.report.markup import fence, prose, safe_url, span
from crashkit.report.sentences import code, count, sentence

Blocks = Iterator[Block]

_OPEN_LINES = 60
_OPEN_FRAMES = 16
_SMALL_MODULE = 120


def summary(dossier: Dossier) -> Blocks:
    known = dossier.fault.known
    if known and (url := safe_url(known.upstream)):
        is_back = known.fixed_in and dossier.fault.action == Action.FILE
        fixed = (
            f", which {'was thought to be' if is_back else 'is'} gone in {known.fixed_in}"
            if known.fixed_in
            else ""
        )
        yield Block(lead=f"This has the same signature as {url}{prose(fixed)}.")
    yield says(" ".join(sentences.summary(dossier)))
    yield from items(sentences.findings(dossier))
    yield from items(sentence(each.summary) for each in dossier.crash.causes)


def your_line(dossier: Dossier, lead: str) -> Blocks:
    marked = [
        line.strip()
        for each in dossier.excerpts
        for number, line in enumerate(each.lines, each.first)
        if number in each.marked
    ]
    if dossier.places:
        listing = listings.of_lines("", marked, language=dossier.excerpts[0].language) if marked else None
        text = f"{lead} {', '.join(map(code, dossier.places))}{':' if listing else '.'}"
        yield Block(worth=Worth.DETAIL, lead=prose(text), listing=listing)


def reproducer(dossier: Dossier) -> Blocks:
    program, module = dossier.steps.program, dossier.steps.module
    lines = sum(len(each.lines) for each in dossier.program)
    for index, file in enumerate(dossier.program):
        name = code(file.name)
        lead = (
            f"{name}, reduced from {count(program.size_before, 'line')}:"
            if program and not index
            else f"{name}:"
        )
        yield Block(
            worth=Worth.REDUCED_PROGRAM if program else Worth.FULL_PROGRAM,
            lead=prose(lead),
            listing=file,
            fold="A file of the program" if lines > 2 * _OPEN_LINES and (index or not program) else None,
            what="the program",
        )
    if line := shell.run_line(dossier):
        yield snippet("", line)
    if program and program.needs_data:
        yield says("It fails only beside data files that are not attached.")
    how = f" In the archive, {code(dossier.script)} runs it without crashkit." if dossier.script else ""
    if module and (listing := dossier.reduced_module):
        size = f"reduced from {count(module.size_before, 'operation')} to {module.size_after or 0:,}"
        yield Block(
            worth=Worth.REDUCED_MODULE,
            lead=prose(f"This module, {size}, fails the same way on its own.{how}"),
            listing=listing,
            fold="The reduced module"
            if len(listing.lines) > (_OPEN_LINES // 3 if program else _OPEN_LINES)
            else None,
            what="the reduced module",
        )
    elif dossier.module and len(dossier.module.lines) <= _SMALL_MODULE:
        is_alike = dossier.crash.ir_verdict == Verdict.SAME
        yield Block(
            worth=Worth.FULL_MODULE,
            lead=prose(f"This module fails the same way on its own.{how}") if is_alike else "",
            listing=dossier.module,
            fold="The module that failed" if dossier.program else None,
            what="the module",
        )
    elif not dossier.program:
        has_some = dossier.crash.ir or (dossier.crash.program and dossier.crash.program.files)
        yield says(
            "There is no small reproducer yet" + ("; the archive has what failed." if has_some else ".")
        )
    if not program:
        yield from your_line(dossier, "In the original program it comes from")


def project(dossier: Dossier) -> Blocks:
    for listing in dossier.project[:2]:
        fold = "Manifest.toml" if "Manifest" in listing.name else "Project.toml"
        yield Block(worth=Worth.PROJECT, listing=listing, fold=fold, what="the project files")


def error(dossier: Dossier) -> Blocks:
    yield Block(worth=Worth.ERROR, listing=dossier.error, what="the message")
    if location := dossier.crash.compiler_location:
        yield says(f"It is raised at {code(place(location), 300)}.")
    others = (code(each.message.partition("\n")[0]) for each in dossier.crash.other_failures[:3])
    yield from items(others, "Later in the same run:")


def stack(dossier: Dossier) -> Blocks:
    if frames := dossier.frames:
        is_long = len(frames.lines) > _OPEN_FRAMES
        lead, fold = (
            ("", "Native stack, innermost first") if is_long else ("Native stack, innermost first:", None)
        )
        yield Block(worth=Worth.FRAMES, lead=lead, listing=frames, fold=fold, what="the native stack")
    if traceback := dossier.traceback:
        yield Block(worth=Worth.TRACEBACK, listing=traceback, fold=traceback.name, what="the traceback")


def guilty_pass(dossier: Dossier) -> Blocks:
    culprit, whole = dossier.steps.culprit, dossier.steps.blame
    if culprit is None or culprit.where is None:
        if dossier.crash.pass_:
            yield says(
                f"The failure names {code(dossier.crash.pass_)}. No run has checked that it is the guilty pass."
            )
        return
    named = (
        f"The guilty pass is {code(culprit.pass_)}."
        if culprit.pass_
        else "No single pass was shown to be guilty."
    )
    is_plain = culprit.where == f"in {culprit.pass_}"
    yield says(named if is_plain else f"{named} The module fails {clipped(culprit.where, 300)}.")
    facts = [sentence(each) for each in (whole or culprit).evidence]
    if whole and whole.pipeline and len(whole.pipeline) > 1:
        facts.append(
            f"The fewest passes that fail: {', '.join(code(each.partition('{')[0]) for each in whole.pipeline)}."
        )
    yield from items(facts)
    if (listing := dossier.before_pass) and culprit.command:
        yield snippet(
            f"This fails on {code(listing.name)} from the archive:", shell.requoted(culprit.command)
        )
    if listing and len(listing.lines) <= _SMALL_MODULE:
        yield Block(
            worth=Worth.BEFORE_PASS,
            listing=listing,
            fold="The IR just before that pass",
            what="the IR before the pass",
        )


def versions(dossier: Dossier) -> Blocks:
    yield says(releases.span(dossier))
    tried = releases.tried(dossier)
    lines = []
    for verdict, label in releases.VERDICTS.items():
        these = [each for each in tried if each.verdict == verdict]
        detail = next((each.detail for each in these if each.detail and verdict == Verdict.DIFFERENT), None)
        said = f" ({code(detail.partition(chr(10))[0], 120)})" if detail else ""
        lines += [f"{label.capitalize()}: {', '.join(each.version for each in these)}{said}"] if these else []
    yield from items(lines if len(tried) > 1 else ())


def workarounds(dossier: Dossier) -> Blocks:
    found, known = dossier.steps.workarounds, dossier.fault.known
    if found is None:
        if known and known.workaround:
            yield says(
                f"Known to help with this signature, and not tried on this program: {known.workaround}"
            )
        return
    for each in found.workarounds[:MAX_ITEMS]:
        label = "Works" if each.verified else "Works on the module alone"
        text = " ".join(
            map(sentence, filter(None, (each.summary, each.evidence, each.cost and f"Cost: {each.cost}")))
        )
        yield Block(worth=Worth.DETAIL, lead=f"**{label}:** {prose(text)}")
        if line := shell.how_to_apply(each):
            yield snippet("", line)
        if each.diff:
            yield Block(
                worth=Worth.DIFF,
                listing=listings.of_text("", each.diff, language="diff", most=40),
                what="a diff",
            )
    if not found.workarounds:
        yield says("No workaround was found." + (f" {sentence(found.reason)}" if found.reason else ""))
    tried = (f"{each.summary.rstrip('.')}: {each.why}" for each in found.tried if each.outcome != "not-tried")
    yield from items(tried, "**Tried, and did not help:**")


def system(dossier: Dossier) -> Blocks:
    environment = dossier.crash.environment
    facts = (sentences.compiler_versions(dossier.crash), environment.devices, environment.platform)
    listing = dossier.system or (listings.of_lines("", filter(None, facts)) if any(facts) else None)
    yield (
        Block(worth=Worth.SYSTEM, listing=listing, what="the system information")
        if listing
        else says("Not recorded.")
    )


def platform(dossier: Dossier) -> Blocks:
    found = dossier.crash.environment.platform
    yield says(code(found) if found else "Not recorded.")


def archive(dossier: Dossier) -> Blocks:
    crash = dossier.crash
    has_dump = any(each.path.startswith(f"{DUMP}/") for each in dossier.contents)
    holds = [
        *(["the module"] if crash.ir_with_role("input") else []),
        *(["the compiler's dump of it"] if has_dump else []),
        *(["the program"] if crash.program and crash.program.files else []),
        *(["the logs"] if crash.logs else []),
    ]
    listed = " and ".join(filter(None, [", ".join(holds[:-1]), *holds[-1:]])) or "the record of the failure"
    lacks = (
        " Large constants were replaced."
        if any(each.what == "large constants" for each in dossier.left_out)
        else ""
    )
    text = f"The attached {span(dossier.archive)} has {listed}, as plain files.{lacks}"
    if crash.ir_with_role("input") or crash.rerunnable_program:
        yield Block(
            lead=f"{text} To run it again:\n\n{fence(shell.command(['crashkit', 'replay', dossier.archive]), 'sh')}"
        )
    else:
        yield Block(lead=text)


WRITERS: dict[Part, Callable[[Dossier], Iterable[Block]]] = {
    Part.SUMMARY: summary,
    Part.REPRODUCER: reproducer,
    Part.PROJECT: project,
    Part.ERROR: error,
    Part.STACK: stack,
    Part.EXPECTED: lambda dossier: [says(sentences.expected(dossier.crash))],
    Part.FREQUENCY: lambda dossier: [says(sentences.frequency(dossier))],
    Part.PASS: guilty_pass,
    Part.VERSIONS: versions,
    Part.WORKAROUNDS: workarounds,
    Part.SYSTEM: system,
    Part.PLATFORM: platform,
    Part.ARCHIVE: archive,
}
