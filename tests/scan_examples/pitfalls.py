"""Each function runs without an error, and is wrong or slow on the line that names a rule."""
# ruff: noqa

import random
import time
from functools import partial

import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np

X = jnp.arange(3.0)
KEY = jr.PRNGKey(0)
history = []
calls = 0
last = None
double = jax.jit(lambda x: x * 2)


def leaks():
    @jax.jit
    def forward(x):
        global last
        last = x + 1  # JAX201
        history.append({"x": x})  # JAX201
        return x

    forward(X)


def leak_from_a_loop_body():
    seen = {}

    def remember(store, x):
        store["x"] = x  # JAX201

    jax.lax.scan(lambda carry, x: (carry, remember(seen, x)), 0, X)


def effects():
    @jax.jit
    def step(x):
        global calls
        calls += 1  # JAX202
        print(f"x is {x}")  # JAX202
        started = time.time()  # JAX202
        noise = np.random.normal(size=3)  # JAX202
        return x + noise * random.random() + started  # JAX202

    step(X)


def counter_in_an_object():
    class Counter:
        def __init__(self):
            self.count = 0

        @partial(jax.jit, static_argnums=0)
        def bump(self, x):
            self.count += 1  # JAX202
            return x

    Counter().bump(X)


def rate_that_decays():
    rate = 0.1

    @jax.jit
    def step(x):
        return x - rate * x  # JAX203

    x = X
    for _ in range(5):
        x = step(x)
        rate = rate * 0.9


def parent_used_after_a_split():
    key = jr.key(1)
    first, _ = jr.split(key)
    return jr.normal(first), jr.normal(key=key)  # JAX301


def alias_and_condition(dropout=True):
    rng = jr.key(1)
    other = rng
    if dropout:
        jr.bernoulli(rng)
    jr.normal(other)  # JAX301


def same_entry():
    keys = jr.split(jr.key(1), 2)
    return jr.normal(keys[0]), jr.normal(keys[1]), jr.normal(keys[0])  # JAX301


def same_key_in_a_loop():
    key = jr.key(1)
    return [jr.normal(key) for _ in range(3)]  # JAX301


def same_key_at_every_step():
    @jax.jit
    def step(x, key):
        key, own = jr.split(key)
        return x + jr.normal(own, x.shape)

    x, key = X, jr.key(1)
    for _ in range(5):
        x = step(x, key)  # JAX301


def same_key_for_two_layers():
    def dense(key, size):
        return jr.normal(key, (size,))

    key = jr.key(1)
    return dense(key, 1), dense(key, 3)  # JAX301


def key_closed_over():
    jax.lax.fori_loop(0, 3, lambda i, x: x + jr.normal(KEY), 0.0)  # JAX301


def key_carried_on():
    def step(carry, _):
        key, x = carry
        x += jr.normal(key)  # JAX301
        return (key, x), x

    jax.lax.scan(step, (jr.key(1), 0.0), None, length=2)


def division_behind_a_where():
    def sinc(x):
        ratio = jnp.sin(x) / x
        return jnp.where(x == 0, 1.0, ratio)  # JAX302

    assert jnp.isnan(jax.grad(sinc)(0.0))


def fetch_at_every_step():
    x, losses = X, []
    for _ in range(100):
        x = double(x)
        losses.append(x.sum().item())  # JAX401


def fetch_in_a_helper():
    def step(x):
        return np.asarray(double(x))  # JAX401

    x = X
    while x[1] < 8:
        x = step(x)


def new_function_at_every_step():
    for scale in range(5):
        jax.jit(lambda x: x * scale)(X)  # JAX402


def jit_in_a_helper():
    def step(x):
        @jax.jit  # JAX402
        def inner(x):
            return x + 1

        return inner(x)

    for _ in range(5):
        step(X)


def same_function_wrapped_again():
    for _ in range(5):
        fast = jax.jit(jnp.sin)  # JAX402
        fast(X)


def growing_prefix():
    for length in range(5):
        double(np.ones(5)[: length + 1])  # JAX403


def static_counter():
    shift = jax.jit(lambda x, step: x + step, static_argnames="step")
    for step in range(5):
        shift(X, step)  # JAX403


def numpy_that_happens_to_work():
    jax.jit(lambda x: np.mean(x))(X)  # JAX103


def global_key_in_a_helper():
    def noise():
        return jr.normal(KEY)

    for _ in range(5):
        noise()  # JAX301


def seeded_at_every_step():
    for _ in range(5):
        key = jr.PRNGKey(0)
        jr.normal(key)  # JAX301


def fetch_without_jit():
    total = 0.0
    for step in range(5):
        total += float(jnp.sum(X))  # JAX401


def argument_wrapped_again(function=jnp.sin):
    for scale in (1.0, 2.0):
        jax.jit(function)(X * scale)  # JAX402


def fetch_while_tracing():
    jax.jit(lambda x: jax.device_get(x) + 1)(X)  # JAX401
