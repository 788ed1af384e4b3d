"""Programs that come close to a fault and have none. Each has seeds of its own."""

import functools

import jax.numpy as jnp
import numpy as np

import jax
from jax import lax, random

X = jnp.array([0.5, 0.0, 2.0])


def masks_nan_eagerly():
    roots = jnp.sqrt(X - 1)
    return jnp.where(jnp.isnan(roots), 0.0, roots), jnp.nan_to_num(X / X)


@jax.jit
def masks_nan_under_jit():
    return jnp.where(X > 0, X * jnp.log(X), 0.0).sum()


def missing_data():
    readings = jnp.array([1.0, np.nan, 3.0])
    return readings * 2, jnp.nanmean(readings), jax.jit(lambda x: jnp.where(x > 0, jnp.log(x), jnp.nan))(X)


def safe_gradient():
    def loss(p):
        return jnp.where(p > 0, jnp.sqrt(jnp.where(p > 0, p, 1.0)), 0.0).sum()

    return jax.jit(jax.grad(loss))(X), jax.grad(lambda x: (x - 1) ** 2)(1.0)


def attention_mask():
    def attend(bias):
        scores = jnp.outer(X, X) + bias
        masked = jnp.where(jnp.tri(3, dtype=bool), scores, -jnp.inf)
        return (jax.nn.softmax(masked) @ X).sum(), masked

    return jax.jit(jax.grad(attend, has_aux=True))(0.3)


def impossible_outcomes():
    logits = jnp.log(X)
    return logits, random.categorical(random.key(1), logits), jnp.minimum(jnp.full(3, jnp.inf), X)


def splits_keys():
    key, draws = random.PRNGKey(2), []
    for _ in range(4):
        key, sub = random.split(key)
        draws.append(random.normal(sub, (3,)))
    return draws, jax.vmap(random.normal)(random.split(key))


def folds_in_steps():
    key = random.key(3)
    step = jax.jit(lambda index: random.normal(random.fold_in(key, index), (3,)))
    return [step(index) for index in range(4)], [random.normal(each, (3,)) for each in random.split(key)]


def carries_key_through_scan():
    def body(key, _):
        key, sub = random.split(key)
        return key, random.normal(sub)

    return lax.scan(body, random.key(4), None, length=5)[1]


def repeats_a_run():
    def run():
        return random.normal(random.split(random.PRNGKey(5))[1], (3,))

    key = random.key(6)
    return run() == run(), random.normal(key, (3,)), random.normal(random.clone(key), (3,))


def recomputes_dropout():
    @jax.checkpoint
    def layer(x, key):
        return jnp.sin(x * random.normal(key, (3,))).sum()

    return jax.jit(jax.value_and_grad(layer))(X, random.key(7))


def samples_by_rejection():
    return random.poisson(random.key(8), 3.0)


def compiles_a_few_shapes():
    double = jax.jit(lambda x, power: x**power, static_argnums=1)
    return [double(np.ones(2**size), size % 2).shape for size in (1, 2, 3, 4) * 3]


def trains():
    @functools.partial(jax.jit, donate_argnums=0)
    def step(weight):
        loss, slope = jax.value_and_grad(lambda w: jnp.mean((w * X - 3 * X) ** 2))(weight)
        return weight - 0.3 * slope, loss

    weight, history = jnp.array(0.0), []
    for _ in range(70):
        weight, loss = step(weight)
        history.append(loss)
    return weight


def indexes_with_care():
    @jax.jit
    def shifted(x, index):
        following = x[index + 1]
        return jnp.where(index < 2, following, 0.0), x.at[index + 1].get(mode="fill", fill_value=0), x[-index]

    return shifted(X, jnp.arange(3)), jnp.bincount(jnp.array([0, 7]), length=2)


def collects_inside_a_trace():
    def layers(x):
        outputs = []
        for _ in range(3):
            x = jnp.tanh(x)
            outputs.append(x)
        return outputs

    value, pull_back = jax.vjp(layers, X)
    return pull_back(value)


for program in (
    *(
        masks_nan_eagerly,
        masks_nan_under_jit,
        missing_data,
        safe_gradient,
        attention_mask,
        impossible_outcomes,
    ),
    *(splits_keys, folds_in_steps, carries_key_through_scan, repeats_a_run, recomputes_dropout),
    *(samples_by_rejection, compiles_a_few_shapes, trains, indexes_with_care, collects_inside_a_trace),
):
    print(program())
