"""Fits a small network to the measurements in data/, with the optimiser package that lies beside it."""

from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax  # type: ignore[import-not-found]

import jax

HIDDEN, EPOCHS, BATCH = 60, 200, 32


def load(path: Path) -> tuple[Any, Any]:
    table = np.load(path)
    inputs = table["inputs"]
    return (inputs - inputs.mean(0)) / inputs.std(0), table["targets"]


def initialise(inputs: Any, targets: Any) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    shapes = {"encode": (inputs.shape[1], HIDDEN), "decode": (HIDDEN, targets.shape[1])}
    return {name: rng.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}


def loss(weights: dict[str, Any], inputs: Any, targets: Any) -> Any:
    predictions = jnp.tanh(inputs @ weights["encode"]) @ weights["decode"]
    return optax.huber_loss(predictions, targets).mean()


def main() -> None:
    inputs, targets = load(Path(__file__).parent / "data" / "measurements.npz")
    schedule = optax.warmup_cosine_decay_schedule(0.0, 1e-2, 20, EPOCHS * len(inputs) // BATCH)
    optimiser = optax.chain(optax.adaptive_grad_clip(1.0), optax.adamw(schedule))
    weights = initialise(inputs, targets)
    state = optimiser.init(weights)

    def step(weights: dict[str, Any], state: Any, inputs: Any, targets: Any) -> Any:
        value, slopes = jax.value_and_grad(loss)(weights, inputs, targets)
        updates, state = optimiser.update(slopes, state, weights)
        return optax.apply_updates(weights, updates), state, value

    compiled = jax.jit(step)
    for epoch in range(EPOCHS):
        for start in range(0, len(inputs), BATCH):
            batch = slice(start, start + BATCH)
            weights, state, value = compiled(weights, state, inputs[batch], targets[batch])
        print(epoch, float(value))


if __name__ == "__main__":
    main()
