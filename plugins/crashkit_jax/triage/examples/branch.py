import jax.numpy as jnp

import jax


def clip(x: jax.Array, limit: float) -> jax.Array:
    return jnp.where(x > limit, limit, x)  # Not: if x > limit


assert jax.jit(clip)(3.0, 1.0) == 1
