"""TPUs and GPUs, with and without the hardware. It implements `crashkit.abilities.backends.Backends`."""

from crashkit_jax.backends.explaining import explained
from crashkit_jax.backends.limits import caveat, missing_device
from crashkit_jax.backends.packages import needs
from crashkit_jax.backends.recording import driver_logs, target_of
from crashkit_jax.backends.retargeting import retargeted

__all__ = ["caveat", "driver_logs", "explained", "missing_device", "needs", "retargeted", "target_of"]
