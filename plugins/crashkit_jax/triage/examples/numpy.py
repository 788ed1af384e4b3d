import jax.numpy as jnp
import numpy as np

import jax


def look_up(index: jax.Array) -> jax.Array:
    return jnp.sqrt(jnp.asarray(np.arange(5.0))[index])  # Not: np.sqrt(table[index])


assert jax.jit(look_up)(4) == 2
