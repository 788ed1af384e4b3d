"""Numerical programs that XLA compiles correctly, and whose results still depend on how it rounds.

Usage: python healthy.py NAME..., or no name for all.
"""

import sys

import jax.numpy as jnp
import numpy as np

import jax
from jax import lax

random = np.random.default_rng(7)
PROGRAMS = {}


def normal(*shape, dtype=np.float32):
    return random.normal(size=shape).astype(dtype)


def program(*inputs):
    def register(function):
        PROGRAMS[function.__name__] = lambda: jax.jit(function)(*inputs)

    return register


@program(normal(100_000), np.full(200_000, 0.1, np.float32))
def long_sums(mixed, tenths):
    return mixed.sum(), tenths.sum(), (mixed + 1000).var()


@program(normal(64, 200) * 30)
def softmax(x):
    return jax.nn.softmax(x * 0.37), jax.nn.log_softmax(x / 3)


@program(normal(48, 96, dtype=jnp.bfloat16), normal(96, 32, dtype=jnp.bfloat16))
def bfloat16_layer(x, w):
    hidden = jax.nn.gelu(x @ w)
    return (hidden - hidden.mean(-1, keepdims=True)).astype(jnp.float32) * 3, lax.reduce(
        x, x.dtype.type(0), lax.add, [1]
    )


@program(np.uint32(3))
def random_numbers(seed):
    first, second = jax.random.split(jax.random.key(seed))
    return jax.random.normal(first, (2000,)), jax.random.bernoulli(second, 0.3, (2000,))


@program(normal(16, 16) / 3, normal(120, 16))
def recurrent_scan(w, xs):
    return lax.scan(lambda state, x: (jnp.tanh(state @ w + x), state.sum()), xs[0], xs)


@program(random.uniform(0.1, 0.9, 500).astype(np.float32))
def chaotic_map(x):
    return lax.fori_loop(0, 150, lambda _, v: 3.9 * v - 3.9 * v * v, x)


@program(np.arange(20_000, dtype=np.float32), normal(20_000))
def edges(steps, x):
    scaled = steps / 49
    return (
        jnp.floor(scaled),
        scaled.astype(jnp.int32),
        scaled * 49 == steps,
        x * x - x * 0.3 * x > 0.7 * x * x,
    )


@program(1 + normal(300, 40) * 1e-6, normal(300, 40) * 1e-7)
def near_ties(x, y):
    score = x * x / 3 + y
    return score.argmax(-1), jnp.argsort(score), lax.top_k(score, 3)


@program(normal(5000), normal(5000))
def cancellation(x, y):
    return (
        (x + 1e4) - 1e4,
        x * y - y * x * 1.0000001,
        (1 - jnp.cos(x * 1e-3)) / (x * x),
        jnp.log(jnp.exp(x * 1e-4)),
    )


@program(np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-42, 3e38], np.float32))
def special_values(x):
    return jnp.log(x), x - x, 1 / x, x > 0, jnp.maximum(x, 0), x.astype(jnp.int32), jnp.sqrt(x) * 2, x.max()


@program(normal(12, 12), normal(12, 3))
def linear_algebra(a, b):
    gram = a @ a.T / 3 + jnp.eye(12) * 1e-2
    return (
        jnp.linalg.solve(a, b),
        jnp.linalg.cholesky(gram),
        jnp.linalg.eigh(gram),
        jnp.linalg.qr(a),
        jnp.linalg.svd(a),
    )


@program(normal(4, 256))
def fourier(x):
    spectrum = jnp.fft.rfft(x * 0.3 + 1)
    return jnp.fft.irfft(spectrum * spectrum.conj() / (1 + jnp.abs(spectrum))), jnp.angle(spectrum * (2 - 1j))


@program(normal(2, 10, 10, 3), normal(3, 3, 3, 4))
def convolution_gradient(x, w):
    def loss(w):
        y = lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        return (
            lax.reduce_window(jax.nn.relu(y), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID") ** 2
        ).mean()

    return jax.value_and_grad(loss)(w)


@program(np.abs(normal(200)) + 0.1)
def newton(a):
    def step(state):
        return (state[0] + a / state[0]) / 2, state[0], state[2] + 1

    return lax.while_loop(lambda s: (jnp.abs(s[0] - s[1]).max() > 3e-7) & (s[2] < 40), step, (a, a + 1, 0))


@program(normal(20_000), random.integers(-5, 60, 20_000).astype(np.int32))
def scatter_and_cumsum(x, at):
    return jnp.zeros(50).at[at].add(x / 7), jnp.cumsum(x[:3000] * 0.1), x[at], at // (at % 3), at << 30


@program(np.abs(normal(3000)) * 3 + 0.01)
def special_functions(x):
    special = jax.scipy.special
    return (
        special.gammaln(x),
        special.digamma(x),
        special.erf(x),
        x**2.5 / x**-3,
        jnp.sin(x * 1e3 + 1),
        jnp.arctanh(x / 20),
    )


@program(normal(40, 64, dtype=np.float16), normal(64, 8).astype(jnp.float8_e4m3fn), np.int8(3))
def narrow_types(x, w, shift):
    y = x @ w.astype(jnp.float16)
    return (
        (y / 3).astype(jnp.float8_e5m2).astype(jnp.float32) * 2,
        jnp.round(y * 4).astype(jnp.int8) >> shift,
        y.sum(0),
    )


@program(normal(2, 24, 16, dtype=jnp.bfloat16), normal(3, 16, 16, dtype=jnp.bfloat16))
def attention_gradient(x, weights):
    def loss(weights):
        query, key, value = (x @ each / 4 for each in weights)
        scores = jnp.where(jnp.tril(jnp.ones((24, 24), bool)), query @ key.swapaxes(1, 2) / 4, -jnp.inf)
        return (jax.nn.standardize(jax.nn.softmax(scores) @ value + x) ** 3).astype(jnp.float32).mean()

    return jax.grad(loss)(weights)


@program(normal(3), np.int32(1))
def long_loop_and_branches(start, which):
    def lorenz(_, v):
        return v + 0.01 * jnp.stack(
            [10 * (v[1] - v[0]), v[0] * (28 - v[2]) - v[1], v[0] * v[1] - 8 / 3 * v[2]]
        )

    end = lax.fori_loop(0, 50_000, lorenz, start)
    return lax.switch(which, [jnp.sin, jnp.exp, jnp.abs], end / 50), lax.cond(
        end[0] > 0, jnp.cos, jnp.tanh, end
    )


@program(normal(8))
def callbacks(x):
    jax.debug.print("{}", x[0], ordered=True)
    return jnp.exp(jax.pure_callback(np.sin, jax.ShapeDtypeStruct(x.shape, x.dtype), x * 2)) + x


@program(np.ones(1 << 22, np.float32))
def large_input(x):
    return x[:2]


def training():
    def step(state, key, x, y):
        def loss(w):
            hidden = jax.nn.relu(x @ w[0]) * jax.random.bernoulli(key, 0.9, (32, 16))
            return -jnp.take_along_axis(jax.nn.log_softmax(hidden @ w[1]), y[:, None], 1).mean()

        weights, squares = state
        gradient = jax.grad(loss)(weights)
        squares = [0.9 * s + 0.1 * g * g for s, g in zip(squares, gradient, strict=True)]
        moves = [g / (jnp.sqrt(s) + 1e-8) for s, g in zip(squares, gradient, strict=True)]
        return [w - 0.01 * m for w, m in zip(weights, moves, strict=True)], squares

    weights = [normal(8, 16), normal(16, 4)]
    state, key = jax.device_put((weights, [each * 0 for each in weights])), jax.random.key(0)
    train = jax.jit(step, donate_argnums=0)
    for _ in range(100):
        state = train(state, key, normal(32, 8), random.integers(0, 4, 32).astype(np.int32))
    return state


PROGRAMS["training"] = training

for name in sys.argv[1:] or PROGRAMS:
    jax.block_until_ready(PROGRAMS[name]())
