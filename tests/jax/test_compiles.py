import pytest

from crashkit.api.triaging import compiles
from support import cli, line_of, python_of, write

PROGRAM = """
    import functools
    import jax, jax.numpy as jnp, numpy as np
    TABLE = np.ones((600, 600), np.float32)
    @functools.partial(jax.jit, static_argnums=1)
    def deep(params, depth):
        x = params["w"]
        for _ in range(depth):
            x = x + 1
        return x
    @jax.jit
    def look_up(index):
        return jnp.asarray(TABLE)[index]
    for size, depth in ((3, 40), (3, 2), (4, 2), (4, 2)):
        deep({"w": np.ones(size)}, depth)
    look_up(1), look_up(np.int32(1))
    for _ in range(5):
        jax.jit(lambda: 1)()
    """


@pytest.mark.parametrize("environment", ["jax-0.4.30", "jax-0.12.1"])
def test_counts_causes_sizes_and_flags(environment):
    program = write("program.py", PROGRAM)
    result = compiles(program, python=python_of(environment), show=["deep", "absent"])
    functions = {each.name: each for each in result.functions}
    deep, look_up = functions["deep"], functions["look_up"]
    assert (deep.calls, deep.compilations, deep.equations) == (4, 3, 40)
    assert min(deep.tracing, deep.lowering, deep.compiling) > 0
    assert deep.operations > 40
    assert [(each.argument, each.what, each.values) for each in (*deep.changes, *look_up.changes)] == [
        ("depth", "static", ("40", "2")),
        ("params['w']", "shape", ("[3]", "[4]")),
        ("index", "type", ("weak int32", "int32")),
    ]
    assert {each.size for each in look_up.constants} == {600 * 600 * 4}
    assert {(each.kind, each.user_location.line) for each in result.flags} == {
        ("compile-storm", line_of(program, "lambda")),
        ("unrolled-loop", line_of(program, "range(depth)")),
        ("large-constant", line_of(program, "asarray")),
    }
    assert "f32[4]" in deep.jaxpr
    assert "stablehlo.add" in deep.stablehlo
    assert look_up.jaxpr is None
    assert result.notes[0].startswith("No function called absent")


def test_what_compiled_before_a_failure_is_printed():
    write("program.py", "import jax\nf = jax.jit(lambda x: x)\nf(1), f(1.0)\nraise KeyError('late')")
    result = cli("compiles", "--python", python_of("jax-0.4.30"), "program.py")
    assert result.returncode == 0
    assert result.stdout.startswith("2 compilations")
    assert "type of x changed once: weak int32 -> weak float32" in result.stdout
    assert "KeyError" in result.stdout
