import jax.numpy as jnp

import jax


def clipped(gradient: jax.Array, limit: float) -> jax.Array:
    return gradient * limit / jnp.maximum(jnp.linalg.norm(gradient), limit)


assert jnp.allclose(clipped(jnp.array([3e9, 4e9]), 1.0), jnp.array([0.6, 0.8]))
