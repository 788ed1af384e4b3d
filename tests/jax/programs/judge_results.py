"""Gives the witness right and wrong results of a few computations, and prints its verdicts as JSON."""

import json
import sys
from importlib.util import module_from_spec, spec_from_file_location

import jax.numpy as jnp
import numpy as np

import jax


def load(name, path):
    spec = spec_from_file_location(name, path)
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


load("crashkit_probe_witness", f"{sys.argv[1]}/crashkit/probe/witness/__init__.py")
unjitted = load("unjitted", f"{sys.argv[1]}/plugins/crashkit_jax/probe/witness/unjitted.py")


def loops(x):
    total, rows = jax.lax.scan(lambda carry, item: (carry / 2 + item * x[0], carry), x[1], x, reverse=True)
    return jax.lax.while_loop(lambda each: each < 9, lambda each: each + 2, total) + jax.nn.relu(rows)


def chaos(x):
    return jax.lax.fori_loop(0, 80, lambda _, each: 3.9 * each * (1 - each), x)


def verdict(function, spoil=lambda result: result):
    x = np.linspace(0.1, 0.8, 4, dtype=np.float32)
    return unjitted.judge(jax.make_jaxpr(function)(x), [x], [spoil(np.array(jax.jit(function)(x)))]).agrees


verdicts = {
    "right": verdict(loops),
    "rounded": verdict(loops, lambda result: result * np.float32(1 + 1e-6)),
    "one per cent off": verdict(loops, lambda result: result * np.float32([1, 1, 1.01, 1])),
    "not a number": verdict(loops, lambda result: result * np.float32([1, np.nan, 1, 1])),
    "integer off by one": verdict(jnp.argsort, lambda result: result + np.int32([0, 0, 0, 1])),
    "chaotic": verdict(chaos, lambda result: result[::-1]),
}
print(json.dumps(verdicts))
