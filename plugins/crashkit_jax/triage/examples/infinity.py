import jax.numpy as jnp

import jax


def log_total(x: jax.Array) -> jax.Array:
    return jax.nn.logsumexp(x)  # Not: jnp.log(jnp.exp(x).sum())


assert jax.jit(log_total)(jnp.array([1000.0, 0.0])) == 1000
