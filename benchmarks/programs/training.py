"""A healthy training loop: thousands of short steps, with eager operations and keys between them."""

import jax.numpy as jnp

import jax


def loss(weights: list[jax.Array], x: jax.Array) -> jax.Array:
    return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - x) ** 2)


def step(weights: list[jax.Array], key: jax.Array) -> tuple[list[jax.Array], jax.Array]:
    value, slopes = jax.value_and_grad(loss)(weights, jax.random.normal(key, (32, 16)))
    return [weight - 0.05 * slope for weight, slope in zip(weights, slopes, strict=True)], value


def main() -> None:
    key, *keys = jax.random.split(jax.random.key(0), 3)
    weights = [0.1 * jax.random.normal(each, (16, 16)) for each in keys]
    compiled, average = jax.jit(step), jnp.zeros(())
    for index in range(5000):
        weights, value = compiled(weights, jax.random.fold_in(key, index))
        average = 0.9 * average + 0.1 * value
    print(average)


main()
