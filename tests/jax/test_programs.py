"""The JAX probe in programs as people write them, on the oldest and the newest release."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from crashkit_jax import accelerators
from support import REPRODUCERS, capture, cli, cli_json, failing_module, line_of, python_of, write

# A comparison that XLA cannot compile, on any release.
BROKEN = """
import jax, numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jaxlib.mlir.dialects import stablehlo

less = Primitive("complex_less")
less.def_abstract_eval(lambda a, b: jax.core.ShapedArray(a.shape, bool))
direction = lambda: stablehlo.ComparisonDirectionAttr.get("LT")
mlir.register_lowering(less, lambda ctx, a, b: [stablehlo.compare(a, b, direction())])

@jax.jit
def guilty():
    return less.bind(np.array([5j, 2], np.complex64), np.array([3, 4j], np.complex64))
"""


@pytest.mark.parametrize("release", ["0.4.30", "0.12.1"])
def test_the_guilty_module_is_found_among_threads_that_compile(release):
    write("broken.py", BROKEN)
    write(
        "p.py",
        """
        import threading, jax, numpy as np, broken
        def healthy(sizes, started):
            for size in sizes:
                jax.jit(lambda x: x + 1)(np.ones(size))
                started.set()
        healthy(range(1, 15), threading.Event())
        started = threading.Event()
        threading.Thread(target=healthy, args=(range(15, 500), started), daemon=True).start()
        started.wait()
        broken.guilty()
        """,
    )
    _, crash = capture("--python", python_of(f"jax-{release}"), "-m", "p")
    assert (crash["unit"], crash["phase"], crash["ir_verdict"]) == ("jit_guilty", "compile", "same")
    assert "@jit_guilty" in failing_module()
    assert crash["program"]["files"] == ["broken.py", "p.py"]
    assert f"jaxlib: {release}" in Path("b/environment.txt").read_text()


@pytest.mark.parametrize("release", ["0.4.30", "0.12.1"])
def test_a_healthy_program_sees_the_same_jax(release):
    write(
        "p.py",
        """
        import jax, jax.numpy as jnp, traceback
        print("back ends before use:", list(jax._src.xla_bridge._backends))
        f = jax.jit(lambda x: jnp.cumsum(x).max())
        print(f(jnp.arange(4.0)), f.lower(jnp.arange(4.0)).compiler_ir().operation.get_asm(enable_debug_info=True))
        try:
            jax.jit(lambda x: x if x else 0)(1.0)
        except TypeError:
            traceback.print_exc()
        """,
    )
    python = python_of(f"jax-{release}")
    bare = subprocess.run([python, "p.py"], capture_output=True, text=True, check=True)
    result = cli("capture", "--python", python, "p.py")
    assert (result.stdout, result.stderr) == (bare.stdout, bare.stderr)
    assert result.stdout.startswith("back ends before use: []")
    assert os.listdir() == ["p.py"]


def test_a_crash_at_run_time_names_a_computation_that_was_compiled_long_before():
    write(
        "p.py",
        """
        import jax, numpy as np
        big = np.ones((5, 1, 2, 2, 8, 8, 8), np.float32)
        def contract(p, q):
            return (p * q).sum(3)
        compiled = jax.jit(contract).lower(big, big).compile()
        for size in range(1, 20):
            jax.jit(lambda x: x + 1)(np.ones(size))
        total = compiled(big, big)
        print(total.sum() + 1)
        """,
    )
    _, crash = capture("--python", python_of("jax-0.10.2"), "p.py")
    assert (crash["phase"], crash["unit"], crash["ir_verdict"]) == ("run", "jit_contract", "same")
    assert crash["user_location"]["line"] == line_of("p.py", "total =")


def test_an_error_at_run_time_is_traced_past_the_computations_that_it_poisoned():
    program = REPRODUCERS / "jax" / "sharded-fft" / "program.py"
    _, crash = capture("--python", python_of("jax-0.6.2"), program)
    assert (crash["phase"], crash["unit"], crash["ir_verdict"]) == ("run", "jit_self_filter", "same")


def test_a_hang_in_a_later_call_names_its_computation():
    write(
        "p.py",
        """
        import jax, jax.numpy as jnp
        @jax.jit
        def settle(x):
            return jax.lax.while_loop(lambda x: x.sum() > 0, lambda x: jnp.sqrt(x), x)
        zeros, ones = jnp.zeros(4000), jnp.ones(4000)
        settle(zeros).block_until_ready()
        jnp.arange(3).sum().block_until_ready()
        settle(ones).block_until_ready()
        """,
    )
    _, crash = capture("--python", python_of("jax-0.6.2"), "--timeout", "12", "--no-check", "p.py")
    assert (crash["kind"], crash["phase"], crash["unit"]) == ("timeout", "run", "jit_settle")


@pytest.mark.parametrize(
    ("body", "kind", "phase"),
    [
        ("jax.jit(lambda x: x @ x)(jnp.ones((2, 3)))", "user-error", "trace"),
        ("jax.jit(lambda x: {}['key'])(1.0)", "program-error", "trace"),
        (
            "p = jax.extend.core.Primitive('p'); p.def_abstract_eval(lambda x: x); jax.jit(p.bind)(1.0)",
            "unsupported",
            "lower",
        ),
    ],
)
def test_whose_fault_an_exception_is(body, kind, phase):
    write("p.py", f"import jax, jax.extend.core, jax.numpy as jnp\n{body}")
    _, crash = capture("--python", python_of("jax-0.6.2"), "p.py")
    assert (crash["frontend"], crash["kind"], crash["phase"]) == ("jax", kind, phase)
    assert crash["user_location"]["line"] == 2


def test_a_module_replays_on_other_releases_and_writes_to_no_recorded_path():
    program = REPRODUCERS / "jax" / "dot-transpose" / "program.py"
    capture("--no-check", program, env={"XLA_FLAGS": f"--xla_dump_to={Path('own-dump').absolute()}"})
    shutil.rmtree("own-dump")
    hostile_shell = {"XLA_FLAGS": "--xla_disable_hlo_passes=algsimp"}
    # The oldest release cannot parse the locations in the module.
    expected = {"0.4.30": ("same", "program"), "0.10.2": ("same", "ir"), "0.12.1": ("passes", "ir")}
    for release, outcome in expected.items():
        result = cli_json("replay", "--python", python_of(f"jax-{release}"), "b", env=hostile_shell)
        assert (result["verdict"], result["replayed"]) == outcome
    assert os.listdir() == ["b"]
    Path("b/ir/input.mlir").write_text(failing_module().replace("dims = [1, 2, 0", "dims = [1, 1, 0"))
    assert cli_json("replay", "b")["verdict"] == "invalid"


def test_every_process_of_crashkits_own_is_told_not_to_ask_a_metadata_server():
    assert not accelerators.is_present("tpu"), "this test is for a machine without a TPU"
    spy = write("spy", f'#!/bin/sh\nenv > {Path.cwd()}/seen\nexec {python_of("jax-0.6.2")} "$@"').absolute()
    spy.chmod(0o755)
    # Alone in its folder, the program is not confined, and so the spy can write.
    capture("--no-check", shutil.copy(REPRODUCERS / "jax" / "dot-transpose" / "program.py", "."))
    for how in ([], ["--program"]):
        assert cli_json("replay", *how, "--python", spy, "b", env={"JAX_PLATFORMS": ""})["verdict"] == "same"
        seen = Path("seen").read_text().splitlines()
        assert {"TPU_SKIP_MDS_QUERY=1", "TPU_WORKER_HOSTNAMES=localhost", "JAX_PLATFORMS=cpu"} <= set(seen)
        assert any(line.startswith("TPU_ACCELERATOR_TYPE=v") for line in seen)


def test_a_release_that_the_probe_does_not_know_runs_unharmed_and_is_read_from_the_log():
    write("jax/__init__.py", "__version__ = '9.0'\nfrom ._src import compiler")
    write("jax/_src/__init__.py", "")
    write("jax/_src/compiler.py", "class XlaRuntimeError(Exception): pass")
    write("p.py", "import jax; print('ran'); raise jax.compiler.XlaRuntimeError('UNIMPLEMENTED: no such op')")
    result, crash = capture("p.py")
    assert (result.stdout, crash["kind"], crash["message"]) == ("ran\n", "unsupported", "no such op")
    assert "could not attach to JAX 9.0" in json.dumps(crash["notes"])
