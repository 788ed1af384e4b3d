import jax.numpy as jnp

import jax


def first(x: jax.Array, n: int) -> jax.Array:
    return x[:n]


assert jax.jit(first, static_argnames="n")(jnp.arange(5), n=2).shape == (2,)
