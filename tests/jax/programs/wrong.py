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


def buried_slices():
    def model(x, first, second):
        outer = lax.dynamic_slice(mix(x, 25), (first,), (12,))
        inner = lax.dynamic_slice(outer, (second,), (4,))  # buried
        return mix(jnp.tile(inner, 16), 25).sum()

    return jax.jit(model)(SIGNAL, 2, 30)


def buried_window():
    def model(x):
        field = mix(x, 25)[:, None] * jnp.ones(128)
        pooled = lax.reduce_window(field, -np.inf, lax.max, (2, 1), (2, 1), "VALID", (1, 2))  # pooled
        return mix(jnp.exp(pooled).mean(1), 25)

    return jax.jit(model)(SIGNAL)


def late_call():
    @jax.jit
    def look(x, first, second):
        x = jnp.exp(x.astype(jnp.float32))
        return lax.dynamic_slice(lax.dynamic_slice(x, (first,), (24,)), (second,), (4,))  # late

    return [look(SIGNAL.astype(jnp.bfloat16), 1, second) for second in range(24)]


def in_a_loop():
    def step(total, second):
        def part():
            return lax.dynamic_slice(
                lax.dynamic_slice(total, (second % 2,), (16,)), (second,), (4,)
            )  # looped

        return total * 0.9, lax.cond(second > 2, part, lambda: total[:4])

    return jax.jit(lambda x: lax.scan(step, x, jnp.arange(16))[1])(SIGNAL)


def cropped_window():
    def running_sum(x):
        return lax.reduce_window(
            lax.pad(x, 0, [(0, 0, 1), (-2, 0, 0)]), 0, lax.add, (1, 3), (1, 1), [(0, 0), (2, 0)]
        )

    return jax.jit(running_sum)(np.arange(1, 8, dtype=np.int32)[None])


def hidden():
    def smallest(x, first, second):
        return jnp.minimum(
            lax.dynamic_slice(lax.dynamic_slice(x, (first,), (9,)), (second,), (2,)), -9
        ).sum()  # hidden

    return jax.jit(smallest)(SIGNAL, 2, 30)


for name in sys.argv[1:]:
    jax.block_until_ready(globals()[name]())
