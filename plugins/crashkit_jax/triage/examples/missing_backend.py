import jax

device = jax.devices()[0]  # Not: jax.devices("gpu")[0]
assert jax.device_put(1.0, device) == 1
