"""`workaround` on the real Julia."""

from support import REPRODUCERS, capture, cli_json, julia_of
from workaround_support import by_name, run_with


def test_a_crash_in_an_optimisation_gets_a_lower_level_no_inlining_and_a_release():
    julia, fixed = julia_of("julia-1.10.4"), julia_of("julia-1.12.5")
    program = REPRODUCERS / "julia" / "atomic-replace-split-on-stack" / "program.jl"
    capture("--no-check", "--julia", julia, program)
    found = by_name(cli_json("workaround", "b"))
    assert list(found) == ["optimisation", "no-inlining", "release"]
    assert found["release"]["install"].startswith("juliaup add 1.12.5")
    for each in found.values():
        printed = run_with(each, fixed if each["kind"] == "release" else julia, program)
        assert printed == "(old = 0, success = true)\n"
