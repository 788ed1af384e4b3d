import jax.numpy as jnp

import jax


def layer(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    hidden = jnp.tanh(x)
    return hidden * 2, hidden  # Not: self.last = hidden


out, last = jax.jit(layer)(jnp.zeros(3))
assert (last + 1).sum() == 3
