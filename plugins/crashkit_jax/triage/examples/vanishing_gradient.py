import jax


def network(x: jax.Array) -> jax.Array:
    for _ in range(30):
        x = x + 0.1 * jax.nn.sigmoid(x)  # Not: x = jax.nn.sigmoid(x)
    return x


assert 1 < jax.grad(network)(0.5) < 10
