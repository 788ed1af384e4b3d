"""The real juliacall on a machine that reaches no Julia registry.

PythonCall.jl comes from juliacall's source distribution, and its four dependencies from `juliacall/standins`.
"""

import fcntl
import hashlib
import shutil
import subprocess
import tarfile
import tomllib

from crashkit.run import environments
from support import ROOT

VERSION = "0.9.37"
STANDINS = ROOT / "tests" / "juliacall" / "standins"


def python():
    return environments.ensure(environments.Pins.of([f"juliacall=={VERSION}", "pip==25.2"])).python


def variables(julia):
    """Those under which `import juliacall` works. The project and its compiled code are kept between runs."""
    content = b"".join(path.read_bytes() for path in sorted(STANDINS.rglob("*.jl")))
    folder = (
        environments.root().parent / f"test-juliacall-{VERSION}-{hashlib.sha256(content).hexdigest()[:8]}"
    )
    folder.mkdir(parents=True, exist_ok=True)
    found = {
        "PYTHON_JULIACALL_EXE": str(julia),
        "PYTHON_JULIACALL_PROJECT": str(folder / "project"),
        "JULIA_DEPOT_PATH": f"{folder / 'depot'}:",
        "PYTHON_JULIAPKG_OFFLINE": "yes",
        "JULIA_PKG_OFFLINE": "true",
    }
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "project" / "Manifest.toml").exists():
            _write_project(folder)
        subprocess.run(["env", *map("=".join, found.items()), python(), "-c", "import juliacall"], check=True)
    return found


def _write_project(folder):
    download = ["download", "-q", "--no-deps", "--no-binary=juliacall", f"juliacall=={VERSION}", "-d", folder]
    subprocess.run([python(), "-m", "pip", *download], check=True)
    with tarfile.open(folder / f"juliacall-{VERSION}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    packages = folder / "packages"
    shutil.rmtree(packages, ignore_errors=True)
    shutil.copytree(STANDINS, packages)
    (folder / f"juliacall-{VERSION}").rename(packages / "PythonCall")

    described = tomllib.loads((packages / "PythonCall" / "Project.toml").read_text())
    needs = {name: uuid for name, uuid in described["deps"].items() if name != "CondaPkg"}
    manifest = ['manifest_format = "2.0"']
    for name, uuid in {**needs, "PythonCall": described["uuid"]}.items():
        manifest += [f"[[deps.{name}]]", f'uuid = "{uuid}"']
        manifest += [f'path = "../packages/{name}"'] if (packages / name).exists() else []
    manifest += [f'version = "{VERSION}"', f"deps = {list(needs)}".replace("'", '"')]
    (folder / "project").mkdir(exist_ok=True)
    (folder / "project" / "Project.toml").write_text(f'[deps]\nPythonCall = "{described["uuid"]}"\n')
    (folder / "project" / "Manifest.toml").write_text("\n".join(manifest) + "\n")
