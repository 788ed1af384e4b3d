import jax


def noise(key: jax.Array, step: int) -> jax.Array:
    return jax.random.normal(jax.random.fold_in(key, step))  # Not: normal(key)


assert noise(jax.random.key(0), 1) != noise(jax.random.key(0), 2)
