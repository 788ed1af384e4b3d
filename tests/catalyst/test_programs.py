"""The Catalyst probe and replay, beyond the plain cases."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support import (
    REPRODUCERS,
    assert_one_clear_line,
    capture,
    cli,
    cli_json,
    failing_module,
    python_of,
    write,
)

TWO_EXPVALS = REPRODUCERS / "catalyst" / "adjoint-two-expvals" / "program.py"


@pytest.mark.parametrize("release", ["0.12.0", "0.14.1"])
def test_the_module_is_the_very_file_that_the_compiler_read(release):
    write(
        "p.py",
        f"""
        import runpy, shutil, sys
        import pennylane as qml
        def spy(event, args):
            if event == "subprocess.Popen" and str(args[1][-1]).endswith(".mlir"):
                shutil.copy(args[1][-1], "seen.mlir")
        sys.addaudithook(spy)
        print(qml.qjit(lambda x: x + 1)(1))
        runpy.run_path({str(TWO_EXPVALS)!r})
        """,
    )
    result, crash = capture("--python", python_of(f"catalyst-{release}"), "p.py")
    assert (result.stdout, crash["kind"], crash["ir_verdict"]) == ("2\n", "assertion", "same")
    assert failing_module() == Path("seen.mlir").read_text()
    assert "convert-gradient-to-llvm" in Path("b/ir/options.json").read_text()
    about = Path("b/environment.txt").read_text()
    assert release in about
    assert "- lightning.qubit (" in about


def test_other_releases_rerun_the_program():
    capture("--no-check", TWO_EXPVALS)
    for release, verdict in (("0.14.1", "same"), ("0.15.0", "passes")):
        result = cli_json("replay", "--python", python_of(f"catalyst-{release}"), "b")
        assert (result["verdict"], result["replayed"]) == (verdict, "program")


def test_a_failure_while_printing_the_optimised_module_is_captured():
    write(
        "p.py",
        """
        import jax.numpy as jnp, pennylane as qml
        @qml.qjit(target="mlir")
        def spectrum(x: float):
            return jnp.fft.fft(jnp.ones(8) * x)
        print(spectrum.mlir_opt)
        """,
    )
    _, crash = capture("--python", python_of("catalyst-0.15.0"), "p.py")
    assert (crash["unit"], crash["operation"], crash["ir_verdict"]) == ("spectrum", "stablehlo.fft", "same")


def test_a_tracer_error_under_qjit_is_catalysts_though_jax_raises_it():
    write("p.py", "import pennylane as qml\ndef f(x):\n    return 1 if x else 0\nqml.qjit(f)(1.0)")
    _, crash = capture("--python", python_of("catalyst-0.13.0"), "p.py")
    assert (crash["frontend"], crash["kind"], crash["phase"]) == ("catalyst", "user-error", "trace")
    assert (crash["unit"], crash["user_location"]["line"]) == ("f", 3)


def test_a_run_time_error_replays_with_its_scalar_arguments_in_another_installation():
    write(
        "p.py",
        """
        import pennylane as qml
        @qml.qjit
        @qml.qnode(qml.device("lightning.qubit", wires=2))
        def flip(wire):
            qml.X(wire)
            return qml.probs()
        flip(1)
        flip(7)
        """,
    )
    _, crash = capture("--python", python_of("catalyst-0.13.0"), "--no-check", "p.py")
    assert (crash["phase"], crash["unit"], crash["user_location"]["line"]) == ("run", "flip", 8)
    assert crash["compiler_location"]["file"].endswith((".cpp", ".hpp"))
    site_packages = json.loads(Path("b/ir/options.json").read_text())["site_packages"]
    for name in ("input.mlir", "options.json"):
        file = Path("b/ir", name)
        file.write_text(file.read_text().replace(site_packages, "/home/else/site-packages"))
    assert_one_clear_line(cli("replay", "b"), "run its module as native code")
    result = cli_json("replay", "--trust", "b")
    assert (result["verdict"], result["replayed"]) == ("same", "ir")


def test_frames_have_names_and_the_same_signature_without_llvms_symboliser():
    program = REPRODUCERS / "catalyst" / "to-ppr-controlled-gate" / "program.py"
    _, crash = capture("--no-check", program, env={"LLVM_DISABLE_SYMBOLIZATION": "1"})
    assert crash["pass"] == "ToPPRPass"
    assert any("applySingleQubitConversion(" in frame for frame in crash["frames"])
    assert cli_json("replay", "b")["verdict"] == "same"


def test_a_replay_takes_no_plugin_from_the_bundle_and_knows_a_broken_module():
    capture("--no-check", TWO_EXPVALS)
    shutil.copytree("b", "with-plugin")
    options = json.loads(Path("b/ir/options.json").read_text())
    options["arguments"] += ["--load-pass-plugin", os.path.abspath("plugin.so")]
    Path("with-plugin/ir/options.json").write_text(json.dumps(options))
    assert_one_clear_line(cli("replay", "with-plugin"), "run its program")

    Path("b/ir/input.mlir").write_text(failing_module()[:500])
    assert cli_json("replay", "b")["verdict"] == "invalid"
