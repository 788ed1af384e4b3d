import jax


def scaled(x: jax.Array, scale: jax.Array) -> jax.Array:
    return x * scale  # Not: a global or an attribute


compiled = jax.jit(scaled)
assert (compiled(1.0, 2.0), compiled(1.0, 3.0)) == (2, 3)
