import jax.numpy as jnp

import jax


def mean_of_valid(x: jax.Array) -> jax.Array:
    return x.mean(where=x >= 0)  # Not: x[x >= 0].mean()


assert jax.jit(mean_of_valid)(jnp.array([1.0, -1.0, 3.0])) == 2
