"""The MLIR passes, against an oracle that only reads text."""

import itertools
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crashkit import CrashkitError, Location
from crashkit.reduce.engine import run_passes
from crashkit.reduce.mlir.guard import guard_for
from crashkit.reduce.mlir.module import Module
from crashkit.reduce.mlir.passes import ROUNDS
from crashkit.reduce.mlir.syntax import signature
from mlir_samples import WIRE, function, module, modules, operation, problem_for, verify

PASSES = [each for group in ROUNDS for each in group]
ARRAY = "tensor<4x6xf32>"


def reduced(text, fails, jobs=1, **options):
    start = Module.parse(text)
    problem = problem_for(start, fails, jobs, **options)
    run_passes(problem, ROUNDS)
    return problem


def names(problem):
    return [op.name for op in problem.best.ops if not op.name.startswith(("builtin.", "func."))]


@pytest.mark.parametrize("reduction", PASSES, ids=lambda each: each.__name__)
@settings(max_examples=20)
@given(modules(), st.integers(1, 4))
def test_a_pass_offers_only_valid_ir_and_never_grows_it(reduction, text, one_in):
    verify(text)

    def fails(candidate):
        verify(candidate)
        assert len(Module.parse(candidate).ops) <= len(problem.best.ops)
        return zlib.crc32(candidate.encode()) % one_in == 0

    start = Module.parse(text)
    problem = problem_for(start, fails)
    reduction(problem)
    assert problem.best.size <= start.size


@settings(max_examples=15)
@given(modules())
def test_all_passes_together_stay_valid_and_do_not_depend_on_the_jobs(text):
    def fails(candidate):
        verify(candidate)
        return candidate.count('"odd.op1"') >= min(2, text.count('"odd.op1"'))

    alone, together = reduced(text, fails), reduced(text, fails, jobs=3)
    assert alone.best.text == together.best.text
    assert fails(alone.best.text)
    assert len(alone.best.ops) <= 12


@given(modules())
def test_printing_and_reading_again_changes_nothing(text):
    printed = Module.parse(text).text
    assert Module.parse(printed).text == printed


def chain(length, needle):
    values = [(f"%v{index}", ARRAY) for index in range(length + 1)]
    lines = [
        operation("odd.bad" if index == needle else "odd.fine", [values[index + 1]], [values[index]])
        for index in range(length)
    ]
    return module(function("main", values[:1], lines, values[-1:], "public"))


def test_one_operation_among_thousands_is_found_in_a_few_dozen_tests():
    problem = reduced(chain(4000, 2718), lambda text: "odd.bad" in text)
    assert names(problem) == ["odd.bad"]
    assert "tensor<1x1xf32>" in problem.best.text
    assert problem.verdicts.total() < 40


def test_an_extent_that_the_failure_needs_stays():
    problem = reduced(chain(3, 1), lambda text: "odd.bad" in text and "x6x" in text)
    assert "tensor<1x6xf32>" in problem.best.text


def circuit():
    wires = [(f"%w{index}", WIRE) for index in range(4)]
    numbers = [(f"%n{index}", "f64") for index in range(5)]
    lines = [
        operation("odd.open", wires[:1], []),
        *(operation("odd.turn", [after], [before]) for before, after in itertools.pairwise(wires)),
        *(operation("odd.measure", [each], wires[-1:]) for each in numbers),
        operation("odd.close", [], wires[-1:]),
    ]
    return module(function("main", [], lines, numbers, "public"))


def test_the_guard_keeps_a_measurement_and_the_release_but_no_gate():
    def fails(text):  # As a check for "exactly one" does, with none and with several.
        return "odd.open" in text and text.count("odd.measure") != 1

    guard = guard_for(Module.parse(circuit()), fixed_interface=False)
    assert names(reduced(circuit(), fails, is_allowed=guard)) == [
        "odd.open",
        *["odd.measure"] * 2,
        "odd.close",
    ]
    assert "odd.close" not in names(reduced(circuit(), fails))


def test_a_module_that_is_called_with_recorded_arguments_keeps_its_type():
    guard = guard_for(Module.parse(chain(9, 4)), fixed_interface=True)
    problem = reduced(chain(9, 4), lambda text: "odd.bad" in text, is_allowed=guard)
    assert names(problem) == ["odd.bad"]
    assert signature(problem.best.functions[0].get("function_type")) == ((ARRAY,), (ARRAY,))


def test_aliases_branches_and_odd_attributes_are_read():
    parsed = Module.parse(
        """#map = affine_map<(d0) -> (d0)>
#set = affine_set<(d0) : (d0 >= 0)>
#loc1 = loc("/home/me/train.py":7:2)
"builtin.module"() ({
  "func.func"() <{function_type = (i1) -> (), sym_name = "f"}> ({
  ^bb0(%c: i1 loc("c, d")):
    "cf.br"()[^bb2] : () -> ()
  ^bb1:  // pred: ^bb2
    "odd.use"(%0#1) {"a b" = "\\"}) #map", m = #map, s = #set, unit} : (i32) -> ()
    "func.return"() : () -> ()
  ^bb2:  // pred: ^bb0
    %0:2 = "odd.pair"() : () -> (i8, i32) loc(#loc2)
    "cf.br"()[^bb1] : () -> ()
  }) : () -> ()
}) : () -> ()
#loc2 = loc("step"(#loc1))
"""
    )
    use, pair = (next(op for op in parsed.ops if op.name == name) for name in ("odd.use", "odd.pair"))
    assert use.operands == pair.results[1:]
    assert use.attributes == (
        ('"a b"', '"\\"}) #map"'),
        ("m", "affine_map<(d0) -> (d0)>"),
        ("s", "affine_set<(d0) : (d0 >= 0)>"),
        ("unit", None),
    )
    assert parsed.user_locations() == (Location("/home/me/train.py", 7),)
    assert Module.parse(parsed.text).text == parsed.text


@pytest.mark.parametrize("text", ["", "module {\n}", '"builtin.module"() ({\n"a.b"(%0) : () -> ()'])
def test_text_that_is_not_the_generic_form_is_refused(text):
    with pytest.raises(CrashkitError, match="cannot read the module"):
        Module.parse(text)
