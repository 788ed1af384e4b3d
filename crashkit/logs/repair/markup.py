"""Undoes what forums, chats and word processors do to pasted text."""

from __future__ import annotations

import html
import re

from crashkit.logs.repair import prefixes

_TYPOGRAPHY = {
    **dict.fromkeys("‘’", "'"),  # noqa: RUF001
    **dict.fromkeys("“”„", '"'),
    **dict.fromkeys("\u00a0\u202f", " "),
    **dict.fromkeys("\u200b\ufeff", ""),
    **dict.fromkeys("\u2028\u0085", "\n"),
    "\u2013": "--",
    "\u2014": "---",
    "…": "...",
    "→": "->",
    "←": "<-",
}
_SHOWN_ESCAPE = re.compile(
    r"(?:\x1b|\^\[|␛|\ufffd|\\x1b|\\u001b|\\033|#033)\[[\d;]*[mK]|\[(?:\d{1,3};){0,6}\d{1,2}m(?![\]s/])"
)
"""Colours whose escape character was lost or spelt out."""
_ENTITY = re.compile(r"&(?:lt|gt|quot|amp|apos|nbsp|#\d{2,4}|#x[\da-f]{2});")
_TAG = re.compile(
    r"</?(?:pre|code|details|summary|p|blockquote)>|<br ?/?>|\[/?(?:code|quote|details)(?:=[^\]\n]{0,200})?\]"
)
_ESCAPED = re.compile(r"\\([\[\]*_<>#|~`(){}!+-])")
_WINDOWS_PATH = re.compile(r"(\b[A-Za-z]:\\[^\s\"']*)")
_LINK = re.compile(
    r"\[([^\[\]\n]{1,300})\]\((?:https?|file|vscode[\w-]*):[^\s)]{1,2000}\)|<(https?://[^\s<>]{1,2000})>"
)
_FENCE = re.compile(r"(?m)^ *(?:```|~~~)[\w-]* *$|```")
_CODE_SPAN = re.compile(r"(?m)^(`|\*\*(?!\*))([^\n]+?)\1 *$")
_QUOTE = re.compile(r"(?:> ?)+")
_REPORT = re.compile(
    r"(\s+)(?:Traceback \(most|Fatal Python error|ERROR: |(?:\[\d+\] )?signal \(?\d|[\w.]+Error: )"
)


def as_typed(text: str) -> str:
    return _without_typography(_without_markdown(text))


def _without_typography(text: str) -> str:
    if not text.isascii():
        for fancy, plain in _TYPOGRAPHY.items():
            text = text.replace(fancy, plain)
    return _SHOWN_ESCAPE.sub("", text) if re.search(r"\[(?:0|00|39|0;0)?m", text) else text


def _without_markdown(text: str) -> str:
    text = _TAG.sub("\n", text)
    text = _ENTITY.sub(lambda found: html.unescape(found[0]).replace("\u00a0", " "), text)
    if "\\" in text:
        parts = _WINDOWS_PATH.split(text) if ":\\" in text else [text]
        text = "".join(part if index % 2 else _ESCAPED.sub(r"\1", part) for index, part in enumerate(parts))
    if "](" in text or "<http" in text:
        text = _LINK.sub(lambda found: found[1] or found[2], text)
    if "```" in text or "~~~\n" in text:
        text = _FENCE.sub(
            lambda found: found[0] if found[0].startswith(" ") and "~" in found[0] else "\n", text
        )
    return _CODE_SPAN.sub(r"\2", text) if "`" in text or "**" in text else text


def without_quoting(lines: list[str]) -> list[str]:
    """Without the marks of a quoted reply, and the indentation of a block of code."""
    written = [line for line in lines if line.strip()]
    margin = min((len(line) - len(line.lstrip(" ")) for line in written), default=0)
    result: list[str] = []
    indent = ""
    for index, line in enumerate(lines):
        line = line[margin:]
        if line.startswith(">"):
            neighbours = (*lines[max(0, index - 1) : index], *lines[index + 1 : index + 2])
            is_quote = any(each.lstrip().startswith(">") for each in neighbours) or re.match(r"> \S", line)
            line = _QUOTE.sub("", line, count=1) if is_quote else line
        if line.strip() and not line.startswith(indent):
            indent = ""
        if not indent and not (result and result[-1].strip()) and _begins_block(line):
            indent = line.removesuffix(line.lstrip())
        result.append(line.removeprefix(indent))
    return result


def _begins_block(line: str) -> bool:
    return bool(_REPORT.match(line) or (line.startswith("    ") and prefixes.style_of(line[4:])))
