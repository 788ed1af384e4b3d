"""Runs a jaxpr again, an equation at a time and on the values that it really got, and shows each to watchers."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Callable, Container, Sequence

import numpy as np

import jax

from . import places, primitives, shards, versions
from .slices import DRAWS, Slicer, is_literal
from .values import Value, follow_origins

if TYPE_CHECKING:
    from .keys import Keys
    from .places import Site

    Watcher = Callable[[Any, Site, Sequence[Value], Sequence[Value]], None]
    """Gets an equation, its site, its operands and its results. Those that nothing needs have no data."""

_INTERPRETED_PER_LOOP = 6000
"""Equations. After that a loop runs compiled, but for its last step and those that go wrong."""
_MIN_STEPS = 4
_MAX_SECOND_LOOKS = 3
_MAX_SITES = 200_000


class GiveUp(Exception):
    """Out of time, or at something that may not run twice."""


class Interpreter:
    def __init__(self, keys: Keys, users_functions: Container[str]) -> None:
        self.slicer = Slicer()
        self._keys = keys
        self._users_functions = users_functions
        self._sites: dict[object, tuple[Any, Site]] = {}
        self._jitted: dict[int, Any] = {}
        self._topics: frozenset[str] = frozenset()
        self._watchers: Sequence[Watcher] = ()
        self._deadline = 0.0
        self._position: dict[str, int] | None = None
        """In the mesh, inside a shard_map."""
        self.is_stepping = False
        self.scope: Any = None
        """The innermost jaxpr of the user's that is running, and its equation that is."""

    def prepare(self, topics: frozenset[str], watchers: Sequence[Watcher], seconds: float) -> None:
        self._topics, self._watchers, self._deadline = topics, watchers, time.thread_time() + seconds
        self.scope = None

    def call(
        self, jaxpr: Any, operands: Sequence[Value], site: Site, wanted: tuple[bool, ...], *, is_library: bool
    ) -> list[Value]:
        """One of JAX's samplers counts as one use of its key, whatever it does with it inside."""
        keys = [each for each, var in zip(operands, versions.opened(jaxpr).invars) if _is_key(var)]
        if not (is_library and site.in_random and keys and "draw" in self.slicer.topics(jaxpr)):
            return self._run(jaxpr, operands, site, wanted, is_library)
        if "draw" in self._topics:
            self._keys.draw(keys[0].data, site, versions.opened(jaxpr).outvars[0].aval.shape)
        if not any(wanted):
            return [Value(None) for _ in wanted]
        return self._compiled(jaxpr, operands, site)

    def _run(
        self, jaxpr: Any, operands: Sequence[Value], outer: Site, wanted: tuple[bool, ...], is_library: bool
    ) -> list[Value]:
        body = versions.opened(jaxpr)
        values = dict(zip(body.invars, operands))
        values.update(zip(body.constvars, map(Value.given, versions.constants_of(jaxpr))))

        def read(atom: Any) -> Value:
            return Value.given(atom.val, atom.aval.dtype) if is_literal(atom) else values.get(atom, _ABSENT)

        for equation, results, dead in self.slicer.slice(body, wanted, self._topics).steps:
            if time.thread_time() > self._deadline:
                raise GiveUp("out of time")
            if not is_library:
                self.scope = body, equation
            site = self._site(equation, outer, is_library)
            made = self._step(equation, list(map(read, equation.invars)), site, results, is_library)
            values.update(zip(equation.outvars, made))
            for each in dead:
                values.pop(each, None)
        return [read(atom) if is_wanted else _ABSENT for atom, is_wanted in zip(body.outvars, wanted)]

    def _site(self, equation: Any, outer: Site, is_library: bool) -> Site:
        key = (id(equation), outer, is_library)
        if key not in self._sites:
            if len(self._sites) > _MAX_SITES:
                self._sites.clear()
            self._sites[key] = (
                equation,
                places.of_equation(equation.source_info, outer, is_library=is_library),
            )
        return self._sites[key][1]

    def _step(
        self, equation: Any, operands: list[Value], site: Site, wanted: tuple[bool, ...], is_library: bool
    ) -> list[Value]:
        name, callee = equation.primitive.name, versions.callee_of(equation)
        if callee is not None:
            if name in ("pjit", "jit"):
                is_library = equation.params["name"] not in self._users_functions
                site = site.calling(equation.params["name"])
            return self.call(callee, operands, site, wanted, is_library=is_library)
        # A loop of JAX's own has none of the user's frames, and one that was called eagerly has the user's body.
        is_library = is_library and site.entry not in (
            "scan",
            "map",
            "fori_loop",
            "while_loop",
            "cond",
            "switch",
        )
        if name == "scan":
            return self._scan(equation, operands, site, is_library)
        if name == "while":
            return self._while(equation.params, operands, site, is_library)
        if name == "cond":
            branches = equation.params["branches"]
            if equation.params.get("branches_platforms") is None:
                taken = branches[min(max(int(operands[0].data), 0), len(branches) - 1)]
                return self._run(taken, operands[1:], site, wanted, is_library)
        if self._position is not None and (stood_in := shards.stand_in(equation, operands, self._position)):
            return stood_in
        results = [Value(None) for _ in wanted]
        if any(wanted):
            inner = (topic for each in versions.inner_jaxprs(equation) for topic in self.slicer.topics(each))
            if name == "io_callback" or "effect" in inner:
                raise GiveUp(f"{name} has effects")
            with np.errstate(all="ignore"):
                results = list(map(Value, primitives.evaluate(equation, [each.data for each in operands])))
        if "draw" in self._topics and name.startswith("random_"):
            if name in DRAWS:
                self._keys.draw(operands[0].data, site, equation.outvars[0].aval.shape)
            else:
                self._keys.derive(name, [each.data for each in operands], results[0].data, site)
        for watcher in self._watchers:
            watcher(equation, site, operands, results)
        if name == "shard_map":
            self._look_into_shards(equation, operands, results, site)
        return results

    def _look_into_shards(
        self, equation: Any, operands: list[Value], results: list[Value], site: Site
    ) -> None:
        """For the keys of the first device, and for the line that made a NaN on any."""
        outside = self._topics, self._watchers
        wanted = tuple(each.origin is not None for each in results)
        self._topics, self._watchers = self._topics & {"draw", "key"}, [follow_origins]
        try:
            for self._position, parts in shards.views(equation, operands):
                made = self._run(equation.params["jaxpr"], parts, site, wanted, is_library=False)
                self._topics = frozenset()
                for result, part in zip(results, made):
                    result.origin = part.origin or result.origin
                if not any(wanted) or any(each.origin for each in made):
                    return
        except Exception:  # noqa: BLE001 - a collective that nothing stands in for
            return
        finally:
            (self._topics, self._watchers), self._position = outside, None

    def _scan(self, equation: Any, operands: list[Value], site: Site, is_library: bool) -> list[Value]:
        fixed, carried = versions.scan_counts(equation)
        length, carry, rows = equation.params["length"], operands[fixed : fixed + carried], []
        order = range(length)[:: -1 if equation.params["reverse"] else 1]
        step = self._stepper(equation.params["jaxpr"], site, is_library)
        for index in order:
            items = [each.item(index) for each in operands[fixed + carried :]]
            results = step([*operands[:fixed], *carry, *items], index == order[-1])
            carry = results[:carried]
            rows.append(results[carried:])
        if not rows:
            return [
                *carry,
                *(Value(np.zeros(each.aval.shape, each.aval.dtype)) for each in equation.outvars[carried:]),
            ]
        return [*carry, *(Value.stacked(column[:: order.step]) for column in zip(*rows))]

    def _while(self, params: Any, operands: list[Value], site: Site, is_library: bool) -> list[Value]:
        tested, fixed = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        carry, step = operands[fixed:], self._stepper(params["body_jaxpr"], site, is_library)
        while True:
            (test,) = self._run(params["cond_jaxpr"], [*operands[:tested], *carry], site, (True,), is_library)
            if not test.data.any():
                return carry
            results = step([*operands[tested:fixed], *carry], False)
            if not test.data.all():  # Under vmap, some members of the batch are done.
                results = [new.where(test.data, old) for new, old in zip(results, carry)]
            carry = results

    def _stepper(self, body: Any, site: Site, is_library: bool) -> Callable[[list[Value], bool], list[Value]]:
        wanted = (True,) * len(versions.opened(body).outvars)
        careful = max(_MIN_STEPS, _INTERPRETED_PER_LOOP // max(self.slicer.size(body), 1))
        can_compile = "effect" not in self.slicer.topics(body)
        steps = second_looks = 0

        def step(operands: list[Value], is_last: bool) -> list[Value]:
            nonlocal steps, second_looks
            steps += 1
            if steps > careful and can_compile and not is_last:
                results = self._compiled(body, operands, site)
                is_worse = max(each.severity for each in results) > max(each.severity for each in operands)
                if not is_worse or second_looks >= _MAX_SECOND_LOOKS:
                    return results
                second_looks += 1
            return self._run(body, operands, site, wanted, is_library)

        return step

    def _compiled(self, jaxpr: Any, operands: Sequence[Value], site: Site) -> list[Value]:
        if time.thread_time() > self._deadline:
            raise GiveUp("out of time")
        if id(jaxpr) not in self._jitted:
            self._jitted[id(jaxpr)] = jax.jit(versions.as_function(jaxpr))  # This keeps the jaxpr alive.
        given = [
            np.zeros(var.aval.shape, var.aval.dtype)
            if each.data is None
            else primitives.to_device(each.data, var.aval)
            for each, var in zip(operands, versions.opened(jaxpr).invars)
        ]
        self.is_stepping = True
        try:
            results = [Value(primitives.to_host(each)) for each in self._jitted[id(jaxpr)](*given)]
        finally:
            self.is_stepping = False
        for each in results:
            each.descend_from(operands, site.entry, site)
        return results


_ABSENT = Value(None)


def _is_key(var: Any) -> bool:
    return hasattr(var.aval, "dtype") and primitives.is_key(var.aval.dtype)
