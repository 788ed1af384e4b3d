import jax.numpy as jnp

import jax


def masked_log(p: jax.Array) -> jax.Array:
    safe = jnp.where(p > 0, p, 1.0)
    return jnp.where(p > 0, jnp.log(safe), 0.0)  # Not: jnp.log(p)


assert jax.grad(masked_log)(0.0) == 0
