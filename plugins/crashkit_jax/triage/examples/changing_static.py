import jax


def update(x: jax.Array, rate: float) -> jax.Array:
    return x * (1 - rate)


compiled = jax.jit(update)  # Not: static_argnames="rate"
assert all(compiled(1.0, 0.5**step) < 1 for step in range(20))
