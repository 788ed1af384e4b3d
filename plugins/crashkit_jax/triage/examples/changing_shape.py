import jax.numpy as jnp
import numpy as np

import jax


def total(padded: jax.Array, length: int) -> jax.Array:
    return padded.sum(where=jnp.arange(len(padded)) < length)


compiled = jax.jit(total)
assert all(compiled(np.pad(np.ones(n), (0, 64 - n)), n) == n for n in range(40))
