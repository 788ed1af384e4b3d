import jax.numpy as jnp

import jax


def look_up(table: jax.Array, index: jax.Array) -> jax.Array:
    return table.at[index].get(mode="fill", fill_value=0)  # Not: table[index]


assert jax.jit(look_up)(jnp.arange(1, 4), 7) == 0
