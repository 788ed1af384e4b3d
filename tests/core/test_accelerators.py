"""What is known of TPUs and GPUs without their compilers: targets, packages, buffers and dumps."""

import importlib
import json
import sys
import types
from pathlib import Path

import pytest

import crashkit
import crashkit_jax
from crashkit.capturing import devices
from crashkit.crash import Crash, Environment, IRFile
from crashkit.existing import capture_dump, capture_log
from crashkit_jax import accelerators, backends, replay
from crashkit_jax.target import Target
from support import assert_one_clear_line, cli, write

V5E = {"platform": "tpu", "devices": [0], "topology": {"chip": "TPU v5 lite", "shape": "2x2x1"}}
PINS = {"jax": "0.10.2", "jaxlib": "0.10.2"}


def bundle_for(target, module="", packages=PINS, variables=None):
    files = {"input": "input.mlir", "options": "options.pb", "target": "target.json"}
    for name, text in zip(files.values(), (module, "", json.dumps(target)), strict=True):
        write(f"b/ir/{name}", text)
    environment = Environment(
        packages=packages,
        compiler_requirements=tuple(f"{name}=={version}" for name, version in packages.items()),
        variables=variables or {},
    )
    ir = tuple(IRFile(f"ir/{name}", "stablehlo", role) for role, name in files.items())
    crash = Crash(
        frontend="jax", kind="verifier", phase="compile", message="no", environment=environment, ir=ir
    )
    return devices.with_target(crashkit.Bundle(Path("b"), crash).save(), {})


def planned(bundle):
    here = Path("here")
    request = crashkit.ReplayRequest(
        bundle=bundle, module=here, interpreter=here, is_same_compiler=True, scratch=here
    )
    return replay.plan(request)


def moved(bundle, name):
    Path("moved").mkdir()
    return backends.retargeted(bundle, name, Path("moved"))


def described(monkeypatch, platform, found, **attributes):
    """By the probe, from a stand-in for a real device's client."""
    client = types.SimpleNamespace(get_topology_for_devices=lambda _: types.SimpleNamespace(**attributes))
    monkeypatch.setitem(sys.modules, "jax._src.lib", types.SimpleNamespace(xla_client=client))
    package = types.ModuleType("probe_alone")
    package.__path__ = [str(Path(crashkit_jax.__file__).with_name("probe"))]
    monkeypatch.setitem(sys.modules, package.__name__, package)
    backend = types.SimpleNamespace(
        platform=platform,
        platform_version="PJRT C API\nsome build",
        devices=lambda: found,
        process_index=lambda: 1,
    )
    description = importlib.import_module("probe_alone.devices").Description(backend)
    description.add_accelerator()
    return description, bundle_for({**description.target, "devices": [0]}).crash.environment.target


def test_a_real_pod_is_described_by_its_devices(monkeypatch):
    places = [(x, y, z) for z in range(4) for y in range(2) for x in range(2)]
    chips = [
        types.SimpleNamespace(device_kind="TPU v5", coords=each, core_on_chip=0, process_index=each[2])
        for each in places
    ]
    description, target = described(monkeypatch, "tpu", chips)
    assert (target.name, target.topology, target.process, target.processes) == ("tpu:v5p", "2x2x4", 1, 4)
    assert (target.compile_only, description.target["topology"]["chips_per_host_bounds"]) == (
        False,
        [2, 2, 1],
    )


def test_a_real_gpu_gives_its_own_description(monkeypatch):
    gpus = [
        types.SimpleNamespace(device_kind="NVIDIA H100", compute_capability="9.0", process_index=each // 8)
        for each in range(16)
    ]
    description, target = described(monkeypatch, "gpu", gpus, target_config="core_count: 114")
    assert (target.name, target.topology, description.gpu_config) == (
        "cuda:sm_90",
        "1x2x8",
        "core_count: 114",
    )


def test_on_a_machine_with_a_tpu_a_compilation_still_leaves_it_alone(monkeypatch):
    monkeypatch.setattr(accelerators, "is_present", lambda platform: True)
    plan = planned(bundle_for(V5E)).plan
    assert (plan.variables["JAX_PLATFORMS"], plan.variables["TPU_SKIP_MDS_QUERY"]) == ("cpu", "1")
    assert json.loads(plan.command[2])["topology"] == {"chip": "v5e", "shape": "2x2"}


def test_no_flag_of_a_bundle_names_a_file():
    flags = "--xla_tpu_ratio=0.5 --xla_mosaic_dump_to=out --xla_tpu_profile=/etc/x --flagfile=x --log_dir=x"
    plan = planned(bundle_for(V5E, variables={"LIBTPU_INIT_ARGS": flags})).plan
    assert plan.variables["LIBTPU_INIT_ARGS"] == "--xla_tpu_ratio=0.5"


@pytest.mark.parametrize(
    ("name", "count", "chip", "shape"),
    [
        ("tpu", 1, "v5e", "2x2"),
        ("TPU:v6e", 32, "v6e", "4x8"),
        ("tpu:v4", 16, "v4", "2x2x4"),
        ("tpu:7x", 8, "tpu7x", "2x2x1"),
        ("tpu:v5e:4x4", 2, "v5e", "4x4"),
        ("gpu:a100", 4, "sm_80", "1x1x4"),
        ("cuda:sm_90a", 1, "sm_90", "1x1x1"),
    ],
)
def test_a_chosen_target_has_room_for_the_module(name, count, chip, shape):
    topology = Target.of(moved(bundle_for({"platform": "cpu", "devices": list(range(count))}), name)).topology
    assert (topology.chip, topology.shape) == (chip, shape)


@pytest.mark.parametrize(
    "name", ["", "rocm", "tpu:v99", "cuda:sm_80:2x2", "cpu:x86", "tpu:v5e:2x", "tpu:v4:999x999"]
)
def test_an_unknown_target_is_one_clear_line(name):
    assert_one_clear_line(cli("replay", bundle_for(V5E).path, "--target", name))


@pytest.mark.parametrize(
    ("call", "name", "words"),
    [
        ("stablehlo.custom_call @lapack_sgetrf_ffi(%0)", "tpu", "a CPU library (lapack_sgetrf_ffi)"),
        ('custom_call_target="cusolver_getrf_ffi"', "cpu", "a CUDA library"),
        ("stablehlo.custom_call @__gpu$xla.gpu.triton(%0)", "tpu", "a Triton kernel"),
    ],
)
def test_a_module_with_another_back_ends_call_cannot_go(call, name, words):
    assert words in moved(bundle_for(V5E, call), name).reason


@pytest.mark.parametrize(
    ("name", "added"),
    [
        ("cpu", []),
        ("tpu:v6e", ["libtpu==0.0.42.1"]),
        ("cuda", ["jax-cuda12-plugin==0.10.2", "nvidia-cuda-nvcc-cu12"]),
    ],
)
def test_an_environment_gets_the_one_compiler_that_it_needs(name, added):
    bundle = bundle_for(V5E, packages={**PINS, "libtpu": "0.0.42.1"})
    assert backends.needs(moved(bundle, name)).requirements == ("jax==0.10.2", "jaxlib==0.10.2", *added)


def test_only_the_failing_process_s_driver_logs_are_kept():
    for pid in (7, 17):
        write(f"logs/tpu_driver.host.me.log.INFO.20300101-000000.{pid}", "text")
    found = backends.driver_logs({"tpu_logs": "logs"}, 7, since=0)
    assert {name: path.suffix for name, path in found.items()} == {"tpu_driver.INFO.log": ".7"}
    assert backends.driver_logs({"tpu_logs": "logs"}, 7, since=1e12) == {}


def test_buffers_that_an_error_lists_are_read_from_a_log():
    log = write(
        "run.log",
        """
        jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Ran out of memory in memory space hbm. Used 40G of 16G hbm.

          Largest program allocations in hbm:

          1. Size: 32.00G
             Operator: op_name="jit(step)/jit(main)/dot_general[precision=None]" source_file="/p/model.py" source_line=12
             Shape: f32[65536,131072]{1,0:T(8,128)}
             Unpadded size: 32.00G
             ==========================

          2. Size: 512.00M
             Shape: bf16[16384,16384]{1,0:T(8,128)(2,1)}
        """,  # noqa: E501
    )
    assert [each.summary for each in capture_log(log).bundle.crash.causes] == [
        "32.0 GiB for f32[65536,131072], from dot_general at model.py:12",
        "512.0 MiB for bf16[16384,16384], from an argument or a temporary",
    ]


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_tpu_dump_tells_its_slice_and_its_flags(mark, newline):
    files = {
        "before_optimizations.txt": "HloModule jit_step, num_partitions=2",
        "after_optimizations.txt": "",
        "execution_options.txt": "computation_devices {\n replica_device_ids: 3\n}\n" * 2,
        "target_arguments.txt": "version: TPU_VERSION_PUFFERFISH\n"
        "chips_per_host_bounds {\n x: 2\n y: 2\n z: 1\n}\nhost_bounds {\n x: 1\n y: 2\n z: 4\n}\n",
        "tpu_comp_env.txt": "# xla_tpu_a in the current tpu_comp_env has a non-default value. "
        "Default flag value: auto\nxla_tpu_a: ENABLED\nxla_tpu_b: 3\n",
    }
    Path("dump").mkdir()
    for name, text in files.items():
        Path(f"dump/module_0001.jit_step.{name}").write_text(mark + text, newline=newline)
    target = capture_dump("dump", check=False).bundle.crash.environment.target
    assert (target.name, target.topology, target.flags) == ("tpu:v4", "2x4x4", ("--xla_tpu_a=true",))


def test_an_error_of_llvm_in_a_kernel_is_the_line_before_the_stack():
    log = write(
        "run.log",
        """
        E0101 08:59:45.314430   126 xtile_compiler.cc:460] LLVM Fatal Error while compiling Triton kernel: Bad size
         Context:
        F0101 08:59:45.314471   126 error_handler.cc:44] *** Begin stack trace ***
        """,
    )
    crash = capture_log(log).bundle.crash
    assert (crash.message, crash.other_failures) == ("LLVM ERROR in Triton kernel: Bad size", ())
