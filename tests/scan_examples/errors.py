"""Each function raises under the real JAX, on the line that names a rule."""
# ruff: noqa

import functools
import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as onp
from jax import jit as compile_, lax, vmap

X = jnp.arange(3.0)


def decorator():
    @jax.jit
    def relu(x):
        return x if x.sum() > 0 else 0  # JAX101

    relu(X)


def flag_that_is_not_static():
    @partial(compile_, static_argnames=("rate",))
    def layer(x, rate, training):
        if rate > 0 and training:  # JAX101
            return x * rate
        return x

    layer(X, 0.5, True)


def default_that_is_overridden():
    @functools.partial(jax.jit, static_argnums=1)
    def layer(x, size, training=False):
        return x[:size] if not training else x  # JAX101

    layer(X, 2, training=True)


def second_round_of_a_while():
    def halve(x):
        error = 1.0
        while error > 0.1:  # JAX101
            x = x / 2
            error = jnp.abs(x).max()
        return x

    jax.jit(halve)(X)


def helper_of_a_helper():
    def check(value):
        assert jnp.isfinite(value).all()  # JAX101

    def norm(x):
        check(x)
        return x @ x

    jax.jit(jax.grad(lambda x: norm(x * 2)))(X)


def method():
    class Model:
        def __init__(self):
            self.scale = 2.0
            self.step = jax.jit(self._step)

        def _step(self, x):
            return self.clip(x) if self.scale > 1 else x

        def clip(self, x):
            return max(x[0], 1.0)  # JAX101

    Model().step(X)


def method_with_a_static_self():
    class Model:
        @partial(jax.jit, static_argnums=0)
        def total(self, x, count):
            return sum(x * each for each in range(count))  # JAX101

    Model().total(X, 2)


def body_of_a_scan():
    def step(carry, x):
        total, count = carry
        if x > 0:  # JAX101
            total += x
        return (total, count + 1), None

    lax.scan(step, (0.0, 0), X)


def condition_of_a_while_loop():
    lax.while_loop(lambda s: s[0] < 5 and s[1] > 0, lambda s: (s[0] + 1, s[1]), (0, 1))  # JAX101


def mapped_argument():
    def sign(x, flip):
        if flip:
            x = -x
        return 1 if 0 < x < 2 else 0  # JAX101

    vmap(sign, in_axes=(0, None))(X, True)


def field_of_a_named_tuple():
    class State(NamedTuple):
        step: int

    @jax.jit
    def rate(state: State):
        return 0.1 if state.step < 100 else 0.01  # JAX101

    rate(State(3))


def leaves_of_a_tree():
    @jax.jit
    def clip(grads):
        return jax.tree.map(lambda g: g / 2 if g.max() > 1 else g, grads)  # JAX101

    clip({"w": X})


def decorator_of_the_users_own():
    def fast(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return jax.jit(wrapper)

    @fast
    def any_negative(x):
        return any(each < 0 for each in x)  # JAX101

    any_negative(X)


def factory():
    def make_step(loss):
        @jax.jit
        def step(x):
            return x - jax.grad(loss)(x)

        return step

    def loss(x):
        return float(x.sum())  # JAX102

    make_step(loss)(X)


def item():
    jax.jit(lambda params: params["w"].mean().item())({"w": X})  # JAX102


def math_under_grad():
    jax.grad(lambda x: math.exp(x))(1.0)  # JAX102


def list_indexed_by_the_counter():
    rates = [0.1, 0.2, 0.3]
    lax.fori_loop(0, 3, lambda i, x: x * rates[i], X)  # JAX102


def numpy_under_grad():
    def loss(x, y):
        return (onp.log(y) * onp.tanh(x)).sum()  # JAX103

    jax.value_and_grad(loss)(X, X + 1)


def numpy_in_a_branch():
    lax.switch(0, [lambda x: x, lambda x: onp.stack([x, x])[0]], X)  # JAX103


def mask_in_a_variable():
    @jax.jit
    def valid(x):
        keep = ~jnp.isnan(x) & (x > 0)
        return x[keep]  # JAX104

    valid(X)


def traced_slice():
    jax.jit(lambda x, n: x[: n + 1])(X, 1)  # JAX104


def traced_size():
    jax.jit(lambda n: jnp.zeros((n, 2)))(1)  # JAX104


def size_computed_by_jax():
    jax.jit(lambda x: x.reshape(jnp.prod(jnp.array(x.shape))))(X)  # JAX104


def unique_without_a_size():
    jax.checkpoint(lambda x: jnp.unique(x))(X)  # JAX104


def mask_in_an_update():
    jax.jit(lambda x: x.at[x < 0].add(x))(X)  # JAX104
