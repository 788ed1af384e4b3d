"""Takes a function of a file up the ladder, on arguments as the user wrote them.

Usage: python driver.py FILE. Of the file it runs only as much as defines the function, so a script that has no
`if __name__ == "__main__"` does not start its training, or its crash.
"""

from __future__ import annotations

import ast
import functools
import json
import os
import pickle
import re
import sys
import types
from typing import TYPE_CHECKING, Any, Iterable

import numpy as np

import jax

if TYPE_CHECKING:
    from crashkit_jax.triage import probe as trial
    from crashkit_jax.triage.probe import calls, ladder
else:
    import crashkit_probe_trial as trial
    from crashkit_probe_trial import calls, ladder

_DTYPES = {
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "c64": "complex64",
    "c128": "complex128",
    "bool": "bool",
    "key": "key",
}
_ARRAY = re.compile(rf"\b({'|'.join(_DTYPES)})\[([\d, ]*)\]")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


class Refusal(Exception):
    pass


def main(job: dict[str, Any]) -> None:
    try:
        function, args, kwargs = _unpickled(job["pickled"]) if job["pickled"] else _written(job, sys.argv[1])
        try:
            call = ladder.Call(function, args, kwargs, job["static"])
        except TypeError as error:
            raise Refusal(f"{error}. Give each argument, such as 'f32[3,4]'") from error
    except Refusal as refusal:
        trial.notes_of_process().facts["refusal"] = f"{refusal}."
        return
    calls.climb(trial.notes_of_process(), call)


def _unpickled(path: str) -> Any:
    with open(path, "rb") as file:
        sys.path[:] = pickle.load(file)
        return pickle.load(file)


def _written(job: dict[str, Any], path: str) -> tuple[Any, list[Any], dict[str, Any]]:
    first, *attributes = job["function"].split(".")
    words = {word for each in job["arguments"] for word in re.findall(r"\w+", each)}
    scope = _load(os.path.abspath(path), first, words)
    try:
        function = functools.reduce(getattr, attributes, scope[first])
    except (KeyError, AttributeError):
        raise Refusal(f"{os.path.basename(path)} has no function {job['function']}") from None
    if not callable(function):
        raise Refusal(f"{job['function']} is not a function")
    random = np.random.default_rng(0)
    args, kwargs = [], {}
    for written in job["arguments"]:
        named = re.fullmatch(r"(\w+)=(?!=)(.*)", written, re.DOTALL)
        value = _value(named[2] if named else written, scope, random)
        if named:
            kwargs[named[1]] = value
        else:
            args.append(value)
    return function, args, kwargs


def _value(written: str, scope: dict[str, Any], random: Any) -> Any:
    def array(kind: str, shape: tuple[int, ...]) -> Any:
        """Floats are positive and integers 0 or 1, which suits a logarithm and an index alike."""
        if kind == "key":
            return jax.random.split(jax.random.key(int(random.integers(1 << 30))), shape)
        if kind in ("f64", "c128", "i64", "u64"):
            jax.config.update("jax_enable_x64", True)
        data = (
            random.uniform(0.1, 1, shape)
            if kind[0] in "fc" or kind == "bf16"
            else random.integers(0, 2, shape)
        )
        return np.asarray(data).astype(jax.numpy.dtype(_DTYPES[kind]))

    try:
        if written.endswith(".npy"):
            return np.load(written)
        text = f"{written}[]" if written in _DTYPES and written not in scope else written
        text = _ARRAY.sub(lambda found: f"__array({found[1]!r}, tuple([{found[2]}]))", text)
        return eval(text, {"jax": jax, "jnp": jax.numpy, "np": np, **scope, "__array": array})
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise Refusal(
            f"cannot make an argument of {written} ({reason}). Write one such as 'f32[3,4]'"
        ) from error


def _load(path: str, target: str, words: set[str]) -> dict[str, Any]:
    with open(path, "rb") as file:
        tree = ast.parse(file.read(), path)
    tree.body = _defining(tree.body, target, words)
    name = os.path.splitext(os.path.basename(path))[0]
    module = types.ModuleType(name if name not in sys.modules else "crashkit_ladder_target")
    module.__file__, sys.modules[module.__name__] = path, module
    sys.argv[:], sys.path[:1] = [path], [os.path.dirname(path), os.getcwd()]
    if os.path.exists(os.path.join(os.path.dirname(path), "__init__.py")):
        module.__package__ = os.path.relpath(os.path.dirname(path)).replace(os.sep, ".").strip(".")
    exec(compile(tree, path, "exec", dont_inherit=True), vars(module))
    return vars(module)


def _defining(body: list[ast.stmt], target: str, words: set[str]) -> list[ast.stmt]:
    """The statements up to the last that the function needs, less those that call it."""
    users, kept = {target}, []
    functions = [each for each in body if isinstance(each, (ast.FunctionDef, ast.ClassDef))]
    for _ in functions:
        users |= {each.name for each in functions if _names([each]) & users}
    for statement in body:
        uses = not isinstance(statement, _DEFINITIONS) and bool(_names([statement]) & users)
        if not uses or target in _bound(statement):
            kept.append(statement)
        elif not isinstance(statement, (ast.For, ast.While, ast.If, ast.With, ast.Try)):
            users |= _bound(statement) - {name for each in kept for name in _bound(each)}
    needed = {target, *words}
    for _ in kept:
        needed |= _names(each for each in kept if _bound(each) & needed)
    last = max((index for index, each in enumerate(kept) if _bound(each) & needed), default=-1)
    return kept[: last + 1]


def _names(statements: Iterable[ast.AST]) -> set[str]:
    return {node.id for each in statements for node in ast.walk(each) if isinstance(node, ast.Name)}


def _bound(statement: ast.stmt) -> set[str]:
    """What it gives a value or a rule, as `f.defvjp(...)` and `jax.config.update(...)` do."""
    calls_made = getattr(
        statement, "decorator_list", [statement.value] if isinstance(statement, ast.Expr) else []
    )
    methods = [getattr(each, "func", each) for each in calls_made]
    rules = [
        each.value
        for each in methods
        if isinstance(each, ast.Attribute) and each.attr.startswith(("def", "update"))
    ]
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return {statement.name, *_names(rules)}
    imported = (
        each.asname or each.name.split(".")[0] for each in ast.walk(statement) if isinstance(each, ast.alias)
    )
    stores = (each for each in ast.walk(statement) if isinstance(getattr(each, "ctx", None), ast.Store))
    return {*imported, *_names([*stores, *rules])}


if __name__ == "__main__":
    main(json.loads(os.environ["CRASHKIT_TRIAL"])["ladder"])
