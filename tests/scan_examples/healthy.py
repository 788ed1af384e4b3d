"""Each function runs under the real JAX, and looks more or less like a mistake."""
# ruff: noqa

import dataclasses
import functools
import math
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random

X = jnp.arange(3.0)
STATIC = (1, 2)
double = jax.jit(lambda x: x * 2)


def shapes_are_concrete():
    @jax.jit
    def f(x, mask=None, scale=1.0):
        (size,) = x.shape
        if x.ndim == 1 and len(x) > 2 and x.dtype == jnp.float32 and jnp.issubdtype(x.dtype, jnp.floating):
            x = x / np.sqrt(size) / math.sqrt(x.shape[-1]) * float(jnp.finfo(x.dtype).eps)
        if mask is not None or isinstance(x, tuple) or scale > 2:
            x = x * mask
        assert jnp.shape(x) == np.shape(x)
        return jnp.zeros(size)[: size - 1], [x[i] for i in range(int(np.prod(x.shape)))]

    f(X)


def static_arguments():
    def f(x, size, mode, *, deep):
        return jnp.zeros(size) if mode == "zeros" and deep and size > 0 else x

    jax.jit(f, static_argnums=STATIC, static_argnames=["deep"])(X, 2, "zeros", deep=True)
    jax.jit(partial(f, size=2, mode="zeros", deep=True))(X)
    jax.jit(lambda x, n: x[:n], static_argnums=-1)(X, 2)
    options = {"static_argnums": 1}
    jax.jit(lambda x, n: x[:n], **options)(X, 2)


def grad_alone_allows_branches():
    def loss(x, y):
        if x.sum() > 0:
            return x[x > 0].sum() * np.log(y).sum() * float(y[0])
        return 0.0

    jax.grad(loss)(X, X + 1)


def containers_have_a_length():
    @jax.jit
    def f(params, state, *rest):
        if state:
            params = {name: each + state["shift"] for name, each in params.items() if name != "bias"}
        for name in params:
            if name.startswith("w") and "bias" not in params and not rest:
                pass
        leaves = jax.tree.leaves(params)
        return sum(leaves) if leaves else 0

    f({"w": X}, {})


def static_fields():
    @partial(jax.tree_util.register_dataclass, data_fields=["w"], meta_fields=["depth"])
    @dataclasses.dataclass
    class Model:
        w: jax.Array
        depth: int

    jax.jit(lambda model: [model.w for _ in range(model.depth) if model.depth > 1])(Model(X, 2))


def helper_that_is_told_or_asks():
    def norm(x, check=False):
        if check and x.min() < 0:
            raise ValueError
        if not isinstance(x, jax.core.Tracer):
            print(float(x[0]))
        return x

    def attempt(x):
        try:
            return int(x[0])
        except jax.errors.ConcretizationTypeError:
            return x

    jax.jit(lambda x: attempt(norm(x)))(X)


def evaluated_while_tracing():
    @jax.jit
    def f(x):
        with jax.ensure_compile_time_eval():
            size = int(jnp.sqrt(4.0))
        table = np.random.default_rng(0).normal(size=size)
        return x[:size] * table

    f(X)


def callbacks_run_on_the_host():
    def on_host(x):
        print(x, time.time())
        return np.sin(x) if x.sum() > 0 else x

    jax.jit(lambda x: jax.pure_callback(on_host, x, x))(X)


def fixed_shapes():
    jax.jit(lambda x: (jnp.where(x > 0, x, 0), jnp.nonzero(x, size=2), x[jnp.argmax(x)]))(X)


def local_state():
    cache, traces = {}, []

    class Tape:
        def record(self, x):
            self.last = x

    @jax.jit
    def f(x):
        print("tracing for", x.shape)
        traces.append(1)
        cache[x.shape] = np.ones(x.shape)
        outputs, tape, total = [], Tape(), 0

        def add(value):
            nonlocal total
            total += value
            outputs.append(value)

        add(x)
        tape.record(x)
        return outputs, total

    f(X)


def keys_are_split(flag=True):
    key = random.key(0)
    for step in range(5):
        key, own = random.split(key)
        random.normal(own)
    keys = random.split(key, 5)
    for index in range(5):
        random.normal(keys[index])
        random.normal(random.fold_in(keys[0], index))
    key = random.key(1)
    if flag:
        random.normal(key)
    if not flag:
        random.uniform(key)
    key = random.key(2)
    if not flag:
        return random.normal(key)
    return random.normal(key) if flag else random.uniform(key)


def keys_that_advance():
    class Stream:
        def __init__(self):
            self.key = random.key(0)

        def advance(self):
            self.key, _ = random.split(self.key)

        def pair(self):
            first = random.normal(self.key)
            self.advance()
            return first, random.normal(self.key)

    def step(key, _):
        key, own = random.split(key)
        return key, random.normal(own)

    Stream().pair()
    keys = random.split(random.key(0), 2)
    lax.scan(step, random.key(1), None, length=2)
    lax.fori_loop(0, 2, lambda i, x: x + random.normal(keys[i]), 0.0)


def same_key_for_a_comparison():
    def sample(key):
        return random.normal(key)

    key = random.key(0)
    assert jnp.allclose(sample(key), jax.jit(sample)(key))


def safe_where():
    def entropy(p):
        return jnp.where(p > 0, p * jnp.log(jnp.where(p > 0, p, 1)), 0).sum()

    assert jnp.isfinite(jax.grad(entropy)(X)).all()
    jax.jit(lambda p: jnp.where(p > 0, jnp.log(p), 0))(X)


def fetching_now_and_then():
    x = X
    for epoch in range(5):
        for step in range(20):
            x = double(x)
            if step % 10 == 0:
                print(float(x[0]))
            if float(x[0]) > 1:
                break
        print(float(double(x)[0]))
    return [float(each) for each in x]


def jitted_once_each():
    @functools.cache
    def scaled(scale):
        return jax.jit(lambda x: x * scale)

    table = {scale: jax.jit(partial(jnp.multiply, scale)) for scale in range(5)}
    for function in [jnp.sin, jnp.cos]:
        jax.jit(function)(X)
    data = np.ones(12)
    for start in range(0, 12, 2):
        scaled(2)(double(data[start : start + 2]))
        table[0](start)


def gradient_that_is_stopped():
    jax.grad(lambda x: x * float(lax.stop_gradient(x)))(1.0)


def timing_and_evaluating():
    def sample(key, noisy):
        return random.normal(key) if noisy else 0.0

    key = random.key(0)
    for step in range(10):
        started = time.perf_counter()
        double(X).block_until_ready()
        sample(key, False)
        if step == 5:
            for batch in {"train": X}.values():
                print(float(double(batch)[0]), time.perf_counter() - started)
