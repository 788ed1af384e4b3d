"""One file for each rule, and one line here."""

from crashkit_jax.scan.frames import Check
from crashkit_jax.scan.rules.dynamic_shape import DynamicShape
from crashkit_jax.scan.rules.host_sync import HostSync
from crashkit_jax.scan.rules.jit_in_loop import JitInLoop
from crashkit_jax.scan.rules.key_reuse import KeyReuse
from crashkit_jax.scan.rules.nan_gradient import NanGradient
from crashkit_jax.scan.rules.numpy_on_tracer import NumpyOnTracer
from crashkit_jax.scan.rules.side_effect import SideEffect
from crashkit_jax.scan.rules.stale_variable import StaleVariable
from crashkit_jax.scan.rules.traced_branch import TracedBranch
from crashkit_jax.scan.rules.traced_conversion import TracedConversion
from crashkit_jax.scan.rules.tracer_leak import TracerLeak
from crashkit_jax.scan.rules.varying_signature import VaryingSignature

CHECKS: tuple[Check, ...] = (
    TracedBranch(),
    TracedConversion(),
    NumpyOnTracer(),
    DynamicShape(),
    TracerLeak(),
    SideEffect(),
    StaleVariable(),
    KeyReuse(),
    NanGradient(),
    HostSync(),
    JitInLoop(),
    VaryingSignature(),
)
