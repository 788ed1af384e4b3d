import jax.numpy as jnp

import jax


def softplus(x: jax.Array) -> jax.Array:
    return jnp.logaddexp(x, 0.0)  # Not: jnp.log(1 + jnp.exp(x))


assert jax.jit(softplus)(100.0) == softplus(100.0) == 100
