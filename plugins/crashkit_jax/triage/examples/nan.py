import jax.numpy as jnp

import jax


def deviation(variance: jax.Array) -> jax.Array:
    return jnp.sqrt(jnp.maximum(variance, 0))  # Not: jnp.sqrt(variance)


assert jax.jit(deviation)(-1e-7) == 0
