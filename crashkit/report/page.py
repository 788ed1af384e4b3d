"""The report as one page that needs nothing else: no script, no font, no request."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path

import jinja2
from markupsafe import Markup

from crashkit.report import figures, listings, releases, sentences, shell, titles
from crashkit.report.dossier import Dossier, place
from crashkit.report.fault import Action, release_of
from crashkit.report.highlighting import highlighted
from crashkit.report.listings import Listing, clipped, visible
from crashkit.report.markup import safe_url
from crashkit.version import __version__

_LISTING_SIZE = 36_000
_LONGEST_VALUE = 4000


def write_page(dossier: Dossier) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(clipped(value, _LONGEST_VALUE)) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        prose=_prose,
        sentence=sentences.sentence,
        clip=clipped,
        highlighted=highlighted,
        bounded=_bounded,
        place=place,
        number="{:,}".format,
        url=safe_url,
        link_text=_link_text,
    )
    templates.globals.update(say=sentences, shell=shell, releases=releases, listing_of=listings.of_text)
    return templates.get_template("page.html").render(
        d=dossier,
        crash=dossier.crash,
        fault=dossier.fault,
        steps=dossier.steps,
        is_bug=dossier.fault.action != Action.NOTHING,
        recorded=release_of(dossier.crash),
        title=titles.title(dossier),
        tried=releases.tried(dossier)[:60],
        pipeline=figures.pipeline(dossier.steps),
        curves=figures.curves(dossier.steps),
        version=__version__,
    )


def _prose(text: str) -> Markup:
    pieces = re.split(r"`([^`]+)`", visible(clipped(text, _LONGEST_VALUE)))
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if index % 2 else piece for index, piece in enumerate(pieces)
    )


def _link_text(url: str) -> str:
    issue = re.fullmatch(r"https://github\.com/[^/]+/([^/]+)/(?:issues|pull)/(\d+)", url)
    return f"{issue[1]}#{issue[2]}" if issue else url.removeprefix("https://")


def _bounded(listing: Listing) -> Listing:
    """So that the page stays small, whatever the size of the IR."""
    size = 0
    for index, line in enumerate(listing.lines):
        size += len(line) + 1
        if size > _LISTING_SIZE:
            return dataclasses.replace(listing, lines=listing.lines[:index], is_cut=True)
    return listing
