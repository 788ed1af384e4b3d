"""The comments that silence findings."""

from __future__ import annotations

import contextlib
import io
import re
import tokenize

from crashkit.abilities.scanner import Flaw

_DIRECTIVE = re.compile(
    r"#\s*(?:crashkit:\s*ignore(?P<file>-file)?\s*(?:\[(?P<own>[^]]*)\])?(?![\w-])|noqa\b(?::(?P<noqa>[\w\s,]*))?)",
    re.IGNORECASE,
)
_WHOLE_FILE = 0
_ANY = "*"


class Suppressions:
    def __init__(self, text: str) -> None:
        self._by_line: dict[int, set[str]] = {}
        if _DIRECTIVE.search(text):
            with contextlib.suppress(tokenize.TokenError, SyntaxError):
                for token in tokenize.generate_tokens(io.StringIO(text).readline):
                    if token.type == tokenize.COMMENT:
                        self._note(token)

    def _note(self, comment: tokenize.TokenInfo) -> None:
        line, column = comment.start
        for found in _DIRECTIVE.finditer(comment.string):
            named = found["own"] if found["own"] is not None else found["noqa"]
            is_alone = not comment.line[:column].strip()
            at = _WHOLE_FILE if found["file"] else line + is_alone
            self._by_line.setdefault(at, set()).update(
                [_ANY] if named is None else re.findall(r"[\w-]+", named.lower())
            )

    def covers(self, flaw: Flaw) -> bool:
        """A comment on any line of the expression at fault does."""
        names = {_ANY, flaw.rule.code.lower(), flaw.rule.name}
        lines = (_WHOLE_FILE, *range(flaw.node.lineno, (flaw.node.end_lineno or flaw.node.lineno) + 1))
        return any(names & self._by_line.get(line, set()) for line in lines)
