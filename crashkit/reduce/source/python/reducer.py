"""The order in which a Python program is reduced: what a run has shown first, then large edits, then small ones."""

from __future__ import annotations

import ast
import dataclasses
import functools
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable
from typing import cast

from crashkit.abilities.source import Project
from crashkit.analysis.oracle import Judgement
from crashkit.crash import Phase
from crashkit.reduce.engine import run_passes
from crashkit.reduce.source.python import merging, pytest_calls, recording, rerooting, textual
from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.passes import (
    ScriptProblem,
    data,
    expressions,
    functions,
    inlining,
    literals,
    statements,
)
from crashkit.reduce.source.python.script import Script
from crashkit.reduce.source.python.tree import parse
from crashkit.reduce.source.reports import PytestCall, Run
from crashkit.reduce.source.runner import python_options
from crashkit.reduce.source.search import Search

Pass = Callable[[ScriptProblem], None]

_TESTS_TRIED = 4
_READ_AT_START = ("PYTHON", "LD_", "DYLD_", "CRASHKIT_")


def reduce(search: Search) -> None:
    def is_parsed() -> bool:
        try:
            script = Script.of(search.problem.best, search.runner.hints)
        except (SyntaxError, ValueError, RecursionError):
            return False
        return search.adopt(statements.without(script, statements.docstrings(script))) or search.adopt(script)

    if not is_parsed() and not (
        search.adopt(textual.without_new_syntax(search.problem.best)) and is_parsed()
    ):
        run_passes(search.problem, [[textual.drop_statements]])
        if not is_parsed():
            return
    _Reducer(search).run()


class _Reducer:
    def __init__(self, search: Search) -> None:
        self._search, self._problem = search, cast(ScriptProblem, search.problem)
        self._observed: str | None = None
        self._run: Run | None = None
        self._refused: set[object] = set()

    def run(self) -> None:
        search, problem = self._search, self._problem
        report = problem.on_test

        def on_test(candidate: Script, judgement: Judgement) -> None:
            self._refused.add(self._edit_in(candidate))
            report(candidate, judgement)

        problem.is_allowed, problem.on_test = self._is_allowed, on_test
        self._localise()
        if not search.is_careful:
            literals.shrink_sizes(problem)
        rounds = self._rounds()
        while True:
            run_passes(problem, rounds)
            best, refused, self._refused = problem.best, self._refused, set()
            run_passes(
                problem,
                [[statements.drop_top_statements if search.is_careful else statements.drop_statements]],
            )
            self._refused |= refused
            if problem.best.text == best.text:
                return

    def _rounds(self) -> list[list[Pass]]:
        search = self._search
        certain: list[Pass] = [
            self._observing(statements.drop_unreached),
            statements.drop_annotations,
            statements.drop_unused,
            lambda _: self._make_one_file(),
            statements.drop_files,
        ]
        cutting: list[Pass] = [self._observing(data.mock_sources), lambda _: search.shed_data()]
        if search.is_careful:
            return [[*certain, *cutting, statements.drop_top_statements]]
        # A wrong result that is mocked is still wrong, and shows nothing.
        mocks = not (search.baseline.guard.is_self_check and search.runner.hints.frameworks)
        large: list[Pass] = [self._observing(lambda _: self._reroot()), self._observing(data.mock_results)]
        simplify = functools.partial(
            expressions.simplify_expressions,
            mocks=mocks,
            keeps_waiting=search.bundle.crash.phase == Phase.RUN,
        )
        medium: list[Pass] = [
            statements.settle_branches,
            statements.drop_statements,
            statements.hoist_bodies,
            statements.drop_decorators,
            statements.return_early,
            *[functions.make_parameters, functions.lift_methods] * mocks,
            functions.drop_parameters,
            inlining.inline_functions,
        ]
        small: list[Pass] = [
            literals.shrink_literals,
            self._observing(simplify),
            functions.drop_parameters,
            functions.drop_bases,
            statements.drop_targets,
            inlining.inline_variables,
            inlining.inline_imports,
        ]
        return [[*certain, *large * mocks, *cutting], medium, small]

    def _is_allowed(self, candidate: Script) -> bool:
        """An edit that was refused is not tried again after changes elsewhere. In the end, deletions are."""
        return self._edit_in(candidate) not in self._refused and candidate.compiles_unlike(self._problem.best)

    def _edit_in(self, candidate: Project) -> object:
        old, new = (
            Counter(line for text in each.files.values() for line in text.split("\n"))
            for each in (self._problem.best, candidate)
        )
        return frozenset(old - new), frozenset(new - old)

    def _observing(self, then: Pass) -> Pass:
        def observed(problem: ScriptProblem) -> None:
            self._observe()
            then(problem)

        return observed

    def _observe(self) -> None:
        best = self._problem.best
        if best.text == self._observed:
            return
        self._observed = best.text
        copy = recording.instrumented(best)
        if (run := self._search.watch(copy)).is_same:
            self._run = run
            recording.take_notes(best, copy, run)
            vars(best).pop("size", None)
            vars(best).pop("pinned", None)

    def _localise(self) -> None:
        """A path that leads to the user's own folder is made to lead to the copy."""
        best, program = self._problem.best, self._search.bundle.crash.program
        if program is None or program.root == os.sep:
            return
        changes = {
            id(each): ast.Constant(
                "./"
                + posixpath.relpath(each.value, posixpath.join(program.root, best.cwd))
                + "/" * each.value.endswith("/")
            )
            for each in best.forest.all(ast.Constant)
            if isinstance(each.value, str) and f"{each.value}/".startswith(f"{program.root}/")
        }
        self._search.adopt(best.edited(changes, sweeps=False))

    def _reroot(self) -> None:
        best = self._problem.best
        calls = [
            call
            for call, sign in best.hints.own.compiled_calls.items()
            if re.search(sign, best.files[best.entry])
        ]
        for template in (*calls[:1], rerooting.PLAIN_CALL, *calls[1:]):
            if self._problem.first(rerooting.rerooted(best, template)) is not None:
                return

    def _make_one_file(self) -> None:
        """A script that needs no arguments, options or variables, if it can be one."""
        best, adopt = self._problem.best, self._search.adopt
        options, words = python_options(best.arguments)
        if words[:2] == ("-m", "pytest"):
            self._leave_pytest()
        elif len(best.forest.trees) > 1 or words[:1] != (posixpath.basename(best.entry),) or words[1:]:
            given = list(words[2 if words[0] == "-m" else 1 :])
            setting = f'MODULE("sys").argv[1:] = {given!r}' * bool(given)
            adopt(_one_file(best, merging.merged(best), options, setting))
        best = self._problem.best
        if best.arguments[-1:] != (posixpath.basename(best.entry),) or len(best.forest.trees) > 1:
            return
        if options:
            adopt(dataclasses.replace(best, arguments=best.arguments[len(options) :]))
        best = self._problem.best
        kept = {name: value for name, value in best.variables.items() if name.startswith(_READ_AT_START)}
        lines = [
            f'MODULE("os").environ[{name!r}] = {value!r}'
            for name, value in best.variables.items()
            if name not in kept
        ]
        if lines and (script := _one_file(best, best.forest.trees[best.entry], (), "\n".join(lines))):
            adopt(dataclasses.replace(script, variables=kept, arguments=best.arguments))

    def _leave_pytest(self) -> None:
        self._observe()
        best, run = self._problem.best, self._run
        if run is None:
            return
        tests = _failing_tests(run)[:_TESTS_TRIED]
        settings = sorted(
            (each for each in best.forest.trees if posixpath.basename(each) == "conftest.py"), key=len
        )
        for test in tests:
            called = pytest_calls.with_call(best, test, run.root)
            if called and self._search.adopt(_one_file(called, merging.merged(called, settings), (), "")):
                return
        for test in tests if len(best.forest.trees) > 1 else ():
            moved = dataclasses.replace(best, entry=os.path.relpath(test.file, run.root))
            script = moved.entry in best.files and _one_file(
                moved, merging.merged(moved, settings), ("-m", "pytest"), ""
            )
            if script and self._search.adopt(script):
                return


def _one_file(
    script: Script, tree: ast.Module | None, options: tuple[str, ...], settings: str
) -> Script | None:
    """In the working directory, where the data is. `settings` go ahead of the imports."""
    if tree is None:
        return None
    name = posixpath.basename(script.entry).replace("__main__", "main")
    entry = posixpath.normpath(posixpath.join(script.cwd, name))
    start = sum(getattr(each, "module", None) == "__future__" for each in tree.body)
    forest = Forest({entry: ast.Module([*tree.body[:start], *parse(settings).body, *tree.body[start:]], [])})
    moved = script.with_forest(forest, entry=entry, arguments=(*options, name), search_path=())
    return moved.completed(forest, sweeps=False, is_checked=False)


def _failing_tests(run: Run) -> list[PytestCall]:
    """Those on the failure's stack first. The last one that began may have taken pytest with it."""
    found: list[PytestCall] = []
    current = None
    for event in run.events or ():
        current = event.test or current
        found += [current] if current and event.event == "test-failed" else []
    failure = run.judgement.failure
    functions = {each.function for each in failure.python_stack} if failure else set()
    return sorted(
        [*found, *([current] if current and current not in found else [])],
        key=lambda each: each.function not in functions,
    )
