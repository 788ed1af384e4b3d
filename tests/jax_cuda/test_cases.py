"""Failures of the real GPU compiler, on a machine without a GPU."""

from pathlib import Path

import crashkit
from accelerators import CASES, NO_METADATA_QUERY, as_if_on_hardware, bundle_of, capture
from crashkit.analysis import targets
from crashkit.existing import capture_dump
from crashkit_jax import gpus
from support import cli, line_of, python_of, write

CUDA = "jax-0.10.2-cuda"
CASE = "gpu-fused-concatenate"


def test_it_is_captured_with_its_line_and_target_and_replays():
    bundle = bundle_of(CASE, CUDA)
    crash, target = bundle.crash, bundle.crash.environment.target
    assert (crash.kind, crash.phase, crash.ir_verdict) == ("verifier", "compile", "same")
    assert "'scf.if' op along control flow edge" in crash.message
    assert crash.user_location.line == line_of(CASES / CASE / "program.py", "jnp.concatenate")
    assert (target.name, target.device, target.packages["jax-cuda12-pjrt"]) == (
        "cuda:sm_80",
        "A100",
        "0.10.2",
    )
    assert "core_count: 108" in bundle.file(target.description).read_text()
    nvidia = [pin for pin in targets.needs_of(bundle).requirements if pin.startswith("nvidia")]
    assert nvidia == ["nvidia-cuda-nvcc-cu12==12.9.86"]
    result = crashkit.replay(as_if_on_hardware(bundle))
    assert (result.verdict, result.replayed, result.caveat) == ("same", "ir", None)


def test_the_dump_alone_gives_the_same_bug():
    original = bundle_of(CASE, CUDA)
    crash = capture_dump(original.path / "dump", python=python_of(CUDA)).bundle.crash
    assert (crash.signature, crash.ir_verdict) == (original.crash.signature, "same")
    assert crash.environment.target.name == "cuda:sm_80"


def test_it_is_on_another_gpu_too_and_not_on_the_cpu():
    bundle = bundle_of(CASE, CUDA)
    assert crashkit.replay(bundle, target="cuda:H100").verdict == "same"
    result = cli("replay", bundle.path, "--target", "cpu", env=NO_METADATA_QUERY)
    assert (result.returncode, result.stdout.splitlines()[0]) == (
        1,
        "passes: the module alone does not fail on cpu",
    )


def test_a_failure_in_autotuning_does_not_pass_for_want_of_it():
    message = "Autotuning failed for HLO: %fusion with error: NOT_FOUND: No valid config found!"
    bundle = as_if_on_hardware(bundle_of(CASE, CUDA), message=message)
    result = crashkit.replay(bundle, target="cuda:sm_70")
    assert (result.verdict, "failed in autotuning" in result.reason) == ("invalid", True)


def test_an_abort_in_a_triton_kernel_is_captured_and_reduced():
    write("descriptions.py", f"GPUS = { {chip: gpus.description_of(chip) for chip in gpus.GPUS}!r}")
    path = write(
        "program.py",
        """
        import jax
        import jax.numpy as jnp
        from jax.experimental import pallas, topologies
        from jax.experimental.pallas import triton
        from descriptions import GPUS

        def gpu(chip):
            found = topologies.get_topology_desc(chip, "cuda", target_config=GPUS[chip], topology="1x1x1")
            return found.devices[0]

        assert all("sm_" + gpu(chip).compute_capability.replace(".", "") == chip for chip in GPUS)

        def flip(x, out):
            out[...] = x[...].T + 1

        def layer(x):
            return pallas.pallas_call(flip, out_shape=x, compiler_params=triton.CompilerParams(num_warps=3))(-x)

        place = jax.sharding.SingleDeviceSharding(gpu("sm_89"))
        jax.jit(layer).lower(jax.ShapeDtypeStruct((32, 32), jnp.float32, sharding=place)).compile()
        """,
    )
    bundle = capture(path, CUDA).bundle
    crash = bundle.crash
    assert (crash.kind, crash.signal, crash.environment.target.chip) == ("internal-error", "SIGABRT", "sm_89")
    assert crash.message.startswith("LLVM ERROR in Triton kernel: Invalid out-dim size 3")
    assert crash.user_location.line == line_of(path, "pallas_call")
    result = crashkit.reduce_ir(bundle, jobs=1)
    assert (result.size_after, result.script is not None) == (4, True)
    assert "(tensor<32x32xf32>) -> tensor<32x32xf32>" in Path(result.path).read_text()
