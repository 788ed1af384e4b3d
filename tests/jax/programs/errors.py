"""Writes the traceback of each mistake to a log of its own. A comment names the finding that each line must get."""

import math
import os
import traceback
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"

import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jax
from jax import lax

X = jnp.arange(4.0)
MESH = Mesh(np.array(jax.devices()), ("data",))
KEPT = []


def mistake(function):
    try:
        function()
    except Exception:  # noqa: BLE001
        Path(f"{function.__name__}.log").write_text(traceback.format_exc())
    else:
        raise AssertionError(f"{function.__name__} passes")


def traced(function):
    def run():
        jax.jit(function)(X, 2)

    run.__name__ = function.__name__
    mistake(run)


@traced
def loop(x, n):
    while x.sum() > 1:  # finds: branch
        x = x / 2


@traced
def builtin_max(x, n):
    return max(x[0], x[1])  # finds: branch


@traced
def mask(x, n):
    return x[x > 0]  # finds: mask


@traced
def unique(x, n):
    return jnp.unique(x)  # finds: mask


@traced
def where_alone(x, n):
    return jnp.where(x > 0)  # finds: mask


@traced
def numpy_function(x, n):
    return np.sin(x)  # finds: numpy


@traced
def numpy_table(x, n):
    return np.arange(5)[n]  # finds: numpy


@traced
def math_module(x, n):
    return math.sqrt(x[0])  # finds: scalar


@traced
def item(x, n):
    return x.sum().item()  # finds: scalar


@traced
def python_range(x, n):
    return [x for _ in range(n)]  # finds: size


@traced
def shape(x, n):
    return jnp.zeros(n)  # finds: size


@traced
def reshape(x, n):
    return x.reshape(n, -1)  # finds: size


@traced
def arange(x, n):
    return jnp.arange(n)  # finds: size


@traced
def slicing(x, n):
    return x[:n]  # finds: size


@traced
def axis(x, n):
    return x.sum(axis=n)  # finds: size


@mistake
def unhashable():
    jax.jit(lambda x, sizes: x, static_argnums=1)(X, [1, 2])  # finds: static


@mistake
def leak():
    def layer(x):
        hidden = x + 1
        KEPT.append(hidden)  # finds: leak
        return hidden

    jax.jit(layer)(X)
    KEPT.pop() * 2


@mistake
def no_gpu():
    jax.devices("gpu")  # finds: missing-backend


@mistake
def too_many_replicas():
    jax.pmap(jnp.sin)(np.ones(8))  # finds: device-count


@mistake
def mesh_too_large():
    Mesh(np.array(jax.devices()).reshape(4, 2), ("x", "y"))  # finds: device-count


@mistake
def uneven():
    jax.device_put(np.ones(6), NamedSharding(MESH, PartitionSpec("data")))  # finds: sharding


@mistake
def unknown_mesh_axis():
    jax.device_put(X, NamedSharding(MESH, PartitionSpec("model")))  # finds: sharding


@mistake
def on_two_devices():
    first, second = (jax.device_put(X, each) for each in jax.devices()[:2])
    jax.jit(jnp.add)(first, second)  # finds: sharding


@mistake
def wrong_axis_name():
    def total(x):
        return lax.psum(x, "devices")  # finds: collective

    jax.pmap(total, axis_name="batch")(X)


@mistake
def no_axis():
    jax.jit(lambda x: lax.pmean(x, "batch"))(X)  # finds: collective


@mistake
def huge():
    jnp.ones((1 << 22, 1 << 22)).block_until_ready()  # finds: memory


@mistake
def donated():
    state = jnp.ones(3)
    jax.jit(jnp.sin, donate_argnums=0)(state)
    print(state)  # finds: donated


@mistake
def debug_nans():
    with jax.debug_nans(True):
        jnp.log(-X - 1)  # finds: nan


@mistake
def shapes_do_not_match():
    X @ jnp.ones(3)


@mistake
def own_error():
    raise ValueError("the mesh has no vertices")
