"""Programs that exit 0, and in which jax 0.10.2 computes wrong numbers.

Usage: python wrong.py NAME...
"""

import sys

import jax.numpy as jnp
import numpy as np

import jax
from jax import lax

random = np.random.default_rng(3)
SIGNAL = random.normal(size=64).astype(np.float32)


def mix(x, rounds):
    for index in range(rounds):
        x = jnp.tanh(x * (1 + index / 50) + jnp.roll(x, 1) / 3) + x / 2
    return x


def buried():
    def model(x, first, second):
        outer = lax.dynamic_slice(mix(x, 7), (first,), (12,))
        inner = lax.dynamic_slice(outer, (second,), (4,))  # sliced
        field = mix(jnp.tile(inner, 16), 7)[:, None] * jnp.ones(128)
        pooled = lax.reduce_window(field, -np.inf, lax.max, (2, 1), (2, 1), "VALID", (1, 2))  # pooled
        return mix(jnp.tile(jnp.exp(pooled).mean(1), 2), 7).sum()

    return jax.jit(model)(SIGNAL, 2, 30)


def late_call():
    @jax.jit
    def look(x, first, second):
        x = jnp.exp(x.astype(jnp.float32))
        return lax.dynamic_slice(lax.dynamic_slice(x, (first,), (24,)), (second,), (4,))  # late

    return [look(SIGNAL.astype(jnp.bfloat16), 1, second) for second in range(24)]


for name in sys.argv[1:]:
    jax.block_until_ready(globals()[name]())
