"""Compiles one small function for COUNT shapes. Given a FOLDER too, prints the size of the journals in it."""

import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np

import jax

score = jax.jit(lambda batch: jnp.tanh(batch).sum())
for length in range(1, int(sys.argv[1]) + 1):
    score(np.ones(length, np.float32)).block_until_ready()
for folder in sys.argv[2:]:
    print(sum(path.stat().st_size for path in Path(folder).glob("*/journal/*/*")))
