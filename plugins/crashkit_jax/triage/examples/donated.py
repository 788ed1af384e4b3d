import jax.numpy as jnp

import jax

step = jax.jit(lambda state: state + 1, donate_argnums=0)
state = jnp.zeros(3)
state = step(state)  # Not: new = step(state), and then state again
assert state.sum() == 3
