import jax

scaled = jax.jit(lambda x, scale: x * scale)  # Not in the loop, closing over scale
for scale in range(20):
    assert scaled(2, scale) == 2 * scale
