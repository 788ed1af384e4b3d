import numpy as np

import jax

count = jax.device_count()
mesh = jax.sharding.Mesh(np.array(jax.devices()), ("data",))
rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("data"))
padded = np.pad(np.ones(10), (0, -10 % count))
assert jax.device_put(padded, rows).sum() == 10
