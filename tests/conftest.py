import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from hypothesis import settings

from support import ROOT

# A shell starts a background job with Ctrl-C ignored, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A test's folder is its marker, so that `-m jax` selects `tests/jax/`."""
    slow = tuple(line for line in (ROOT / "tests" / "slow.txt").read_text().splitlines() if line)
    for item in items:
        if item.nodeid.startswith(slow):
            item.add_marker("slow")
        folder = item.path.relative_to(ROOT / "tests").parts[0]
        if folder != "core":
            item.add_marker(folder)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, tmp_path_factory, monkeypatch):
    """Each test works in an empty folder, as a user with a seal key of their own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    for name in ("XLA_FLAGS", "NO_COLOR", "FORCE_COLOR", "PYTHONPATH", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


@pytest.fixture(scope="session")
def toy_site(tmp_path_factory):
    """The example plugin and its toy compiler, laid out as if installed."""
    site = tmp_path_factory.mktemp("toy") / "site-packages"
    shutil.copytree(ROOT / "docs" / "example-plugin", site, ignore=shutil.ignore_patterns("*.toml"))
    metadata = site / "crashkit_toy-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: crashkit-toy\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[crashkit]\ntoy = crashkit_toy\n")
    (metadata / "direct_url.json").write_text('{"url": "file:///toy", "dir_info": {}}')
    return site


@pytest.fixture(scope="session")
def toy_python(toy_site):
    """An environment that has everything this one has, and the toy besides."""
    folder = toy_site.parent / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    own = sysconfig.get_path("purelib")
    (site / "toy.pth").write_text(f"{toy_site}\nimport site; site.addsitedir({own!r})\n")
    return folder / "bin" / "python"


@pytest.fixture
def toy(toy_python, monkeypatch):
    """Makes the toy's environment the active one, and the one that crashkit runs from."""
    import support

    monkeypatch.setattr(support, "CRASHKIT", [str(toy_python), "-m", "crashkit"])
    monkeypatch.setenv("VIRTUAL_ENV", str(Path(toy_python).parent.parent))
    monkeypatch.setenv("PATH", str(toy_python.parent), prepend=os.pathsep)
    return toy_python
