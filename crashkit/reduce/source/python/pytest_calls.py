"""Writes down what pytest did to call a test, so that the program runs without pytest."""

from __future__ import annotations

import ast
import os
import re
from pathlib import Path

from crashkit.reduce.source.python.meanings import FILE
from crashkit.reduce.source.python.scopes import parameters, unused_name
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import Changes, Function, changed, parse, walk
from crashkit.reduce.source.reports import PytestCall

_PYTESTS = re.compile(r"(\w+\.)?(fixture|mark\.\w+)\b")
_FOLDER = 'MODULE("pathlib").Path(MODULE("tempfile").mkdtemp())'
_BUILT_IN = {"tmp_path": _FOLDER, "tmpdir": _FOLDER, "monkeypatch": 'MODULE("pytest").MonkeyPatch()'}
_SETUP = ("setup_module", "setup_function", "setup_class", "setUpClass", "setup_method", "setUp")


def with_call(script: Script, test: PytestCall, root: Path) -> Script | None:
    """The test's file becomes the entry, and ends with the call. It runs only once it is merged."""
    writer = _Writer(script, test, root)
    function = writer.find(writer.file, test.function, test.owner)
    if function is None:
        return None
    tree = script.forest.trees[writer.file]
    writer.call(function)
    for node in script.forest.all(Function | ast.ClassDef):
        current = writer.changes.get(id(node), node)
        kept = [each for each in node.decorator_list if not _PYTESTS.match(ast.unparse(each))]
        if kept != node.decorator_list:
            writer.changes[id(node)] = changed(current, decorator_list=kept)
    last = tree.body[-1]
    changes: Changes = {
        **writer.changes,
        id(last): [writer.changes.get(id(last), last), *parse("\n".join(writer.lines)).body],
    }
    return script.with_forest(script.forest.with_changes(changes), entry=writer.file)


class _Writer:
    def __init__(self, script: Script, test: PytestCall, root: Path) -> None:
        self._script, self._test, self._root = script, test, root
        self.file = os.path.relpath(test.file, root)
        self.lines: list[str] = []
        self.changes: dict[int, ast.AST] = {}
        self._variables: dict[str, str] = {}
        self._given: dict[str, str] = {}
        self._instance = self._new("test")

    def find(self, file: str, name: str, owner: str | None) -> Function | None:
        """Of several with the name, that of the owner, or else the last."""
        forest = self._script.forest
        found = [each for each in forest.all(Function) if each.name == name and forest.file(each) == file]
        owned = [each for each in found if getattr(forest.parent(each), "name", None) == owner]
        return next(reversed(owned or found), None)

    def call(self, function: Function) -> None:
        test, parent = self._test, self._script.forest.parent(function)
        for decorator in (*function.decorator_list, *getattr(parent, "decorator_list", ())):
            self._parametrise(decorator)
        if test.owner:
            is_unittest = any("TestCase" in ast.unparse(each) for each in getattr(parent, "bases", ()))
            self.lines.append(f"{self._instance} = {test.owner}({repr(test.function) * is_unittest})")
        for name in _SETUP:
            if setup := self.find(self.file, name, test.owner):
                is_bound = name.startswith("setup_class") and not setup.decorator_list
                count = len(parameters(setup)) - self._is_method(setup)
                target = f"{test.owner}.{name}" if is_bound else self._reference(setup, self.file, name)
                self.lines.append(f"{target}({test.owner if is_bound else ', '.join(['None'] * count)})")
        for name in test.used:
            self._value(name)
        call = f"{self._reference(function, self.file, function.name)}({self._arguments(function, None)})"
        self.lines.append(
            f'MODULE("asyncio").run({call})' if isinstance(function, ast.AsyncFunctionDef) else call
        )

    def _parametrise(self, decorator: ast.expr) -> None:
        if not isinstance(decorator, ast.Call) or not ast.unparse(decorator.func).endswith("parametrize"):
            return
        given = [
            *decorator.args,
            *(each.value for each in decorator.keywords if each.arg in ("argnames", "argvalues")),
        ]
        names = re.findall(r"\w+", ast.unparse(given[0]))
        if names and names[0] in self._test.rows:
            row = _row(given[1], self._test.rows[names[0]], len(names))
            for index, name in enumerate(names):
                self._given[name] = row[index]

    def _value(self, name: str) -> str:
        """The variable that holds a fixture or a parameter, or `None` for one of pytest's that has no stand-in."""
        if name in self._variables:
            return self._variables[name]
        self._variables[name] = "None"
        fixture = self._test.fixtures.get(name)
        file = os.path.relpath(fixture.file, self._root) if fixture and fixture.file else ""
        function = fixture and self.find(file, fixture.function, self._test.owner)
        code = self._given.get(name) or _BUILT_IN.get(name)
        if fixture and function:
            choices = (
                each.value
                for call in function.decorator_list
                for each in getattr(call, "keywords", ())
                if each.arg == "params"
            )
            if fixture.row is not None and name not in self._given and (listed := next(choices, None)):
                code = _row(listed, fixture.row, 1)[0]
            code = self._fixture(function, file, self._arguments(function, code))
        if code:
            self._variables[name] = self._new(name, is_freed=bool(function) and file == self.file)
            self.lines.append(f"{self._variables[name]} = {code}")
        return self._variables[name]

    def _fixture(self, function: Function, file: str, arguments: str) -> str:
        name, body = self._new(f"make_{function.name}"), list(function.body)
        for index, statement in enumerate(body):
            if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Yield):
                body[index:] = [ast.Return(statement.value.value)]
                break
        self.changes[id(function)] = new = changed(function, name=name, body=body)
        code = f"{self._reference(function, file, name)}({arguments})"
        if not any(isinstance(each, ast.Yield) for each in walk(new, into_functions=False)):
            return code
        self.lines.append(f"{(steps := self._new(f'{function.name}_steps'))} = {code}")
        return f"next({steps})"

    def _arguments(self, function: Function, param: str | None) -> str:
        names = [each.arg for each in function.args.args][self._is_method(function) :]
        names = names[: len(names) - len(function.args.defaults)]
        request = f'MODULE("types").SimpleNamespace(param={param})'
        return ", ".join(request if name == "request" else self._value(name) for name in names)

    def _is_method(self, function: Function) -> bool:
        is_static = any(ast.unparse(each) == "staticmethod" for each in function.decorator_list)
        return isinstance(self._script.forest.parent(function), ast.ClassDef) and not is_static

    def _reference(self, function: Function, file: str, name: str) -> str:
        if isinstance(self._script.forest.parent(function), ast.ClassDef):
            return f"{self._instance}.{name}"
        return name if file == self.file else f"{FILE}({file!r}).{name}"

    def _new(self, wanted: str, *, is_freed: bool = False) -> str:
        tree = self._script.forest.trees.get(self.file)
        taken = self._script.forest.scopes.own(tree).names if tree else set()
        return wanted if is_freed else unused_name(wanted, taken)


def _row(values: ast.expr, index: int, count: int) -> list[str]:
    if not isinstance(values, ast.List | ast.Tuple) or any(
        isinstance(each, ast.Starred) for each in values.elts
    ):
        row = f"list({ast.unparse(values)})[{index}]"
    elif isinstance(found := values.elts[index], ast.Call) and ast.unparse(found.func).endswith("param"):
        return [ast.unparse(each) for each in found.args]
    elif count > 1 and isinstance(found, ast.List | ast.Tuple):
        return [ast.unparse(each) for each in found.elts]
    else:
        row = ast.unparse(found)
    return [row] if count == 1 else [f"{row}[{each}]" for each in range(count)]
