import jax.numpy as jnp

import jax


def share(x: jax.Array) -> jax.Array:
    return x / jax.lax.psum(x, "batch")


assert jnp.isclose(jax.pmap(share, axis_name="batch")(jnp.ones(jax.device_count())).sum(), 1)
