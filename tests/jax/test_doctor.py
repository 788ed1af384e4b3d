"""The doctor on the real JAX, healthy and broken."""

import shlex
from pathlib import Path

from installations import overlay, problems
from support import cli_json, python_of


def test_a_pinned_environment_is_healthy():
    version = "0.12.1"
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2 --xla_dump_to=dump"}
    checkup = cli_json("doctor", "--python", python_of(f"jax-{version}"), env=flags)
    environment = checkup["environment"]
    assert checkup["problems"] == []
    assert (environment["packages"]["jaxlib"], environment["devices"]) == (version, "cpu: 2 x cpu")
    assert environment["variables"]["XLA_FLAGS"] == flags["XLA_FLAGS"]
    assert not Path("dump").exists()


def test_a_jaxlib_of_another_release():
    python = overlay(python_of("jax-0.10.2"), without="jaxlib", taking=python_of("jax-0.6.2"))
    (problem,) = problems("--python", python).values()
    assert problem["summary"] == "jax 0.10.2 needs jaxlib>=0.10.1,<=0.10.2, and finds jaxlib 0.6.2"
    assert problem["evidence"].startswith("import jax raises")
    assert shlex.split(problem["cure"])[-2:] == [str(python), "jaxlib>=0.10.1,<=0.10.2"]


def test_an_unknown_flag_is_singled_out():
    flags = {"XLA_FLAGS": "--xla_cpu_enable_fast_math=false --xla_gpu_no_such_thing=1"}
    (problem,) = problems("--python", python_of("jax-0.4.30"), env=flags).values()
    assert problem["summary"] == "fails with --xla_gpu_no_such_thing=1 in XLA_FLAGS, and works without"
    assert problem["cure"] == "export XLA_FLAGS=--xla_cpu_enable_fast_math=false"
