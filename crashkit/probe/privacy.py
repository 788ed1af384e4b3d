"""Which environment variables may be recorded, and what looks like a secret. Shared by host and target."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

REDACTED = "<redacted>"

_SECRET_NAME = r"(?i)token|secret|passw|credential|auth|cookie|key|private"
_SWITCH = r"(?i)true|false|on|off|yes|no|\d{0,4}"
KNOWN_SECRET = (
    r"(?<![A-Za-z0-9])(?:gh[pousr]_|github_pat_|glpat-|hf_|sk-|[sr]k_live_|xox[a-z]-|pypi-|ya29\.|AIza|eyJ)"
    r"(?=[\w.-]{0,200}[A-Z0-9]|[a-z]{20})[\w.-]{16,}"
    r"|\bA[KS]IA[A-Z0-9]{12,}"
    r"|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)"
    r"|(?<=[Bb]earer )[\w.~+/=-]{8,}"
)
_RANDOM = r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{32,}"
_SECRET_OPTION = (
    r"(?i)-*(?:[\w.]+[-_.])*(?:token|secret|password|passwd|credentials?|(?:api|access|secret)[-_]?key)"
)


def recordable(environ: Mapping[str, str], allowed: Iterable[str]) -> dict[str, str]:
    """The variables that are on the allow-list and hold no secret. `NAME_*` allows a prefix."""
    names = set(allowed)
    prefixes = tuple(name[:-1] for name in names if name.endswith("*"))
    return {
        name: value
        for name, value in sorted(environ.items())
        if (name in names or name.startswith(prefixes)) and not _holds_secret(name, value)
    }


def _holds_secret(name: str, value: str) -> bool:
    if re.fullmatch(_SWITCH, value):
        return False
    words = value.split()
    return bool(re.search(_SECRET_NAME, name) or re.search(f"{KNOWN_SECRET}|{_RANDOM}", value)) or (
        redact_arguments(words) != words
    )


def redact_text(text: str) -> str:
    """`text` without the tokens of known services, and without the passwords in URLs."""
    return re.sub(KNOWN_SECRET, REDACTED, text)


def redact_arguments(arguments: Iterable[str]) -> list[str]:
    """A command line without its tokens and the values of options such as `--api-key`."""
    result: list[str] = []
    previous = ""
    for argument in arguments:
        name, equals, _ = argument.partition("=")
        if previous.startswith("-") and re.fullmatch(_SECRET_OPTION, previous):
            result.append(REDACTED)
        elif equals and re.fullmatch(_SECRET_OPTION, name):
            result.append(f"{name}={REDACTED}")
        else:
            result.append(redact_text(argument) if len(argument) >= 16 else argument)
        previous = argument
    return result
