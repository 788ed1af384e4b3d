import json
import os
import subprocess
import sys

import crashkit
from crashkit.api.triaging import ladder
from support import REPRODUCERS, assert_one_clear_line, cli, cli_json, line_of, python_of, write

PINNED = "jax-0.10.2"


def outcomes(steps):
    return [each["outcome"] for each in steps]


def test_a_function_of_a_script_that_itself_fails():
    program = REPRODUCERS / "jax/branch-on-tracer/program.py"
    result = cli_json("ladder", f"{program}:clip", "f32[4]", "limit=1.0", "--python", python_of(PINNED))
    assert (result["first"], result["arguments"]) == ("jit", "float32[4], float32[]")
    assert outcomes(result["steps"]) == ["ok", "raised", *["not-reached"] * 3]
    assert result["steps"][1]["user_location"]["line"] == line_of(program, "if size")
    assert result["findings"][0]["family"] == "concretization"


def test_a_sound_function_reaches_the_top_on_an_old_release():
    write(
        "model.py",
        """
        import jax
        def loss(params, x, key, depth):
            for _ in range(depth):
                x = x * params["w"]
            return x.sum() + jax.random.key_data(key)[0] * 0
        raise SystemExit("this would train")
        """,
    )
    arguments = ['{"w": f32[3]}', "f32[4,3]", "key", "2", "--static", "depth"]
    result = cli("ladder", "--json", "--python", python_of("jax-0.4.30"), "model.py:loss", *arguments)
    assert (result.returncode, outcomes(json.loads(result.stdout)["steps"])) == (1, ["ok"] * 5)
    missing = cli("ladder", "--python", python_of("jax-0.4.30"), "model.py:loss", "f32[3]")
    missing.stderr = missing.stderr.replace("crashkit: Climbing the ladder\n", "")
    assert_one_clear_line(missing, "loss(params, x, key, depth)", "'x'")


def test_the_call_of_a_bundle_kills_the_process_at_the_jit_step():
    program = REPRODUCERS / "jax/nested-loop/program.py"
    bundle = crashkit.capture(program, attached=False, check=False).bundle
    result = ladder(bundle)
    assert (result.function, result.first, result.steps[1].outcome) == ("drain", "jit", "crashed")
    assert result.failure.signature == bundle.crash.signature


def test_a_named_call_is_taken_from_inside_its_transformations():
    program = write(
        "program.py",
        """
        import jax, jax.numpy as jnp
        def length(x):
            return jnp.linalg.norm(x)
        jax.vmap(jax.grad(length))(jnp.zeros((5, 2)))
        """,
    )
    result = ladder(program, call="length", python=python_of(PINNED))
    assert (result.arguments, result.first) == ("float32[2]", "grad")


def test_the_script_needs_only_jax_and_names_each_kind_of_step():
    write("ladder.py", cli("ladder", "--script").stdout)
    write(
        "use.py",
        """
        import json
        import jax, jax.numpy as jnp, numpy as np
        from ladder import climb
        def is_traced(x):
            return isinstance(x, jax.core.Tracer)
        def echo(x):
            return jax.pure_callback(np.asarray, jax.ShapeDtypeStruct(x.shape, x.dtype), x)
        for function, argument in [
            (lambda x: x[: 1 + is_traced(x)] * (1 + is_traced(x)), jnp.ones(3)),
            (lambda x: x.astype("int8" if is_traced(x) else "int32"), jnp.ones(3)),
            (lambda x: x + is_traced(x), jnp.ones(3)),
            (echo, jnp.arange(3)),
        ]:
            print(json.dumps(climb(function, argument)[-1]))
        """,
    )
    variables = {**os.environ, "JAX_PLATFORMS": "cpu"}
    result = subprocess.run(
        [python_of(PINNED), "use.py"], capture_output=True, text=True, env=variables, check=True
    )
    shape, dtype, value, batched = map(json.loads, result.stdout.splitlines())
    assert shape == ["jit", "changed", "result is float32[2], and float32[1] eagerly"]
    assert dtype == ["jit", "changed", "result is int8[3], and int32[3] eagerly"]
    assert value == ["jit", "changed", "result[0] is 2.0, and 1.0 eagerly"]
    assert batched[:2] == ["vmap", "raised"]
    assert "grad  skipped" in result.stderr


def test_a_live_function_is_climbed_in_another_process_or_in_this_one():
    write(
        "model.py",
        """
        import os, jax
        def fragile(x):
            return os.abort() if isinstance(x, jax.core.Tracer) else x
        """,
    )
    write(
        "use.py",
        f"""
        import site
        site.addsitedir({next(each for each in sys.path if each.endswith("site-packages"))!r})
        import jax.numpy as jnp
        from crashkit.api.triaging import ladder
        from model import fragile
        print(ladder(fragile, jnp.ones(2)).steps[1].outcome, ladder(lambda x: jnp.sqrt(x), 0.0).first)
        """,
    )
    variables = {**os.environ, "JAX_PLATFORMS": "cpu"}
    name = "jax-0.12.1" if sys.version_info[:2] == (3, 12) else PINNED
    result = subprocess.run(
        [python_of(name), "use.py"], capture_output=True, text=True, env=variables, check=False
    )
    assert result.stdout == "crashed grad\n", result.stderr
