"""What the tests of the TPU and the GPU compiler share. They run the real compilers, and no device."""

import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import crashkit
from crashkit.run import environments
from support import REPRODUCERS, python_of

NO_METADATA_QUERY = {
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "JAX_PLATFORMS": "cpu",
}
CASES = REPRODUCERS / "jax"

_BUNDLES = tempfile.TemporaryDirectory(prefix="crashkit-tests-")


@pytest.fixture(autouse=True)
def runs(monkeypatch):
    """Reads the environment of each process before it starts, and starts none that lacks the variables.

    The tests' own environment lacks them, so a run has them only if crashkit set them. Gives the names of the
    scripts that were started.
    """
    for name in NO_METADATA_QUERY:
        monkeypatch.delenv(name, raising=False)
    started, refused = [], []

    class Checked(subprocess.Popen):
        def __init__(self, command, *args, env=None, **options):
            is_python = Path(command[0]).name.startswith("python")
            is_crashkit = list(command[1:3]) == ["-m", "crashkit"]
            if is_crashkit or (is_python and Path(command[0]).is_relative_to(environments.root())):
                script = Path(command[1]).name
                if script != "query.py":  # It lists the packages, and imports none.
                    if not NO_METADATA_QUERY.items() <= (os.environ if env is None else env).items():
                        refused.append(command)
                        pytest.fail(f"{command} would let libtpu ask a metadata server")
                    started.append(script)
            super().__init__(command, *args, env=env, **options)

    monkeypatch.setattr(subprocess, "Popen", Checked)
    yield started
    assert not refused


def capture(program, environment, output="b"):
    """A program runs as its user starts it, so the test sets the variables for that run, and for it alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TPU_LOG_DIR", os.path.abspath(f"{output}-logs"))
        os.mkdir(f"{output}-logs")
        settings = [f"{name}={value}" for name, value in NO_METADATA_QUERY.items()]
        settings.append("ALLOW_MULTIPLE_LIBTPU_LOAD=1")  # Another test may hold libtpu's lock file.
        command = ["env", *settings, python_of(environment), program]
        return crashkit.capture(command=command, output=output, attached=False, timeout=300)


@functools.cache
def _captured(case, environment):
    result = capture(CASES / case / "program.py", environment, f"{_BUNDLES.name}/{case}")
    assert result.status == 1
    return result.bundle.path


def bundle_of(case, environment):
    """A copy of the case's one capture, without its sources and with no valid seal: as a stranger gets it."""
    shutil.copytree(_captured(case, environment), case, ignore=shutil.ignore_patterns("sources"))
    return crashkit.load(case).save(seal=None)


def as_if_on_hardware(bundle, *, processes=1, **changes):
    """The bundle that a real client would have left, which differs in these fields alone."""
    facts = {"compile_only": False, "process": processes - 1, "processes": processes}
    target = bundle.ir("target")
    target.write_text(json.dumps({**json.loads(target.read_text()), **facts}))
    record = json.loads((bundle.path / "crash.json").read_text())
    record["environment"]["target"].update(facts)
    (bundle.path / "crash.json").write_text(json.dumps({**record, **changes}))
    return crashkit.load(bundle.path)
