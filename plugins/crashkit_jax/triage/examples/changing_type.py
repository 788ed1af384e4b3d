import jax.numpy as jnp
import numpy as np

import jax

square = jax.jit(jnp.square)
assert all(square(jnp.asarray(x, jnp.float32)) == 4 for x in (2, 2.0, np.float16(2)))
