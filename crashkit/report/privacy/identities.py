"""Learns what is private: from this machine, and from the text of a bundle that any machine may have made."""

from __future__ import annotations

import contextlib
import getpass
import os
import re
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from crashkit.probe.privacy import KNOWN_SECRET


class Sort(StrEnum):
    HOME = "home folders"
    USER = "user names"
    HOST = "host names"
    SECRET = "secrets"


@dataclass(frozen=True, order=True)
class Sighting:
    """Something private, and the text before it that gave it away."""

    sort: Sort
    before: bytes
    value: bytes
    is_local: bool = False
    """Whether it is private only in that place, as the last part of a folder that is not named after anyone."""


@dataclass(frozen=True)
class _Rule:
    sort: Sort
    needles: tuple[bytes, ...]
    """The pattern is tried only around these, which are in lower case."""
    pattern: re.Pattern[bytes]
    """Its two groups are those of a `Sighting`."""
    is_local: bool
    reach: int
    """How far past a needle a match may end."""


def _rule(sort: Sort, needles: str, pattern: str, *, is_local: bool = False, reach: int = 500) -> _Rule:
    return _Rule(sort, tuple(needles.encode().split()), re.compile(pattern.encode()), is_local, reach)


_CHARACTER = r"(?:[\w@+\x80-\xff-]|\\[89A-F][0-9A-F]|\\[23][0-7]{2}|\\u[0-9a-f]{4})"
_ACCOUNT = rf"{_CHARACTER}{{1,64}}(?:\.{_CHARACTER}{{1,64}}){{0,4}}"
_HOST = r"[A-Za-z0-9][\w-]{0,62}(?:\.[A-Za-z0-9][\w-]{0,62}){0,6}"
_QUOTE = r"\\?[\"']"
_IS = rf"(?:{_QUOTE}\]?)?(?: ?: ?\w{{3,6}})?[ \t]*(?:=>?|:)[ \t]*"
_PASSWORD = r"(?i:passw(?:or)?d|passphrase|(?<![a-z])(?:db_?pass|(?<=_)pwd)|secret)"
_TOKEN = (
    r"(?i:token|credentials?|(?<![a-z])auth|(?:api|access|secret|private|auth|licen[cs]e|account)[_-]?key)"
)
_WORDS = "pass pwd secret token credential auth key"

_PREFIXES = (
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- hf_ sk- k_live_ xox pypi- ya29. aiza eyj akia asia bearer"
)

_RULES = (
    _rule(Sort.HOME, "/home /users/", rf"(/(?:home\d{{0,2}}|homes|[Uu]sers)/(?:[a-z]/(?=\w))?)({_ACCOUNT})"),
    _rule(
        Sort.HOME,
        "users",
        r"(?i)((?:\\{1,4}|\\5C|:/)Users(?:\\5C|\\{1,4}|/))"
        r"([\w.\x80-\xff-]{1,64}(?: [\w.\x80-\xff-]{1,64}){1,2}(?=[\\/])|[\w.\x80-\xff-]{1,64})",
    ),
    _rule(Sort.HOME, "/root", r"(?<![\w.-])(/)(root)(?![\w.-])"),
    # A home folder in any other place is known by what tools keep in it.
    _rule(
        Sort.HOME,
        "/.cache/ /.local/ /.julia/ /.conda/ /.pyenv/",
        r"(/[\w.-]{1,64}/)(\w[\w.-]{0,63})/\.(?:cache|local|julia|conda|pyenv)/",
        is_local=True,
    ),
    _rule(Sort.USER, "pytest-of-", r"(pytest-of-)([\w.-]{1,64})"),
    _rule(Sort.USER, "user logname", rf"\b((?:USER|USERNAME|LOGNAME|SLURM_JOB_USER)=)({_ACCOUNT})"),
    _rule(
        Sort.HOST,
        "host node machine:",
        rf"\b((?:HOST|HOSTNAME|SLURMD_NODENAME)=|(?i:hostname: )|(?:node|nodename)='|for host: |on machine: )"
        rf"({_HOST})",
    ),
    # `uname -a`, Slurm and Open MPI.
    _rule(Sort.HOST, "linux darwin", rf"\b((?:Linux|Darwin) )({_HOST}) \d+\.\d+\S* (?:#\d|Darwin)"),
    _rule(
        Sort.HOST,
        "srun: slurmstepd",
        rf"(srun: error: |(?<=\d) ON )({_HOST})(?::| CANCELLED)",
    ),
    _rule(Sort.HOST, "***", rf"(\[)({_HOST}):\d+\] \*\*\*"),
    _rule(Sort.SECRET, _PREFIXES, rf"()({KNOWN_SECRET})", reach=4000),
    _rule(Sort.SECRET, "://", r"(://[^/\s:@]{0,100}:)([^/\s@]{1,200})@"),
    _rule(Sort.SECRET, "://", r"(://)([\w-]{20,200})@"),
    _rule(Sort.SECRET, "authorization", r"(?i)(authorization\W{1,6}Basic )([A-Za-z0-9+/]{8,}=*)"),
    _rule(
        Sort.SECRET,
        "private",
        r"(PRIVATE KEY-----)((?:[\s\w+/=:,]|\\n|-(?!----)){20,10000})-----END",
        reach=10_100,
    ),
    # Any quoted password; a quoted token that is no plain word; the same unquoted; and a variable of the shell.
    _rule(Sort.SECRET, _WORDS, rf"({_PASSWORD}{_IS}[rb]?{_QUOTE})(?![/~$<{{%])([^\"'\\\n]{{3,200}}){_QUOTE}"),
    _rule(
        Sort.SECRET,
        _WORDS,
        rf"((?:{_TOKEN}{_IS}|(?:_KEY|TOKEN|SECRET|PASSWORD){_QUOTE}, ?|_KEY{_IS})[rb]?{_QUOTE})"
        rf"(?![/~.])(?=[^\"']{{0,200}}?(?:\d|[a-z][A-Z])|[^\"'_]{{16}})([\w+/=.:~!@#-]{{8,400}}){_QUOTE}",
    ),
    _rule(
        Sort.SECRET,
        _WORDS,
        rf"((?:{_PASSWORD}|{_TOKEN}(?=[ =:]+\S{{12}})|[?&](?:sig|key))(?: ?[=:] ?)"
        rf"|--(?:[\w-]*-)?(?:{_PASSWORD}|{_TOKEN}) )"
        r"(?![a-z\d]+_[a-z\d_]*\b|\d+\b)(?=[\w+/%!-]*\d)(\w[\w+/%!-]{5,400}+=*)(?![.(\[]\S)",
    ),
    _rule(
        Sort.SECRET,
        _WORDS,
        r"((?:TOKEN|SECRET|PASSWORD|_KEY)=)(?![A-Z_]+\b)(\w[\w+/%!-]{7,400}+=*)(?![.(\[]\S)",
    ),
)
_LEAD = 140
_PROMPT = re.compile(rf"(?:^|[\s\[)])([a-z_][\w.-]{{0,31}})@({_HOST})(?::[~/]| \S+(?:\][$#]| % ))".encode())
_EMAIL = re.compile(
    rb"\b(?!git@)\w[\w.+-]{1,63}@(?!self\.)(?:[\w-]{2,63}\.){1,5}(?:com|org|edu|gov|ac\.\w\w|de|fr|ch|uk|ca)\b(?![.(]\w)"
)
_SNAKE_CASE = re.compile(rb"(?:hf_|sk-)(?:[a-z\d]{1,11}[_.-])+[a-z\d]{1,11}")
_SECRET_VARIABLE = re.compile(r"(?i)token$|secret|passw|credential|_key$")
_ESCAPE = re.compile(rb"\\([89A-F][0-9A-F])|\\([23][0-7]{2})|\\u([0-9a-f]{4})")
_SHARED_FOLDERS = ("/", "/tmp", "/nonexistent", "/app", "/workspace", "/work")

_USER_PLACES = (
    *("/home/", "/Users/", "/scratch/", "/data/", "/tmp/", "/u/", "pytest-of-"),
    *("USER=", "USERNAME=", "LOGNAME=", "user: ", "username: "),
)
_HOST_PLACES = ("HOST=", "HOSTNAME=", "hostname: ", "host: ", "node='")


def of_this_machine() -> set[Sighting]:
    homes, users = {os.path.expanduser("~")}, {os.environ.get(name, "") for name in ("USER", "LOGNAME")}
    with contextlib.suppress(KeyError, OSError):
        users.add(getpass.getuser())
    with contextlib.suppress(KeyError, ImportError):
        import pwd

        account = pwd.getpwuid(os.getuid())
        homes, users = homes | {account.pw_dir}, users | {account.pw_name}
    folders = {Path(each) for home in homes if os.path.isabs(home) for each in (home, os.path.realpath(home))}
    hosts = {socket.gethostname(), os.environ.get("HOSTNAME", "")}
    found = {
        Sighting(Sort.HOME, os.fsencode(os.path.join(each.parent, "")), os.fsencode(each.name))
        for each in folders
        if str(each) not in _SHARED_FOLDERS
    }
    for user in filter(None, users):
        found |= {Sighting(Sort.USER, place.encode(), os.fsencode(user)) for place in _USER_PLACES}
    for host in filter(None, {*hosts, *(each.partition(".")[0] for each in hosts)}):
        places = (*_HOST_PLACES, *(f"{user}@" for user in users if user))
        found |= {Sighting(Sort.HOST, os.fsencode(place), os.fsencode(host)) for place in places}
    return found | {
        Sighting(Sort.SECRET, os.fsencode(f"{name}="), os.fsencode(value))
        for name, value in os.environ.items()
        if _SECRET_VARIABLE.search(name) and len(value) >= 8 and not value.startswith(("/", "~"))
    }


def in_text(text: bytes) -> set[Sighting]:
    lower, found = text.lower(), set()
    for rule in _RULES:
        matches = (each for window in _windows(rule, lower) for each in rule.pattern.finditer(text, *window))
        for before, value in {each.group(1, 2) for each in matches}:
            found |= _sightings(rule, before, value)
    for line in _lines_with(b"@", text):
        for user, host in _PROMPT.findall(line):
            found |= {Sighting(Sort.USER, b"", user + b"@" + host), Sighting(Sort.USER, b"/home/", user)}
            found.add(Sighting(Sort.HOST, user + b"@", host))
        found |= {Sighting(Sort.USER, b"", address) for address in _EMAIL.findall(line)}
    return found


def _windows(rule: _Rule, lower: bytes) -> Iterator[tuple[int, int]]:
    """The patterns are slow, and a module may have hundreds of megabytes."""
    places = (each.start() for needle in rule.needles for each in re.finditer(re.escape(needle), lower))
    start = end = 0
    for place in sorted(places):
        if place - _LEAD > end:
            yield start, end
            start = place - _LEAD
        end = place + rule.reach
    yield start, end


def _sightings(rule: _Rule, before: bytes, value: bytes) -> set[Sighting]:
    if rule.sort != Sort.SECRET:
        return {Sighting(rule.sort, before, _ESCAPE.sub(_unescaped, value), rule.is_local)}
    if before.endswith(b"-----"):
        return {
            Sighting(Sort.SECRET, b"", line)
            for line in re.findall(rb"[\w+/=]{8,}", value.replace(b"\\n", b" "))
        }
    is_harmless = (
        _SNAKE_CASE.fullmatch(value) or value.lower().startswith(b"redacted") or b"<redacted>" in value
    )
    return set() if is_harmless else {Sighting(Sort.SECRET, before, value.rstrip(b"."))}


def _unescaped(found: re.Match[bytes]) -> bytes:
    if found[3]:
        return chr(int(found[3], 16)).encode(errors="replace")
    return bytes([int(found[1], 16) if found[1] else int(found[2], 8)])


def _lines_with(needle: bytes, text: bytes) -> set[bytes]:
    """Only the neighbourhood, and only where a word stands before it: IR is full of `@name`."""
    places = re.finditer(re.escape(needle) + rb"(?<=\w.)", text)
    return {text[max(0, each.start() - 80) : each.end() + 200] for each in places}
