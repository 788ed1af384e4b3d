"""The edits of Python programs, checked by running them in this process."""

import ast
import textwrap

import pytest

from crashkit.abilities.source import Project, PythonHints
from crashkit.reduce.source.hints import Hints
from crashkit.reduce.source.python import Python, merging, textual
from crashkit.reduce.source.python.forest import Forest
from crashkit.reduce.source.python.script import Script
from crashkit_catalyst.source import has_drifted

NO_HINTS = Hints(own=PythonHints(), source=None, frameworks=(), preload=(), probes=(), aliases={})


def project(main, **others):
    files = {"main.py": main, **{f"{name.replace('_X_', '/')}.py": text for name, text in others.items()}}
    files = {name: textwrap.dedent(text) for name, text in files.items()}
    return Project(files=files, entry="main.py", arguments=("main.py",))


def result_of_merged(*args, **others):
    script = Script.of(project(*args, **others), NO_HINTS)
    one = script.completed(Forest({"main.py": merging.merged(script)}), sweeps=False, is_checked=False)
    scope = {"__name__": "__main__"}
    exec(one.files["main.py"], scope)
    return scope["result"], one.files["main.py"]


def test_names_that_clash_are_told_apart_and_the_others_kept():
    result, text = result_of_merged(
        """
        import a, b as second
        from a import scale as by
        def apply(scale, helper=3):
            return by(scale) + a.helper() + second.helper() + helper + len("ab")
        result = apply(10)
        """,
        a="SIZE = 2\ndef scale(x): return x * SIZE\ndef helper(): return 100",
        b="SIZE = 5\ndef helper(): return SIZE * 1000\ndef len(x): return 0\ndef only_here(): pass",
    )
    assert result == 20 + 100 + 5000 + 3 + 2
    assert "def only_here" in text
    assert "import" not in text


def test_relative_and_star_imports_and_packages_without_init():
    result, _ = result_of_merged(
        "import pkg.deep.leaf\nfrom pkg import *\nresult = (pkg.deep.leaf.value(), shown, pkg.base.NAME, abs(-1))",
        pkg_X___init__="from .base import *\nfrom . import base",
        pkg_X_base="__all__ = ['shown']\nshown = 1\nabs = None\nNAME = __name__",
        pkg_X_deep_X_leaf="""
        from ..base import shown, shown as copy
        del copy
        def value():
            from .. import base
            return shown + base.shown
        """,
    )
    assert result == (2, 1, "pkg.base", 1)


def test_modules_keep_their_state_their_order_and_their_libraries():
    result, _ = result_of_merged(
        """
        import math as m
        import state
        state.log.append("main")
        import late
        def bump():
            state.count = state.count + 1
        bump(); state.add()
        count = "mine"
        result = (state.log, state.count, count, m.floor(1.5), late.half(), getattr(state, "count"))
        """,
        state="log, count = [], 0\ndef add():\n    global count\n    count += 10",
        late="import operator as m\nimport state\nstate.log.append('late')\ndef half(): return m.floordiv(8, 2)",
    )
    assert result == (["main", "late"], 11, "mine", 1, 4, 11)


def test_an_edit_takes_with_it_what_only_it_needed_and_no_more():
    script = Script.of(
        project("""
        import json, os, sys
        registered = sys.intern("for its effect")
        def load():
            rows = []
            for line in json.loads("[1]"):
                rows.append(line)
            return rows
        data = load()
        os.write(1, data)
        """),
        NO_HINTS,
    )
    call = script.forest.trees["main.py"].body[-1].value
    candidate = script.edited({id(call.args[1]): ast.Constant(b"")})
    assert (
        candidate.files["main.py"]
        == "import os\nimport sys\nregistered = sys.intern('for its effect')\nos.write(1, b'')\n"
    )
    assert script.edited({id(script.forest.all(ast.FunctionDef)[0]): []}) is None


@pytest.mark.parametrize("text", ["if x:\npass\n", "x = (1\n", "def f(:\n    pass\n"])
def test_broken_syntax_is_named(text):
    assert Python().syntax_error(project(text)).startswith("main.py:")


def test_newer_syntax_is_no_error_and_is_rewritten():
    newer = project("type Pair[T] = tuple[T, T]\ndef f[T](x: T = 1) -> T:\n    return f'{d['k']}!'\n")
    assert Python().syntax_error(newer) is None
    older = textual.without_new_syntax(newer).files["main.py"]
    assert ast.unparse(ast.parse(older)) == "Pair = object\n\ndef f(x=1):\n    return f'!'"


def test_a_circuit_may_go_but_not_lose_its_last_measurement():
    def module(*operations):
        return "func.func @main() { call @circuit }\nfunc.func @circuit() {" + "\n".join(operations) + "}"

    two = module("quantum.device [...]", "quantum.expval %0", "quantum.expval %1", "quantum.device_release")
    assert not has_drifted(two, module("quantum.device [...]", "quantum.expval %0"))
    assert not has_drifted(two, module("stablehlo.fft"))
    assert has_drifted(two, module("quantum.device [...]", "quantum.device_release"))


@pytest.mark.parametrize(
    "circuit",
    [
        "%0 = quantum.alloc( COUNT) : !quantum.reg\n%1 = quantum.extract %0[ 1] : !quantum.reg",
        """%c = stablehlo.constant dense<1> : tensor<i64>
        %5 = "quantum.alloc"() {nqubits_attr = COUNT : i64} : () -> !quantum.reg
        %6 = "tensor.extract"(%c) : (tensor<i64>) -> i64
        %7 = "quantum.extract"(%5, %6) : (!quantum.reg, i64) -> !quantum.bit""",
    ],
)
def test_a_device_keeps_the_wires_that_are_used(circuit):
    three, two, one = (f"quantum.device\n{circuit}\nquantum.expval".replace("COUNT", each) for each in "321")
    assert not has_drifted(three, two)
    assert has_drifted(three, one)
