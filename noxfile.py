"""Every check of the project. `nox` runs those that fit its time; `nox -l` lists them."""

import os
import shutil
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nox

nox.needs_version = ">=2026.10.20"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
nox.options.error_on_missing_interpreters = True
# Many tests wait for a limit or a single process, so one session alone leaves cores idle.
nox.options.allow_parallel = True
nox.options.parallel = 2
# With `slow` and every environment's own session too, `nox` would take too long on two cores. The longest come first.
nox.options.sessions = [
    *("lint", "types", "catalyst(plugin)", "jax(plugin)", "tests", "julia(plugin)", "matrix"),
    *("jax-tpu", "jax-cuda", "juliacall", "packaging", "browser"),
]

ENVIRONMENTS = tomllib.loads((Path(__file__).parent / "reproducers" / "environments.toml").read_text())
FRONTENDS = list(dict.fromkeys(each["frontend"] for each in ENVIRONMENTS.values()))
ACCELERATORS = {"jax-tpu": "jax-0.10.2-tpu", "jax-cuda": "jax-0.10.2-cuda"}
"""Sessions, and the environment that each has to itself."""
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
PLUGIN = "plugin"
"""In place of an environment: the plugin's own tests, which choose theirs."""


def _install(session: nox.Session, extras: str = "[dev]") -> None:
    """Bytecode is kept, since the tests start crashkit hundreds of times."""
    session.env["PYTHONDONTWRITEBYTECODE"] = None
    session.install("-q", "-e", f".{extras}")


def _pytest(session: nox.Session, folder: str, marks: str = "not slow") -> None:
    _install(session)
    session.run("pytest", "-q", "-n", "auto", "--dist", "worksteal", "-m", marks, folder, *session.posargs)


def _reports(name: str) -> list[str]:
    formats = {"--junit": "xml", "--markdown": "md", "--html": "html"}
    return [f"{option}=results/{name}.{end}" for option, end in formats.items()]


def _matrix(session: nox.Session, frontend: str, environment: str) -> None:
    _install(session, "")
    reports = _reports(f"{frontend}-{environment.removeprefix(f'{frontend}-')}")
    session.run("crashkit", "matrix", "--frontend", frontend, "-e", environment, *reports, *session.posargs)


def _frontend(session: nox.Session, frontend: str, environment: str) -> None:
    if environment == PLUGIN:
        _pytest(session, f"tests/{frontend}")
    else:
        _matrix(session, frontend, environment)


def _accelerator(session: nox.Session) -> None:
    _pytest(session, f"tests/{session.name.replace('-', '_')}")
    if not session.posargs:
        _matrix(session, "jax", ACCELERATORS[session.name])


def _get_chromium(session: nox.Session) -> None:
    if any(map(shutil.which, BROWSERS)):
        return
    if shutil.which("apt-get") is None:
        session.error("the page's tests need Chromium or Chrome on the path.")
    apt = [*(["sudo"] if os.geteuid() else []), "apt-get", "-qq"]
    session.run(*apt, "update", external=True)
    session.run(*apt, "install", "-y", "--no-install-recommends", "chromium", external=True, silent=True)


def _for_each_environment_of(frontend: str) -> Callable[[Any], Any]:
    own = [name for name, each in ENVIRONMENTS.items() if each["frontend"] == frontend]
    names = [PLUGIN, *(name for name in own if name not in ACCELERATORS.values())]
    return nox.parametrize("environment", names, ids=names)


@nox.session
def lint(session: nox.Session) -> None:
    """Style, and the direction of imports."""
    _install(session)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", "--no-logo")


@nox.session
def types(session: nox.Session) -> None:
    """Strict mypy on the source."""
    _install(session)
    session.run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """The core, which needs no compiler."""
    _pytest(session, "tests/core")


@nox.session
@_for_each_environment_of("jax")
def jax(session: nox.Session, environment: str) -> None:
    """The JAX plugin's tests, or the JAX cases in one environment."""
    _frontend(session, "jax", environment)


@nox.session(name="jax-tpu")
def jax_tpu(session: nox.Session) -> None:
    """The real XLA:TPU and Mosaic compilers, without a TPU."""
    _accelerator(session)


@nox.session(name="jax-cuda")
def jax_cuda(session: nox.Session) -> None:
    """The real XLA:GPU compiler and ptxas, without a GPU."""
    _accelerator(session)


@nox.session
@_for_each_environment_of("catalyst")
def catalyst(session: nox.Session, environment: str) -> None:
    """The Catalyst plugin's tests, or the Catalyst cases in one environment."""
    _frontend(session, "catalyst", environment)


@nox.session
@_for_each_environment_of("julia")
def julia(session: nox.Session, environment: str) -> None:
    """The Julia plugin's tests, or the Julia cases in one environment. Needs micromamba, mamba or conda."""
    _frontend(session, "julia", environment)


@nox.session
def matrix(session: nox.Session) -> None:
    """Each case in one environment where it fails, and in one where it does not."""
    _install(session, "")
    session.run("crashkit", "matrix", "--quick", *_reports("quick"), *session.posargs)


@nox.session
def slow(session: nox.Session) -> None:
    """The plugins' tests that tests/slow.txt lists."""
    _pytest(session, "tests", "slow")


@nox.session
def juliacall(session: nox.Session) -> None:
    """The Julia plugin, under the real juliacall."""
    _pytest(session, "tests/juliacall")


@nox.session
def browser(session: nox.Session) -> None:
    """The report's page, in headless Chromium. Installs that with apt if it is missing."""
    _get_chromium(session)
    _pytest(session, "tests/browser")


@nox.session
def packaging(session: nox.Session) -> None:
    """A wheel, a git URL and the example plugin, installed outside the checkout."""
    _pytest(session, "tests/packaging")


@nox.session(default=False)
@nox.parametrize("frontend", FRONTENDS, ids=FRONTENDS)
def newest(session: nox.Session, frontend: str) -> None:
    """A frontend's cases on its newest release, whichever that is today."""
    _matrix(session, frontend, "newest")


@nox.session(default=False, allow_parallel=False)
def benchmarks(session: nox.Session) -> None:
    """Speed and memory, against their targets. Name some after `--` to run only those."""
    _install(session)
    session.run("python", "-m", "benchmarks", *session.posargs)
