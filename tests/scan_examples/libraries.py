"""Code for the libraries around JAX, and code that its own file never calls. It is not run."""
# ruff: noqa

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pennylane as qml
import pytest
from flax import nnx
from jax import *
from jax.experimental import pallas as pl


@jit
def calls_a_later_helper(x):
    return later(x)


def later(x):
    return np.tanh(x)  # JAX103


@jit
def clipped(grads):
    return grads if optax.global_norm(grads) < 1 else None  # JAX101


def nobody_traces_this(x):
    return np.tanh(x) if jnp.any(x > 0) else float(x)


class Block(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x, train):
        if train and self.width > 1:
            x = nn.Dense(self.width)(x)
        if jnp.isnan(x).any():  # JAX101
            raise ValueError
        return x


class Counter(nnx.Module):
    @nnx.jit
    def __call__(self, x):
        self.total += x
        return x


@eqx.filter_jit
def filtered(model, x: jax.Array, steps: int):
    for _ in range(steps):
        x = x * 2 if x[0] > 0 else x  # JAX101
    return x


@qml.qjit(autograph=True)
def converted(x):
    return x if x > 0 else -x


@qml.qjit
def not_converted(x):
    return x if x > 0 else -x  # JAX101


def kernel(x_ref, o_ref):
    def body(i, _):
        o_ref[i] = x_ref[i]

    jax.lax.fori_loop(0, 4, body, None)


pl.pallas_call(kernel, out_shape=None)


def test_that_reuses_a_key_and_expects_an_error():
    key = jax.random.key(0)
    assert jax.random.normal(key) == jax.random.normal(key)
    with pytest.raises(TypeError):
        jax.jit(lambda x: bool(x))(1)
