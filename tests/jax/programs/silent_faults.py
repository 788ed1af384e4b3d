"""Faults that leave the exit status at 0. A comment names the finding that each line must get."""

import functools

import jax.numpy as jnp
import numpy as np

import jax
from jax import lax, random

X = jnp.array([0.5, 0.0, 2.0])
SEEN, LAST = [], None


def legacy_key_twice():
    key = random.PRNGKey(1)
    weights = random.normal(key, (3,))
    return weights + random.uniform(key, (3,))  # finds: reused-key


@jax.jit
def typed_key_twice_under_jit(key):
    first = random.normal(key, (3,))
    second = random.normal(key, (3,))  # finds: reused-key
    return first - second


def noise(key):
    return random.normal(key, (3,))


def helper_twice():
    key = random.PRNGKey(3)
    first = noise(key)
    return first, noise(key)  # finds: reused-key


def split_after_draw():
    key = random.PRNGKey(4)
    first = noise(key)
    key, sub = random.split(key)  # finds: reused-key
    return first, noise(sub)


@jax.jit
def step_without_fold_in(x, key):
    return x + random.normal(key, (3,))  # finds: same-key-every-step


def key_not_carried():
    key = random.PRNGKey(6)
    for _ in range(3):
        _, sub = random.split(key)  # finds: same-key-every-step
        print(noise(sub))


def same_key_in_scan(key):
    def body(x, _):
        return x + random.normal(key, (3,)), None  # finds: same-key-every-step

    return lax.scan(body, X, None, length=4)[0]


def seeded_at_every_step():
    for _ in range(4):
        print(random.normal(random.PRNGKey(8), (3,)))  # finds: same-key-every-step


def root_of_negative(x):
    shifted = x - 1
    root = jnp.sqrt(shifted)  # finds: nan
    return root.sum()


@jax.jit
def naive_softmax(x):
    powers = jnp.exp(x * 100)  # finds: infinity
    return powers / powers.sum()


def nan_late_in_scan():
    def body(left, _):
        left = left - 1
        return left, jnp.log(left + 0.5)  # finds: nan

    return lax.scan(body, 4000.0, None, length=5000)[1].sum()


def normalise(row):
    total = row.sum()
    return row / total  # finds: nan


def masked_root(x):
    root = jnp.sqrt(x - 0.25)  # finds: nan-gradient
    return jnp.where(x > 0.25, root, 0.0).sum()


def distance(x):
    gap = x - X
    length = jnp.linalg.norm(gap)  # finds: nan-gradient
    return 2 * length


def entropy_in_scan(p):
    def body(total, each):
        term = each * jnp.log(each)  # finds: nan-gradient
        return total - jnp.where(each > 0, term, 0.0), None

    return lax.scan(body, 0.0, p)[0]


def masked_row():
    scores = jnp.where(X > 5, X, -jnp.inf)
    return jax.nn.softmax(scores)  # finds: nan


def deep_sigmoid(weights):
    x = X
    for weight in weights:
        x = jax.nn.sigmoid(weight * x)  # finds: vanishing-gradient
    return x.sum()


def saturated(weight):
    hidden = jnp.tanh(weight * (X + 100))  # finds: vanishing-gradient
    return hidden.sum()


def recurrence(weight):
    def body(h, _):
        return weight * h, None  # finds: exploding-gradient

    return lax.scan(body, X, None, length=60)[0].sum()


@jax.jit
def embed(table, tokens):
    return table[tokens]  # finds: out-of-bounds


def off_by_one():
    def body(index, total):
        return total + X[index + 1]  # finds: out-of-bounds

    return lax.fori_loop(0, 3, body, 0.0)


def dropped_update():
    return X.at[5].set(1.0)  # finds: out-of-bounds


def wrong_label():
    return jnp.take_along_axis(X, np.array([3]), 0)  # finds: out-of-bounds


def constant_index():
    return X[7]  # finds: out-of-bounds


def forgetful(weight):
    def cell(h, _):
        return jnp.tanh(weight * h), None  # finds: vanishing-gradient

    return lax.scan(cell, X, None, length=60)[0].sum()


def leak_to_list(x):
    hidden = jnp.tanh(x)
    doubled = hidden * 2
    SEEN.append(hidden)  # finds: leak
    return doubled


def leak_to_global(x):
    global LAST
    total = x.sum()
    LAST = total  # finds: leak
    return total


class Recorder:
    def note(self, value):
        self.noted = value  # finds: leak


def leak_to_attribute():
    recorder = Recorder()

    def layer(x):
        hidden = x + 1
        recorder.note(hidden)
        return hidden

    print(jax.jit(layer)(X))


@functools.partial(jax.jit, static_argnames="rate")
def decay(x, rate):
    return x * rate


def storms():
    total, add = jax.jit(lambda x: x), jax.jit(lambda x, y: x)
    for length in range(10):
        total(np.ones(length))  # finds: changing-shape
        decay(X, 0.5**length)  # finds: changing-static
    for each in range(5):
        jax.jit(lambda x, each=each: x + each)(X)  # finds: fresh-function
    for x in (1.0, np.float32(1), 1):
        for y in (1.0, np.float32(1)):
            add(x, y)  # finds: changing-type


print(legacy_key_twice(), typed_key_twice_under_jit(random.key(2)), helper_twice(), split_after_draw())
for _ in range(3):
    print(step_without_fold_in(X, random.key(5)))
key_not_carried()
print(jax.jit(same_key_in_scan)(random.PRNGKey(7)))
seeded_at_every_step()
print(root_of_negative(X), naive_softmax(X), nan_late_in_scan(), masked_row())
print(jax.jit(jax.vmap(normalise))(np.array([[1.0, 2.0], [0.0, 0.0]])))
print(jax.grad(masked_root)(X), jax.jit(jax.grad(entropy_in_scan))(X))
unread = jax.jit(jax.value_and_grad(distance))(X)
print(jax.jit(jax.grad(deep_sigmoid))([1.0] * 16)[0], jax.grad(saturated)(1.0), jax.grad(recurrence)(1.5))
print(embed(X, np.array([0, 3])), off_by_one(), dropped_update(), wrong_label(), constant_index())
print(jax.jit(jax.grad(forgetful))(0.5))
print(jax.jit(leak_to_list)(X), jax.grad(leak_to_global)(X))
leak_to_attribute()
storms()
