"""The doctor on stand-in packages: what it reads from metadata, and how it bears imports that go wrong."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from crashkit.api.checks import doctor
from crashkit_jax import accelerators, toolkit
from crashkit_julia import compat
from installations import program, stand_in, venv
from support import assert_one_clear_line, cli, write

NVCC = 'nvidia-cuda-nvcc-cu12>=12.6.85; extra == "with-cuda"'
CUDNN = 'nvidia-cudnn-cu12<10.0,>=9.8; extra == "with-cuda"'
WORKING_JAX = """
    import types

    __version__ = "0.10.2"
    devices = lambda: [types.SimpleNamespace(platform="cpu", device_kind="cpu")]
    jit = lambda function: lambda x: 4
"""


@pytest.fixture
def site(monkeypatch):
    python, site = venv(sys.executable, "my venv")
    monkeypatch.setenv("VIRTUAL_ENV", str(python.parent.parent))
    monkeypatch.setenv("PATH", f"{program('bin/ptxas', 'echo release 12.9, V12.9.86').parent}")
    monkeypatch.setattr(toolkit, "DRIVER", Path("driver"))
    monkeypatch.setattr(accelerators, "is_present", lambda platform: platform == "cpu")
    return site


def install_jax(site, *, jax=WORKING_JAX, jaxlib="", jaxlib_version="0.10.2", installer="uv"):
    needs = ("jaxlib<=0.10.2,>=0.10.2", "numpy>=2.0", 'libtpu==0.0.42.*; extra == "tpu"')
    stand_in(site, "jax", "0.10.2", *needs, module="jax", code=jax, installer=installer)
    stand_in(site, "jaxlib", jaxlib_version, module="jaxlib", code=jaxlib, installer=installer)
    stand_in(site, "numpy", "2.4.6", module="numpy", code="float32 = None\nones = lambda *_: None")


def install_plugin(site, family, version):
    stand_in(site, f"jax-{family}-plugin", version, NVCC, CUDNN)
    stand_in(site, f"jax-{family}-pjrt", version)


def only_problem(**options):
    (problem,) = doctor(**options).problems
    return problem


def test_the_active_python_is_checked_and_its_answer_comes_first(site):
    install_jax(site)
    result = cli("doctor", env={"XLA_FLAGS": "--xla_cpu_enable_fast_math=false"})
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, "No problems found")
    for text in ("my venv", "jax 0.10.2, jaxlib 0.10.2", "cpu: 1 x cpu", "12.9.86", "fast_math"):
        assert text in result.stdout


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import ctypes; ctypes.string_at(0)", "import jaxlib dies of SIGSEGV"),
        ("import os; os.kill(os.getpid(), 4)", "instructions that this processor"),
        ("import os; os._exit(0)", "import jaxlib exits with status 0"),
        (
            "raise ImportError('libfoo.so: undefined symbol')",
            "raises ImportError: libfoo.so: undefined symbol",
        ),
        ("import jaxlib.utils", "No module named 'jaxlib.utils'"),
        ("import time; time.sleep(600)", "import jaxlib does not end within 2 s"),
        ("import time; x = b'x' * (300 << 20); time.sleep(600)", "more than 200 MiB"),
    ],
)
def test_an_import_that_goes_wrong_is_a_problem_and_the_versions_are_still_known(site, code, said):
    install_jax(site, jaxlib=code)
    checkup = doctor(timeout=2 if "within" in said else None, memory=200 << 20)
    (problem,) = checkup.problems
    assert said in problem.summary
    assert problem.cure.endswith("--force-reinstall --no-deps jaxlib==0.10.2")
    assert checkup.environment.packages["jax"] == "0.10.2"


def test_a_wrong_result_is_a_problem(site):
    install_jax(site, jax=WORKING_JAX.replace("x: 4", "x: 5"))
    assert "the result is 5.0, not 4" in only_problem().summary


@pytest.mark.parametrize("tool", ["pip", "uv", "conda"])
def test_a_cure_uses_the_installer_of_the_environment(site, tool):
    install_jax(site, jaxlib_version="0.9.1", installer=tool)
    if tool != "uv":
        stand_in(site, "pip", "25.2")
    prefix = site.parents[2]
    python = f"{prefix}/bin/python"
    first, *words = shlex.split(only_problem().cure)
    assert [Path(first).name, *words] == {
        "pip": ["python", "-m", "pip", "install", "jaxlib==0.10.2"],
        "uv": ["uv", "pip", "install", "--python", python, "jaxlib==0.10.2"],
        "conda": ["conda", "install", "-p", str(prefix), "-c", "conda-forge", "jaxlib==0.10.2"],
    }[tool]


def test_a_nightly_fits_the_release_that_it_leads_to(site):
    install_jax(site, jaxlib_version="0.10.2.dev20260601+cuda")
    assert doctor().problems == ()


def test_plugins_must_be_of_one_family_and_of_the_version_of_jaxlib(site):
    install_jax(site)
    install_plugin(site, "cuda12", "0.9.1")
    assert only_problem().cure.endswith("jax-cuda12-plugin==0.10.2 jax-cuda12-pjrt==0.10.2")

    install_plugin(site, "cuda13", "0.10.2")
    problem = only_problem()
    assert problem.check == "several-plugins"
    assert problem.cure.endswith("jax-cuda12-pjrt jax-cuda12-plugin")

    write("driver", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5 22:23:56 UTC 2024")
    assert doctor().problems[0].cure.endswith("jax-cuda13-pjrt jax-cuda13-plugin")


def test_an_old_driver_an_old_library_and_a_stale_libtpu(site):
    install_jax(site)
    install_plugin(site, "cuda13", "0.10.2")
    stand_in(site, "nvidia-cudnn-cu12", "9.1.0.70")
    stand_in(site, "libtpu", "0.0.17")
    write("driver", "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  550.54.15  Release Build")
    cures = {each.check: shlex.split(each.cure)[-1] for each in doctor().problems}
    assert cures == {
        "plugin": "jax[tpu]==0.10.2",
        "cuda-library": "nvidia-cudnn-cu12>=9.8,<10.0",
        "driver": "jax[cuda12]==0.10.2",
    }


def test_an_old_ptxas_is_a_problem_only_where_xla_would_take_it(site, monkeypatch):
    install_jax(site)
    program("bin/ptxas", "echo 'Cuda compilation tools, release 11.8, V11.8.89'")
    checkup = doctor()
    assert checkup.problems == ()
    assert "ptxas 11.8.89 is too old" in checkup.notes[0]

    install_plugin(site, "cuda12", "0.10.2")
    problem = only_problem()
    assert "needs ptxas 12.6.85 or later" in problem.summary
    assert shlex.split(problem.cure)[-1] == "nvidia-cuda-nvcc-cu12>=12.6.85"

    stand_in(site, "nvidia-cuda-nvcc-cu12", "12.9.86")
    program(site / "nvidia/cuda_nvcc/bin/ptxas", "echo 'Cuda compilation tools, release 12.9, V12.9.86'")
    assert doctor().problems == ()

    monkeypatch.setenv("CUDA_ROOT", os.getcwd())
    assert only_problem().cure.endswith("&& unset CUDA_ROOT")


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("cuda", "no such device"),
        ("tpu,cpu", "no such device"),
        ("cdua", "no such platform"),
        ("cuda,cpu", None),
    ],
)
def test_a_platform_that_is_asked_for_must_be_there(site, monkeypatch, value, reason):
    install_jax(site)
    monkeypatch.setenv("JAX_PLATFORMS", value)
    found = [(reason in each.summary, each.cure) for each in doctor().problems]
    assert found == ([(True, "unset JAX_PLATFORMS")] if reason else [])


def test_every_process_is_kept_from_asking_a_metadata_server(site, monkeypatch):
    """The variables are read in each process, also in those that leave the user's own out."""
    names = "TPU_SKIP_MDS_QUERY", "TPU_ACCELERATOR_TYPE", "TPU_WORKER_HOSTNAMES", "JAX_PLATFORMS"
    log = Path("seen").absolute()
    write(site / "spy.pth", f"import os; print(*map(os.environ.get, {names}), file=open({str(log)!r}, 'a'))")
    program("bin/ptxas", f"echo {' '.join(f'${name}' for name in names)} >> '{log}'")
    install_jax(site, jaxlib="import os; assert 'JAX_ODD' not in os.environ")
    stand_in(site, "pennylane-catalyst", "0.15.0", module="catalyst")
    for name, value in {
        "JAX_PLATFORMS": "tpu",
        "TPU_SKIP_MDS_QUERY": "",
        "JAX_ODD": "1",
        "JAX_X": "1",
    }.items():
        monkeypatch.setenv(name, value)
    assert "unset JAX_ODD" in [each.cure for each in doctor().problems]
    seen = log.read_text().splitlines()
    assert len(seen) > 5
    assert set(seen) == {"1 v5litepod-4 localhost cpu"}


def test_no_secret_is_printed_even_by_a_failing_import(site):
    secrets = {
        "HF_TOKEN": "hunter2-hunter2",
        "JAX_API_KEY": "swordfish99",
        "XLA_FLAGS": "--password=opensesame",
    }
    install_jax(
        site, jaxlib=f"import os; raise OSError(' '.join(os.environ.get(n, '') for n in {list(secrets)}))"
    )
    result = cli("doctor", "--json", env=secrets)
    assert (result.returncode, len(json.loads(result.stdout)["problems"])) == (1, 1)
    for secret in ("hunter2", "swordfish", "opensesame"):
        assert secret not in result.stdout + result.stderr


def test_catalyst_decides_which_jax_is_right_and_a_cure_stays_in_its_series(site):
    install_jax(site, jaxlib_version="0.6.2")
    needs = ("jax==0.6.2", "jaxlib==0.6.2", "pennylane>=0.43.0", "pennylane-lightning>=0.43.0")
    stand_in(site, "pennylane-catalyst", "0.13.0", *needs, module="catalyst")
    stand_in(site, "pennylane", "0.42.3", module="pennylane")
    stand_in(site, "pennylane-lightning", "0.45.0")
    found = {each.check: each for each in doctor().problems}
    assert list(found) == ["dependency", "pennylane", "c-compiler"]
    assert shlex.split(found["dependency"].cure)[-2:] == ["jax==0.6.2", "pennylane~=0.43.0"]
    assert shlex.split(found["pennylane"].cure)[-1] == "pennylane-lightning~=0.43.0"


def test_a_file_that_hides_the_framework(site):
    install_jax(site)
    write("jax.py", "import jax")
    assert only_problem().cure == "mv -n jax.py my_jax.py"


def test_a_python_without_any_framework(site):
    assert only_problem(python="my venv").check == "no-framework"


def test_a_julia_that_does_not_start():
    problem = only_problem(julia=program("julia", "echo 'ERROR: could not load library sys.so' >&2; exit 1"))
    assert "could not load library sys.so" in problem.summary


def test_wrong_calls():
    assert_one_clear_line(cli("doctor", "--python", "nowhere"), "no Python interpreter")
    assert_one_clear_line(cli("doctor", "--julia", "0.3"), "no Julia 0.3")


@pytest.mark.parametrize(
    ("notation", "allowed", "refused"),
    [
        ("^1.10.3", "1.10.3 1.12.5 1.13.0-rc1", "1.10.2 1.0.3 2.0.0"),
        ("~1.6.1, ~1.9, =1.10.0, ^1.10.3", "1.6.7 1.9.0 1.10.0 1.11.1", "1.6.0 1.7.0 1.10.1"),
        ("1 - 1.11", "1.0.0 1.11.9", "0.7.0 1.12.0"),
        ("0.2.1", "0.2.9", "0.3.0"),
        ("~1", "1.9.0", "2.0.0"),
        (">= 1.6, < 0.5", "2.0.0 0.4.9", "1.5.4"),
    ],
)
def test_julias_ranges_of_versions(notation, allowed, refused):
    assert [
        each for each in f"{allowed} {refused}".split() if compat.allows(notation, each)
    ] == allowed.split()
