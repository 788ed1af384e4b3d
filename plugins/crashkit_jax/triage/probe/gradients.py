"""Finds gradients that vanish or explode.

A small gradient is no fault by itself: it is small at an optimum too, and zero behind a mask. It has vanished
if it shrank over many steps of the backward pass, or at a saturated activation.
"""

from __future__ import annotations

import collections
import functools
import math
from typing import TYPE_CHECKING, Any, Callable, NamedTuple, Sequence

import numpy as np

import jax

from . import places
from .primitives import is_float
from .slices import GRADIENT_MARK

if TYPE_CHECKING:
    from crashkit.probe import Probe

    from .notes import Notes
    from .places import Frames, Site
    from .values import Value

TINY, LARGE, HUGE = 1e-7, 1e6, 1e8

_MANY_STEPS = 5
_GROWTH = 1e4
_WEIGHTY = 1e3
_SATURATED = {"tanh": 8.0, "logistic": 16.0}
_CANCELLING = ("add", "add_any", "sub", "reduce_sum")


class Trail(NamedTuple):
    """What the backward pass has done to a value on the way here."""

    size: float
    decay: float = 1.0
    shrinks: int = 0


class _Gradient:
    """All that one call of `grad` in the source gives."""

    def __init__(self, number: int, site: Site) -> None:
        self.number, self.site = number, site
        self.names: list[str] = []
        self.calls = self.samples = 0
        self.first = self.peak = 0.0
        self.faded: int | None = None


def is_sampled(count: int) -> bool:
    return count <= 4 or count & (count - 1) == 0


class Gradients:
    def __init__(self, probe: Probe, notes: Notes, inspect: Callable[[Callable[[], Any]], None]) -> None:
        """`inspect` traces a function of no arguments, and runs it past this watcher."""
        self._notes, self._inspect = notes, inspect
        self._known: dict[object, _Gradient] = {}
        self._numbered: list[_Gradient] = []
        self._marked: list[Value] = []
        self._saturated: set[Frames] = set()
        self._changes: dict[Frames, float] = collections.defaultdict(float)
        self.is_on = True
        probe.intercept(jax._src.api, "value_and_grad", self._value_and_grad)
        jax.value_and_grad = jax._src.api.value_and_grad

    def begin(self) -> None:
        self._marked.clear()
        self._saturated.clear()
        self._changes.clear()

    def __call__(
        self, equation: Any, site: Site, operands: Sequence[Value], results: Sequence[Value]
    ) -> None:
        name = equation.primitive.name
        mark = str(equation.source_info.name_stack).partition(GRADIENT_MARK)[2] if name == "copy" else ""
        if mark and not site.is_linearised and not site.is_backward:
            gradient = self._numbered[int(mark.partition("_")[0])]
            self._marked.append(operands[0])
            if len(self._marked) > len(gradient.names):
                loss, *leaves = self._marked
                self._judge(
                    gradient, _size(loss.data), [each.trail or Trail(_size(each.data)) for each in leaves]
                )
                self._marked.clear()
        elif (
            name in _SATURATED
            and operands[0].data.size > 1
            and abs(operands[0].data).min() > _SATURATED[name]
        ):
            self._saturated.add(site.frames[:1])
        elif site.is_backward:
            for each in results:
                if each.data is not None and is_float(each.data.dtype):
                    each.trail = self._extended(name, site, operands, _size(each.data))

    def _extended(self, name: str, site: Site, operands: Sequence[Value], size: float) -> Trail:
        trails = [each.trail for each in operands if each.trail]
        largest = max((each.size for each in trails), default=0.0)
        # In a sum over the steps of a recurrence, any term of some weight tells how the sum has fared.
        weighty = (each._replace(size=largest) for each in trails if each.size * _WEIGHTY >= largest)
        before = min(weighty, key=lambda each: each.decay, default=Trail(size))
        ratio = size / before.size if 0 < before.size < math.inf and size < math.inf else 1.0
        shrinks = before.shrinks + (ratio < 0.95)
        if ratio < (1e-4 if name in _CANCELLING else 1e-6):
            is_saturated = site.frames[:1] in self._saturated
            ratio, shrinks = (max(ratio, 1e-30), shrinks + _MANY_STEPS) if is_saturated else (1.0, shrinks)
        self._changes[site.frames[:1]] += math.log(ratio)
        return Trail(size, before.decay * ratio, shrinks)

    def _value_and_grad(self, original: Callable[..., Any], function: Any, *args: Any, **kwargs: Any) -> Any:
        differentiated = original(function, *args, **kwargs)
        gradient = self._notes.guard(lambda: self._gradient_of(function)) if self.is_on else None
        if gradient is None:
            return differentiated

        @functools.wraps(differentiated)
        def value_and_grad_f(*args: Any, **kwargs: Any) -> Any:
            result = differentiated(*args, **kwargs)
            again = functools.partial(value_and_grad_f, *args, **kwargs)
            return self._notes.guard(lambda: self._look(gradient, result, again)) or result

        return value_and_grad_f

    def _gradient_of(self, function: Any) -> _Gradient:
        site = places.here()
        key = (site.frames[:1], places.code_of(function))
        if key not in self._known:
            self._known[key] = _Gradient(len(self._numbered), site)
            self._numbered.append(self._known[key])
        return self._known[key]

    def _look(self, gradient: _Gradient, result: Any, again: Callable[[], Any]) -> Any:
        """A traced gradient is marked with a copy, for an inspection to find. Any other is judged now."""
        paths, tree = jax.tree_util.tree_flatten_with_path(result[1])
        floats = [(path, leaf) for path, leaf in paths if is_float(getattr(leaf, "dtype", np.dtype(bool)))]
        loss = jax.tree_util.tree_leaves(result[0])[0]
        gradient.names = [jax.tree_util.keystr(path) for path, _ in floats]
        if any(isinstance(leaf, jax.core.Tracer) for _, leaf in floats):
            with jax.named_scope(f"{GRADIENT_MARK}{gradient.number}_"):
                copy = jax._src.lax.lax.copy_p.bind
                copy(loss)
                marked = {id(leaf): copy(leaf) for _, leaf in floats}
            return result[0], tree.unflatten([marked.get(id(leaf), leaf) for _, leaf in paths])
        gradient.calls += 1
        if (
            floats
            and not isinstance(loss, jax.core.Tracer)
            and (gradient.calls < 64 or is_sampled(gradient.calls))
        ):
            sizes = [_size(np.asarray(leaf)) for _, leaf in floats]
            samples = gradient.samples
            is_new = not self._notes.has(("explodes", gradient.number)) and gradient.peak < LARGE
            if (min(sizes) < TINY and not samples) or (LARGE < max(sizes) < math.inf and is_new):
                self._inspect(again)
            if samples == gradient.samples:
                self.begin()
                self._judge(gradient, _size(np.asarray(loss)), list(map(Trail, sizes)))
        return result

    def _judge(self, gradient: _Gradient, loss: float, leaves: Sequence[Trail]) -> None:
        gradient.samples += 1
        largest = max(each.size for each in leaves)
        if not largest < math.inf:
            return
        if gradient.samples == 1:
            gradient.first = largest
            for index, each in enumerate(leaves):
                if max(each.size, each.decay) < TINY and each.shrinks >= _MANY_STEPS:
                    gradient.faded = index
                    seen = f"it is at most {each.size:.2g} for grads{gradient.names[index]}"
                    self._report("vanishes", "vanishing-gradient", gradient, seen, min)
                    break
        elif gradient.faded is not None and leaves[gradient.faded % len(leaves)].size > 100 * TINY:
            self._notes.withdraw(("vanishes", gradient.number))
        is_growing = gradient.first > 0 and largest > _GROWTH * gradient.first
        is_large = largest > HUGE or (largest > LARGE and (is_growing or largest > _GROWTH * loss))
        if is_large and largest > gradient.peak and not self._notes.has(("explodes", gradient.number)):
            seen = f"it grows from {gradient.first:.2g} to" if is_growing else "it reaches"
            self._report("explodes", "exploding-gradient", gradient, f"{seen} {largest:.2g}", max)
        if largest < gradient.peak / 10 and gradient.peak <= gradient.first:
            self._notes.withdraw(("explodes", gradient.number))  # It was large in its units, and converges.
        gradient.peak = max(gradient.peak, largest)

    def _report(
        self, verb: str, kind: str, gradient: _Gradient, seen: str, choose: Callable[..., Any]
    ) -> None:
        """The line is the one whose derivatives did most to it."""
        lines: dict[object, tuple[float, Frames]] = {}
        for frames, change in self._changes.items():
            if frames:
                lines[frames[0][:2]] = lines.get(frames[0][:2], (0.0,))[0] + change, frames
        frames = choose(lines.values(), default=(0.0, gradient.site.frames))[1]
        related = {"gradient at": gradient.site.place}
        text = f"the gradient {verb}: {seen}"
        self._notes.fault((verb, gradient.number), kind, places.place_of(frames), text, related=related)


def _size(data: Any) -> float:
    size = float(abs(data).max()) if data.size else 0.0
    return math.inf if math.isnan(size) else size
