"""The Markdown: an issue in its tracker's form, or an explanation where there is no bug to report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from crashkit.abilities.trackers import Field, Part
from crashkit.report import listings, parts, sentences, titles
from crashkit.report.blocks import Block, Worth, fitted, items, says, snippet
from crashkit.report.dossier import Dossier, place
from crashkit.report.fault import Action, Party
from crashkit.report.markup import prose, safe_url, span
from crashkit.report.sentences import code, sentence
from crashkit.version import __version__

_PLAIN_FORM = (
    Field("Description", (Part.SUMMARY, Part.REPRODUCER, Part.PROJECT)),
    Field("Error and stack", (Part.ERROR, Part.STACK)),
    Field("Findings", (Part.PASS, Part.VERSIONS, Part.WORKAROUNDS)),
    Field("System information", (Part.SYSTEM, Part.ARCHIVE)),
)
_LABELS = {
    Part.PASS: "Guilty pass",
    Part.VERSIONS: "Versions affected",
    Part.WORKAROUNDS: "Workarounds",
    Part.ARCHIVE: "Attachment",
}
"""For a part that shares its field with others."""


@dataclass(frozen=True)
class Issue:
    title: str | None
    text: str
    cut: tuple[str, ...]
    """What gave way to the limit on its size."""


def write_issue(dossier: Dossier) -> Issue:
    if dossier.fault.action == Action.NOTHING:
        text, cut = fitted(list(_explanation(dossier)), lambda cut: _ending(dossier, cut))
        return Issue(None, text, tuple(cut))
    tracker = dossier.fault.tracker
    prefix = tracker.title_prefix if tracker else ""
    title = titles.title(dossier)
    blocks = [Block(lead=f"# {prefix}{prose(title)}"), Block(lead=_for_the_reporter(dossier))]
    for field in tracker.form if tracker else _PLAIN_FORM:
        blocks += _field(dossier, field)
    text, cut = fitted(blocks, lambda cut: _ending(dossier, cut))
    return Issue(prefix + title, text, tuple(cut))


def _field(dossier: Dossier, field: Field) -> list[Block]:
    blocks: list[Block] = []
    for part in field.parts:
        written = list(parts.WRITERS[part](dossier))
        if written and part in _LABELS and len(field.parts) > 1:
            blocks.append(Block(lead=f"#### {_LABELS[part]}"))
        blocks += written
    return [Block(lead=f"### {field.heading}"), *blocks] if blocks else []


def _for_the_reporter(dossier: Dossier) -> str:
    """A comment, which the tracker does not show. Nothing from the bundle is in it."""
    fault, tracker = dossier.fault, dossier.fault.tracker
    lines = [
        sentences.destination(fault),
        safe_url(fault.known.upstream) if fault.known else None,
        f"New issues of {tracker.name}: {tracker.url}" if tracker else None,
        f"The first line is the title, and the rest the body. Attach {dossier.archive}.",
        *(tracker.asks_for if tracker else ()),
        *(f"crashkit {each.command} would add {each.adds}." for each in dossier.improvements),
    ]
    return "<!--\n" + "\n".join(" ".join(each.split()).replace(">", " ") for each in lines if each) + "\n-->"


def _ending(dossier: Dossier, cut: list[str]) -> str:
    notice = (
        f"Cut to fit GitHub's limit on the size of an issue: {', '.join(cut)}. See the archive.\n\n"
        if cut
        else ""
    )
    signature = f" Signature: {span(dossier.crash.signature[:64])}." if dossier.crash.signature else ""
    return f"{notice}Written by crashkit {__version__}.{signature}"


def _explanation(dossier: Dossier) -> Iterator[Block]:
    fault, crash = dossier.fault, dossier.crash
    yield Block(lead=f"# {sentences.PARTIES[fault.party]}")
    yield says(f"{fault.why} {sentences.destination(fault)}")
    yield Block(worth=Worth.ERROR, listing=dossier.error, what="the message")
    yield from parts.your_line(dossier, "Your line is")
    for each in dossier.advice[:4]:
        yield Block(lead=f"## {prose(sentence(listings.clipped(each.summary, 200)).rstrip('.'))}")
        yield says(f"{sentence(each.why)} {sentence(each.fix)}")
        yield from items(sentence(f"{other.role}: {code(place(other.location))}") for other in each.related)
        if each.example:
            yield Block(worth=Worth.DETAIL, listing=listings.of_text("", each.example, language="python"))
        yield snippet("To check the fix:", each.retest)
    causes = (" ".join(map(sentence, filter(None, (each.summary, each.cure)))) for each in crash.causes)
    yield from items(causes, "## Likely causes")
    if fault.known and (hints := list(filter(None, (fault.known.cause, fault.known.workaround)))):
        yield says(f"It has the signature of {code(fault.known.case)}. {' '.join(hints)}")
    yield from parts.stack(dossier)
    for step in dossier.improvements:
        yield snippet(f"For {step.adds}:", f"crashkit {step.command}")
    if fault.party == Party.ENVIRONMENT and dossier.system:
        yield from parts.system(dossier)
