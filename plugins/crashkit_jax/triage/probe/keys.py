"""Finds keys that are used twice, by their values: so legacy keys count too, and so do two calls of a function."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, NamedTuple, Sequence

from . import places, versions
from .primitives import to_host

if TYPE_CHECKING:
    from crashkit.probe import Probe

    from .notes import Notes
    from .places import Site

_MAX_PER_USE = 512
_MAX_KEYS = 200_000


class _Use(NamedTuple):
    site: Site
    shape: tuple[int, ...] | None
    """Of what was drawn. None for a split."""
    seeding: int
    function: str
    times: int = 1


class Keys:
    def __init__(self, probe: Probe, notes: Notes) -> None:
        self._notes = notes
        self._uses: dict[bytes, _Use] = {}
        self._ways: dict[bytes, str] = {}
        self._excused: set[bytes] = set()
        """Keys that were cloned or have been reported, and all that come of them."""
        self._seeding = 0
        """How often the program has started again from a seed that it had used."""
        self.function = ""
        """The user's compiled function that is being inspected, if any is."""
        self.is_on = True
        prng = versions.prng()
        for each in (prng.random_split_p, prng.random_fold_in_p, prng.random_seed_p, prng.random_bits_p):
            self._watch_eager(probe, each)
        self._watch_eager(probe, versions.clone_primitive())

    def _watch_eager(self, probe: Probe, primitive: Any) -> None:
        def look(operands: Sequence[Any], result: Any) -> None:
            self.function = ""
            if primitive.name == "random_bits":
                self.draw(to_host(operands[0]), places.here(), result.shape)
            else:
                self.derive(primitive.name, list(map(to_host, operands)), to_host(result), places.here())

        def run(original: Callable[..., Any], *operands: Any, **parameters: Any) -> Any:
            result = original(*operands, **parameters)
            if self.is_on and not self._notes.thread.is_busy:
                self._notes.guard(lambda: look(operands, result))
            return result

        probe.intercept(primitive, "impl", run)

    def draw(self, keys: Any, site: Site, shape: tuple[int, ...] | None) -> None:
        """A backward pass may draw the same numbers again, to spare memory."""
        for key in () if site.is_backward or len(self._uses) > _MAX_KEYS else _each(keys):
            use, first = _Use(site, shape, self._seeding, self.function), self._uses.get(key)
            if first is None:
                self._uses[key] = use
            elif key not in self._excused:
                self._uses[key] = use._replace(times=first.times + 1)
                if _is_fault(first, use):
                    self._excused.add(key)
                    self._report(first, use)

    def derive(self, name: str, operands: Sequence[Any], results: Any, site: Site) -> None:
        if results is None or len(self._ways) > _MAX_KEYS or name in ("random_wrap", "random_unwrap"):
            return
        if name == "random_split":
            self.draw(operands[0], site, None)
        made = _each(results)
        if name == "random_seed":
            self._seeding += any(each in self._ways for each in made)
        elif name == "random_clone" or not self._excused.isdisjoint(_each(operands[0])):
            self._excused.update(made)
        # fold_in(key, i) equals split(key)[i] in some releases, which no program can be blamed for.
        self._excused.update(each for each in made if self._ways.setdefault(each, name) != name)

    def _report(self, first: _Use, second: _Use) -> None:
        earlier, later = first.site.frames, second.site.frames
        uses = ["a split" if each.shape is None else "a draw" for each in (first, second)]
        if earlier == later:
            kind, seen = (
                "same-key-every-step",
                f"the same key goes into {uses[1]} each time that this line runs",
            )
            related = {"called at": places.place_of(later[1:])}
        else:
            # Where one helper is given the key twice, the fault is in its second call.
            depth = next((index for index, pair in enumerate(zip(earlier, later)) if pair[0] != pair[1]), 0)
            earlier, later = earlier[depth:], later[depth:]
            kind, seen = "reused-key", f"the key of {uses[0]} is used again for {uses[1]}"
            related = {"first use": places.place_of(earlier), "drawn at": second.site.place}
        key = ("key", later[0][:2] if later else None)
        if not self._notes.has(key):
            self._notes.fault(key, kind, places.place_of(later), seen, related=related)


def _is_fault(first: _Use, second: _Use) -> bool:
    is_same_line = first.site.frames[:1] == second.site.frames[:1]
    if is_same_line and first.function != second.function:
        return False  # One function, run eagerly and compiled, or inside two others.
    if is_same_line and first.site.is_linearised != second.site.is_linearised:
        return False  # A loss, and then its gradient.
    if first.seeding == second.seeding:
        return True
    # To start again from a seed is the way to repeat a run. To do so at every step, or for other numbers, is not.
    if second.shape is None or first.shape != second.shape:
        return False
    return not is_same_line or (first.site.frames == second.site.frames and first.times >= 2)


def _each(keys: Any) -> list[bytes]:
    return [each.tobytes() for each in keys.reshape(-1)[:_MAX_PER_USE]]
