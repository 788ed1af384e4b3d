"""`reduce --source` on the real XLA."""

import subprocess
from pathlib import Path

from support import capture, cli_json, python_of, write

MODEL = """
    from dataclasses import dataclass
    from typing import NamedTuple

    import jax
    import jax.numpy as jnp
    from jax import lax

    class Batch(NamedTuple):
        signal: jax.Array
        label: jax.Array

    @dataclass
    class Echo:
        decay: float

        def __call__(self, params, signal):
            _, echoed = lax.scan(lambda carry, item: (carry, item), 0, signal)
            return signal - self.decay * params["gain"] * echoed

    def loss(params, model, batch, key):
        noise = jax.random.normal(key, batch.label.shape)
        return jnp.mean((model(params, batch.signal) - batch.label + noise) ** 2)
"""
TRAIN = """
    import os

    os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
    os.environ["JAX_ENABLE_X64"] = "1"

    import jax
    import numpy as np
    from jax.sharding import Mesh, NamedSharding, PartitionSpec
    from model import Batch, Echo, loss

    def batches(path):
        rows = NamedSharding(Mesh(np.array(jax.devices()), ("rows",)), PartitionSpec("rows"))
        for line in np.loadtxt(path, delimiter=","):
            yield Batch(jax.device_put(line[:8], rows), line[8:])

    def main():
        model, key = Echo(0.5), jax.random.key(3)
        step = jax.jit(lambda params, batch, key: loss(params, model, batch, key))
        for batch in batches("readings.csv"):
            print(step({"gain": np.float64(2), "unused": np.zeros(3)}, batch, key))

    if __name__ == "__main__":
        main()
"""


def test_a_sharded_model_loses_its_data_and_keeps_the_settings_that_it_needs():
    python = python_of("jax-0.4.30")
    write("p/model.py", MODEL)
    write("p/train.py", TRAIN)
    write("p/readings.csv", (",".join(["0.731"] * 16) + "\n") * 4)
    bundle = Path("b").absolute()
    _, crash = capture("--no-check", "--python", python, "train.py", cwd="p", bundle=bundle)

    result = cli_json("reduce", "b", "--source", "--jobs=1")

    text = Path(result["path"]).read_text()
    assert (result["needs_data"], result["variables"], result["forked"]) == (False, {}, True)
    assert result["size_after"] <= 20
    assert "JAX_ENABLE_X64" in text
    assert not any(each in text for each in ("readings", "0.731", "class "))
    write("clean/alone.py", text)
    alone = subprocess.run([python, "alone.py"], cwd="clean", capture_output=True, text=True, check=False)
    assert crash["message"].splitlines()[0] in alone.stderr
