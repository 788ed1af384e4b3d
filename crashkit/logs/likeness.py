"""How alike two failures with different signatures are. Nothing here ever merges two groups."""

from __future__ import annotations

from crashkit.crash import Failure, Kind
from crashkit.logs.signature import Symptom, normalise, symptom

_SHARED_WORDS = 0.75
_MIN_WORDS = 4


def relation(first: Symptom, second: Symptom) -> str | None:
    """Why two different symptoms may be one bug, if they may."""
    if first.words == second.words:
        if not first.words.startswith("SIG"):
            return "same message" if first.file == second.file else "same check in another file"
        shares_frame = set(first.context) & set(second.context)
        return "same signal in the same function" if shares_frame else None
    ours, theirs = set(first.words.split()), set(second.words.split())
    shared = len(ours & theirs)
    is_similar = shared >= max(_MIN_WORDS, _SHARED_WORDS * max(len(ours), len(theirs)))
    return "similar message" if is_similar else None


def is_fragment(part: Failure, whole: Failure) -> bool:
    """Within one log: whether `part` only repeats some of `whole`, as a summary line or a quotation does."""
    ours, theirs = symptom(part), symptom(whole)
    if part.kind == Kind.SIGNAL and not part.frames and part.signal and part.signal == whole.signal:
        return ours.words == part.signal and (not part.python_stack or not whole.python_stack)
    if part.kind == whole.kind == Kind.SIGNAL and part.frames:
        return part.signal == whole.signal and part.frames == whole.frames[: len(part.frames)]
    words, all_words = ours.words.replace(" ", ""), theirs.words.replace(" ", "")
    is_cut = "..." in part.message and all_words.startswith(
        normalise(part.message.partition("...")[0]).replace(" ", "")
    )
    return (is_cut or (len(words) > 20 and words in all_words)) and (
        ours.file in ("", theirs.file) and ours.context in ((), theirs.context)
    )
