"""A computation of about a thousand operations, in the middle of which jax 0.10.2 merges two slices wrongly.

With the argument `compile`, prints its size and the CPU seconds of one compilation instead of running it.
"""

import sys
import time
from typing import Any

import jax.numpy as jnp
import numpy as np

import jax
from jax import lax


def layers(x: Any, weights: Any) -> Any:
    for w in weights:
        centred = x - x.mean(-1, keepdims=True)
        hidden = centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) @ w
        x = x + jnp.tanh(hidden) / 2
    return x


def model(x: Any, weights: Any, first: Any, second: Any) -> Any:
    x = layers(x, weights[:19])
    x = lax.dynamic_slice_in_dim(lax.dynamic_slice_in_dim(x, first, 16), second, 8)
    return layers(x, weights[19:])


random = np.random.default_rng(0)
arrays = [random.normal(size=(32, 32)).astype(np.float32) / 6 for _ in range(39)]
lowered = jax.jit(model).lower(arrays[0], arrays[1:], 2, 20)
if sys.argv[1:] == ["compile"]:
    jax.jit(jnp.sin)(1.0)  # The first compilation of a process also starts LLVM.
    started = time.process_time()
    lowered.compile()
    print(lowered.as_text().count("= stablehlo."), time.process_time() - started)
else:
    lowered.compile()(arrays[0], arrays[1:], 2, 20).block_until_ready()
