"""Bisection over real releases of Julia."""

from support import REPRODUCERS, capture, cli_json, julia_of


def test_the_release_that_passes_is_found():
    julia_of("julia-1.12.5")
    program = REPRODUCERS / "julia" / "atomic-replace-split-on-stack" / "program.jl"
    capture("--no-check", "--julia", julia_of("julia-1.10.4"), program)
    result = cli_json("bisect", "--versions", "1.0.3,1.10.4,1.12.5", "b")
    assert result["versions"] == {"1.0.3": "different", "1.10.4": "same", "1.12.5": "passes"}
    assert (result["introduced_in"], result["fixed_in"]) == (None, "1.12.5")
