"""What the search for workarounds returns, and keeps in its folder."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Literal

import msgspec

from crashkit.analysis.results import stored_record
from crashkit.bundle import WORKAROUNDS, Bundle
from crashkit.crash import Failure
from crashkit.errors import CrashkitError

RECORD = "workarounds.json"
SEARCH_PATH = "PYTHONPATH"

Outcome = Literal["same", "different", "wrong-results", "unsettled", "not-tried"]


class Workaround(msgspec.Struct, frozen=True, kw_only=True):
    """A change that was seen to help. Set `env`, and run `program`, or the original where that is null."""

    summary: str
    verified: bool
    """Whether the program got past the failure and met no other. False if only its module could be tried."""
    env: dict[str, str] = {}
    """Whole values, with what the user had set in them."""
    program: str | None = None
    """The main file of a patched copy of the sources."""
    kind: Literal["variables", "source", "release"]
    """A `release` has neither `env` nor `program`, and is applied by `install`."""
    name: str
    """The sort of change, such as `barrier`."""
    diff: str | None = None
    """The text of a unified diff, with paths relative to the program's root."""
    patch: str | None = None
    """The file that holds `diff`."""
    release: str | None = None
    """The version, for a `release`."""
    install: str | None = None
    """The command that installs the release."""
    ran: Literal["to-end", "stopped", "module"]
    """`stopped` is by crashkit, once the program was past the failure."""
    compared: bool = False
    """Whether the results were seen to agree with a reference."""
    evidence: str
    """`ran` and `compared` in words, with the reference or why there was none."""
    cost: str | None = None


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    """A change that did not help, or could not be judged."""

    summary: str
    name: str
    outcome: Outcome
    why: str
    failure: Failure | None = None
    """The other failure that the change led to."""
    release: str | None = None
    """The version that was run, if the change is another release."""


class Workarounds(msgspec.Struct, frozen=True, kw_only=True):
    """The result of `workaround`."""

    workarounds: tuple[Workaround, ...] = ()
    """The least invasive first."""
    tried: tuple[Attempt, ...] = ()
    reason: str | None = None
    """Why nothing was tried, if nothing was."""
    ended: Literal["finished", "time-limit", "interrupted"] = "finished"
    settled: tuple[str, ...] = ()
    """The names of the remedies that were tried to their end, which a resumed search skips."""
    resumed: bool = False
    """Whether this is the result of an earlier search, and nothing was run."""
    tests: int = 0
    """Runs of the program or of its module."""
    seconds: float = 0.0

    def with_paths(self, change: Callable[[str], str]) -> Workarounds:
        def moved(each: Workaround) -> Workaround:
            env = dict(each.env)
            if SEARCH_PATH in env:
                env[SEARCH_PATH] = os.pathsep.join(map(change, env[SEARCH_PATH].split(os.pathsep)))
            return msgspec.structs.replace(
                each,
                env=env,
                program=each.program and change(each.program),
                patch=each.patch and change(each.patch),
            )

        return msgspec.structs.replace(self, workarounds=tuple(map(moved, self.workarounds)))


def stored(bundle: Bundle) -> Workarounds | None:
    """What an earlier search left in the bundle. Reading it runs nothing."""

    def located(relative: str) -> str:
        return str(bundle.file(os.path.join(WORKAROUNDS, relative), must_exist=False).absolute())

    found = stored_record(bundle, f"{WORKAROUNDS}/{RECORD}", Workarounds)
    try:
        return found and found.with_paths(located)
    except CrashkitError:
        return None
