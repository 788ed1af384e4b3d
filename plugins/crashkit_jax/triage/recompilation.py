"""Why each function was compiled again, and which compilations are a waste."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from crashkit.abilities.compiles import Change, CompiledFunction, Hazard
from crashkit.abilities.triage import Compiles, Finding
from crashkit.abilities.trials import Bench, Sources, Trial
from crashkit.crash import Location
from crashkit_jax.triage import PROBE, statements
from crashkit_jax.triage.catalogue import finding
from crashkit_jax.triage.notes import Compilation, Function, notes_of

MANY = 32
"""Compilations of one function that are a storm however often it is called."""
SEVERAL = 10
"""Those that are a storm if few calls share each."""
NEEDLESS = 5
"""The same, where the shapes and static values stayed as they were."""
CALLS_EACH = 4
EAGER_SHAPES = 16
UNROLLED = 32

_KINDS = {"shape": "changing-shape", "static": "changing-static", "function": "fresh-function"}
_CONTROL_FLOW = ("scan", "while", "cond")
_VALUES_KEPT = 4


def compiles(bench: Bench, shown: Sequence[str]) -> Compiles:
    job = {"functions": True, "sizes": True, "show": list(shown)}
    seen = bench.run(Trial(label="Running the program", probe=PROBE, job=job))
    notes = notes_of(seen)
    functions = [each for each in notes.functions if each.compilations]
    names = dict.fromkeys(each.name for each in functions if each.how != "eager")
    missing = [name for name in shown if all(each.name != name for each in functions)]
    remarks = [
        f"No function called {name} was compiled. There are: {', '.join(names) or 'none'}."
        for name in missing
    ]
    storms = [
        Hazard(
            kind="compile-storm",
            function=function.name,
            summary=each.summary,
            user_location=each.user_location,
            fix=each.fix,
        )
        for function, each in storms_in(functions, bench)
    ]
    return Compiles(
        functions=tuple(sorted(map(_summed, functions), key=lambda each: -each.seconds)),
        flags=tuple(
            dict.fromkeys((*storms, *(flag for each in functions for flag in _hazards(each, bench))))
        ),
        failure=seen.failure,
        notes=(*remarks, *notes.gaps),
    )


def storms_in(functions: Sequence[Function], sources: Sources) -> list[tuple[Function, Finding]]:
    """Eager operations on one array of ever new shapes all recompile, so the first stands for the rest."""
    found = [(each, storm) for each in functions if (storm := _storm(each, sources))]
    echoes = [each for each, storm in found if each.how == "eager" and storm.kind == "changing-shape"]
    is_explained = any(each.how != "eager" and storm.kind == "changing-shape" for each, storm in found)
    return [pair for pair in found if pair[0] not in echoes[not is_explained :]]


def changes_of(function: Function) -> tuple[Change, ...]:
    """Each compilation is set against the earlier one that it is most like, the latest of equals."""
    described = [each for each in function.compilations if each.arguments is not None]
    times: Counter[tuple[str | None, str]] = Counter()
    values: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for index, later in enumerate(described):
        alike = [each for each in described[max(0, index - 16) : index] if each.transform == later.transform]
        if not alike:
            continue
        differences = min((list(_differences(each, later)) for each in reversed(alike)), key=len)
        is_new = later.serial not in {each.serial for each in alike} or function.name in _CONTROL_FLOW
        for argument, what, before, after in differences:
            times[argument, what] += 1
            values[argument, what] += [after] if values[argument, what][-1:] == [before] else [before, after]
        if not differences:
            times[None, "function" if is_new else "unknown"] += 1
    return tuple(
        Change(argument=argument, what=what, times=count, values=tuple(values[argument, what][:_VALUES_KEPT]))
        for (argument, what), count in times.most_common()
    )


def _differences(earlier: Compilation, later: Compilation) -> Iterator[tuple[str, str, str, str]]:
    before, after = earlier.arguments or {}, later.arguments or {}
    for name in after.keys() | before.keys() if before.keys() != after.keys() else after:
        old, new = before.get(name), after.get(name)
        if old is None or new is None:
            if name.isidentifier():  # A leaf that comes or goes shows in its argument's structure.
                yield (
                    name,
                    "structure",
                    "absent" if old is None else "given",
                    "absent" if new is None else "given",
                )
            continue
        for what in {**new, **old}:
            if old.get(what) != new.get(what):
                yield name, what, old.get(what, "none"), new.get(what, "none")


def _storm(function: Function, sources: Sources) -> Finding | None:
    count = max(Counter(each.transform for each in function.compilations).values(), default=0)
    changes = changes_of(function) if count >= NEEDLESS else ()
    if not changes:
        return None
    change = changes[0]
    if function.how == "eager":
        is_storm = change.times + 1 >= NEEDLESS if change.what == "function" else _grows(function)
    else:
        needed = SEVERAL if change.what in ("shape", "static", "structure") else NEEDLESS
        is_storm = count >= MANY or (count >= needed and function.calls < CALLS_EACH * count)
    if not is_storm:
        return None
    if change.argument is None:
        reason = (
            "it is a new function each time" if change.what == "function" else "its cache is missed each time"
        )
    else:
        subject = "an operand" if function.how == "eager" else change.argument
        what = change.what.replace("static", "static value")
        reason = f"the {what} of {subject} changes ({', '.join(change.values[:3])}, ...)"
    called = Counter(each.at for each in function.compilations).most_common(1)[0][0]
    name = f"the eager operation {function.name}" if function.how == "eager" else function.name
    return finding(
        _KINDS.get(change.what, "changing-type" if change.argument else "fresh-function"),
        function.at if change.what == "function" else called,
        sources,
        f"{name} was compiled {len(function.compilations)} times: {reason}",
        {"defined at": function.defined, "called at": called},
    )


def _grows(function: Function) -> bool:
    """One line may well meet all the shapes of a model's weights. Those do not differ along a single axis."""
    shapes = defaultdict(set)
    for each in function.compilations:
        for name, described in (each.arguments or {}).items():
            shapes[name].add(tuple(described["shape"].strip("[]").split(",")))
    return any(
        len(seen) >= EAGER_SHAPES
        and len(set(map(len, seen))) == 1
        and sum(len(set(sizes)) > 1 for sizes in zip(*seen, strict=True)) == 1
        for seen in shapes.values()
    )


def _summed(function: Function) -> CompiledFunction:
    every = function.compilations
    is_users = function.defined is not None and "-packages" not in function.defined.file
    return CompiledFunction(
        name=function.name,
        user_location=function.defined if is_users else function.at,
        is_eager=function.how == "eager",
        calls=None if function.how == "eager" else function.calls,
        compilations=len(every),
        changes=changes_of(function),
        tracing=sum(each.tracing for each in every),
        lowering=sum(each.lowering for each in every),
        compiling=sum(each.compiling for each in every),
        equations=max(each.equations for each in every),
        operations=max(each.operations for each in every),
        constants=tuple(dict.fromkeys(constant for each in every for constant in each.constants)),
        jaxpr=function.jaxpr,
        stablehlo=function.stablehlo,
    )


def _hazards(function: Function, sources: Sources) -> Iterator[Hazard]:
    largest = max(function.compilations, key=lambda each: each.equations)
    for repeat in (each for each in largest.repeats if each.times >= UNROLLED):
        if loop := _loop_in(repeat.stack, sources):
            yield Hazard(
                kind="unrolled-loop",
                function=function.name,
                summary=f"a Python loop in {function.name} is traced {repeat.times} times over, "
                f"into {largest.equations:,} equations",
                user_location=loop,
                fix="Use lax.scan or lax.fori_loop, whose body is compiled once, or vmap if the steps are independent.",
            )
            break
    for constant in _summed(function).constants:
        yield Hazard(
            kind="large-constant",
            function=function.name,
            summary=f"{function.name} has {constant.type} ({constant.size / 2**20:,.0f} MiB) compiled in",
            user_location=constant.at,
            fix="Pass the array as an argument. One that a function closes over is copied into each compilation.",
        )


def _loop_in(stack: Sequence[Location], sources: Sources) -> Location | None:
    """The innermost. A tree_map over many arrays repeats a line as well, and is no fault."""
    loops = (ast.For, ast.While, ast.ListComp, ast.GeneratorExp)
    for frame in stack:
        if around := [each for each in statements.nodes_at(frame, sources) if isinstance(each, loops)]:
            return Location(frame.file, around[-1].lineno, frame.function)
    return None
