"""Bisection over the real releases of Catalyst."""

from support import REPRODUCERS, capture, cli, cli_json


def test_the_adjoint_abort_came_in_0_12_and_went_in_0_15():
    capture("--no-check", REPRODUCERS / "catalyst" / "adjoint-two-expvals" / "program.py")
    result = cli_json("bisect", "b", timeout=1500)
    assert (result["introduced_in"], result["fixed_in"]) == ("0.12.0", "0.15.0")
    assert (result["versions"]["0.11.0"], result["versions"]["0.14.1"]) == ("passes", "same")


def test_upgrading_trades_the_hybrid_models_crash_for_another():
    capture("--no-check", REPRODUCERS / "catalyst" / "hybrid-model-adjoint" / "program.py")
    shown = cli("bisect", "--versions", "0.15.0", "b").stdout
    assert "Upgrading to 0.15.0 trades this crash for another." in shown
    assert "known as catalyst/enzyme-constant-argument" in shown
    result = cli_json("bisect", "--versions", "0.15.0", "b")
    assert (result["versions"], result["fixed_in"]) == ({"0.15.0": "different"}, None)
