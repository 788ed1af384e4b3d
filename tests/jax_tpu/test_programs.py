"""Other failures on TPUs: on a pod, under a flag, and while a kernel is lowered."""

import textwrap

import crashkit
from accelerators import as_if_on_hardware, capture
from crashkit.api.checks import doctor
from crashkit.api.workarounds import workaround
from crashkit.existing import capture_dump
from support import line_of, python_of, write

TPU = "jax-0.10.2-tpu"
IMPORTS = """\
import os
import jax
import jax.numpy as jnp
from jax.experimental import pallas, topologies
from jax.sharding import NamedSharding, PartitionSpec, SingleDeviceSharding
"""


def program(text):
    return write("my modèle.py", IMPORTS + textwrap.dedent(text))


def test_a_module_of_four_hosts_replays_on_one_without_any():
    path = program("""
        mesh = topologies.make_mesh(topologies.get_topology_desc("v4:2x2x4", "tpu", chip_config_name="megacore"), (4, 4), ("a", "b"))
        def scores(x):
            return x @ x.T
        rows = jax.ShapeDtypeStruct((1 << 19, 128), jnp.float32, sharding=NamedSharding(mesh, PartitionSpec("a")))
        jax.jit(scores, out_shardings=NamedSharding(mesh, PartitionSpec("a", "b"))).lower(rows).compile()
    """)  # noqa: E501
    bundle = capture(path, TPU).bundle
    target = bundle.crash.environment.target
    assert (target.name, target.topology, target.processes) == ("tpu:v4", "2x2x4", 4)
    assert bundle.crash.causes[0].summary.endswith(
        f"for f32[131072,131072], from dot_general at my modèle.py:{line_of(path, 'x @ x.T')}"
    )
    assert crashkit.replay(as_if_on_hardware(bundle, processes=4)).verdict == "same"


def test_a_flag_of_libtpu_is_recorded_and_recovered_from_a_dump_and_worked_around():
    flag = "--xla_tpu_scoped_vmem_limit_kib=1024"
    path = program(f"""
        os.environ["LIBTPU_INIT_ARGS"] = "{flag}"
        chip = SingleDeviceSharding(topologies.get_topology_desc("v5p:2x2x1", "tpu").devices[2])
        def squash(x, out):
            out[...] = jnp.tanh(x[...])
        def layer(x):
            block = pallas.BlockSpec((512, 512), lambda i: (i, 0))
            return pallas.pallas_call(squash, out_shape=x, grid=(128,), in_specs=[block], out_specs=block)(x)
        jax.jit(layer).lower(jax.ShapeDtypeStruct((65536, 512), jnp.float32, sharding=chip)).compile()
    """)
    captured = capture(path, TPU).bundle.crash
    dumped = capture_dump("b/dump", python=python_of(TPU)).bundle
    for crash in (captured, dumped.crash):
        assert (crash.kind, crash.ir_verdict) == ("out-of-memory", "same")
        assert flag in crash.environment.target.flags
        assert "needs 4.00M of the chip's scoped memory, and may have 1.00M" in crash.causes[0].summary
        assert crash.user_location.line == line_of(path, "pallas_call")
    (found,) = workaround(dumped, jobs=1).workarounds
    assert found.env["LIBTPU_INIT_ARGS"].endswith("--xla_tpu_scoped_vmem_limit_kib=32768")


def test_a_kernel_that_cannot_be_lowered_points_to_its_line():
    path = program("""
        chip = SingleDeviceSharding(topologies.get_topology_desc("v6e:2x2", "tpu").devices[0])
        def ranked(x, out):
            doubled = x[...] * 2
            out[...] = jnp.sort(doubled)
        tile = jax.ShapeDtypeStruct((8, 128), jnp.float32, sharding=chip)
        jax.jit(lambda x: pallas.pallas_call(ranked, out_shape=x)(x)).lower(tile)
    """)
    crash = capture(path, TPU).bundle.crash
    assert (crash.kind, crash.phase, crash.environment.target.name) == ("unsupported", "lower", "tpu:v6e")
    assert (crash.user_location.line, crash.user_location.function) == (line_of(path, "jnp.sort"), "ranked")


def test_the_doctor_has_the_variables_too(runs):
    assert not doctor(python=python_of(TPU)).problems
    assert runs
