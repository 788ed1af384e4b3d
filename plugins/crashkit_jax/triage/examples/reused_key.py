import jax

first, second = jax.random.split(jax.random.key(0))
assert jax.random.normal(first) != jax.random.normal(second)
