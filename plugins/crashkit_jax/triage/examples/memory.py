import jax.numpy as jnp

import jax


def row_sums(points: jax.Array) -> jax.Array:
    return jax.lax.map(lambda row: (points @ row).sum(), points)  # Not: (points @ points.T).sum(1)


assert jax.jit(row_sums)(jnp.ones((100, 2)))[0] == 200
