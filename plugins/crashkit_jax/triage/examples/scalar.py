import jax.numpy as jnp

import jax


def total(x: jax.Array) -> jax.Array:
    return x.sum().astype(float)  # Not: float(x.sum())


assert float(jax.jit(total)(jnp.arange(3))) == 3
