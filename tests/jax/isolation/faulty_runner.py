"""Gives the search a compiler with a planted fault or its own, and prints what it finds. It runs under the probe."""

import json
import sys

import jax.numpy as jnp
import numpy as np

import jax
from jax import lax

# isort: split
from crashkit_probe_jax.isolation import recording, runners

X = np.random.default_rng(0).normal(size=(8, 16)).astype(np.float32)
HELPERS = []


def search(function, x, fault=lambda text: text):
    """`fault` changes the text of each module that the tested runner is given."""
    text = jax.jit(function).lower(x).as_text()
    with recording.comparing():
        module = recording.Recording(
            text, {"platform": "cpu", "devices": [0]}, ["cpu:default", "stepwise"], HELPERS
        )
        tested = module.judge.runners.tested = runners.Runner("default", None)
        honest = tested.run
        tested.run = lambda text, *args, **kwargs: honest(fault(text), *args, **kwargs)
        return [[node.kind for node in each.piece.nodes] for each in module.search.run([x], thorough=True)]


def layer(x):
    return jax.nn.softmax(jnp.exp(x / 4) * 1.5 @ x.T).sum(0)


def loop(x):
    return jnp.sin(lax.fori_loop(0, 5, lambda _, v: v * 1.5, jnp.cos(x)))


def slices(x, first, second):
    return lax.dynamic_slice(lax.dynamic_slice(x.ravel(), (first,), (16,)), (second,), (4,))


def branch_in_a_loop(x):
    def step(total, at):
        return total * 0.9, lax.cond(at > 2, lambda: slices(total, at % 2, at), lambda: total[0, :4])

    return lax.scan(step, x, jnp.arange(16))[1]


def hidden(x):
    return jnp.minimum(slices(x, x.argmin() % 8, x.argmax() + 20), -9).sum()


def cropped(x):
    padded = lax.pad(x[:1].astype(jnp.int32), 0, [(0, 0, 1), (-2, 0, 0)])
    return lax.reduce_window(padded, 0, lax.add, (1, 3), (1, 1), [(0, 0), (2, 0)])


def scaled(factor, needs):
    return lambda text: text.replace("1.500000e+00", repr(1.5 * factor)) if needs in text else text


found = {
    **{each.__name__: search(each, X * 9) for each in (branch_in_a_loop, hidden, cropped)},
    "slightly": search(layer, X, scaled(1.0001, "exponential")),
    "by rounding": search(layer, X, scaled(1.0000001, "exponential")),
    "bfloat16": search(layer, X.astype(jnp.bfloat16), scaled(1.2, "exponential")),
    "loop": search(loop, X, scaled(1.01, "while")),
    "nan": search(lambda x: jnp.log(x) + 1, X, lambda text: text.replace("stablehlo.log", "stablehlo.abs")),
}
json.dump(found, sys.stdout)
