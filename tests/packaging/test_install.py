"""crashkit as users get it: installed with pip, and used outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from support import ROOT, failing_module, line_of, python_of, write


def run(*command, check=True):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert not (check and result.returncode), result.stderr
    return result


def copy_of_checkout():
    """The files as they are now, committed or not, in a repository of their own."""
    listed = run("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).is_file():
            Path("clone", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path("clone", name))
    identity = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for step in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "All")):
        run("git", "-C", "clone", *step)
    return Path("clone").absolute()


def install(*sources):
    run(find_uv_bin(), "venv", "--python", sys.executable, "venv")
    run(find_uv_bin(), "pip", "install", "--python", "venv", *sources)
    return Path("venv/bin/crashkit").absolute()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installation_does_the_main_job(source):
    clone = copy_of_checkout()
    if source == "wheel":
        run(find_uv_bin(), "build", "--out-dir", "dist", clone)  # By way of the source distribution.
        crashkit = install(*Path("dist").glob("*.whl"))
    else:
        run(sys.executable, "-m", "venv", "venv")
        run("venv/bin/pip", "install", f"git+file://{clone}")
        crashkit = Path("venv/bin/crashkit").absolute()
    shutil.rmtree(clone)
    python_of("catalyst-0.13.0")

    advice = run(crashkit, "capture", "--frontend", "catalyst", check=False).stderr
    example = advice.partition("For example: crashkit ")[2].split()
    result = run(crashkit, *example, check=False)

    assert result.returncode == 1
    screen = "\n".join(result.stderr.splitlines()[-20:])
    (bundle,) = Path("crashes").iterdir()
    own_line = f"program.py:{line_of(example[-1], 'slope =')}"
    for expected in ("invalid qfunc symbol in adjoint op", "ConversionPatterns.cpp:225", "SIGABRT", own_line):
        assert expected in screen
    for expected in ("slope = qml.qjit(", "pennylane-catalyst 0.13.0", str(bundle)):
        assert expected in screen
    assert failing_module(bundle).startswith("module @grad.squared_error")
    assert run(crashkit, "replay").stdout.startswith("same: the module alone")


def test_the_documented_plugin_installs_and_works():
    clone = copy_of_checkout()
    crashkit = install(clone, clone / "docs" / "example-plugin")
    write(
        "p.py", "import toyc\ntoyc.compile('add 1')\ntoyc.compile('reject loops are not supported', 'kernel')"
    )
    shown = run(crashkit, "capture", "p.py", check=False).stderr
    assert "toy: unsupported while compiling kernel" in shown
    assert run(crashkit, "replay").stdout.startswith("same: the module alone")
    assert "toy-module" in run(crashkit, "--help").stdout
    assert run(crashkit, "toy-module").stdout == "reject loops are not supported\n"
