"""Every check of the project. `nox` runs them all; `nox -l` lists them."""

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
nox.options.error_on_missing_interpreters = True
nox.options.sessions = ["lint", "types", "tests", "jax", "catalyst", "julia", "juliacall", "packaging"]


def _pytest(session: nox.Session, *folders: str) -> None:
    session.install("-e", ".[dev]")
    session.run("pytest", "-n", "auto", "--dist", "worksteal", *folders, *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Style, and the direction of imports."""
    session.install("-e", ".[dev]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", "--no-logo")


@nox.session
def types(session: nox.Session) -> None:
    """Strict mypy on the source."""
    session.install("-e", ".[dev]")
    session.run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """The core, which needs no compiler."""
    _pytest(session, "tests/core")


@nox.session
def jax(session: nox.Session) -> None:
    """The JAX plugin, on real releases of JAX."""
    _pytest(session, "tests/jax")


@nox.session
def catalyst(session: nox.Session) -> None:
    """The Catalyst plugin, on real releases of Catalyst."""
    _pytest(session, "tests/catalyst")


@nox.session
def julia(session: nox.Session) -> None:
    """The Julia plugin, on real releases of Julia. It needs juliaup, micromamba, mamba or conda."""
    _pytest(session, "tests/julia")


@nox.session
def juliacall(session: nox.Session) -> None:
    """The Julia plugin, under the real juliacall."""
    _pytest(session, "tests/juliacall")


@nox.session
def packaging(session: nox.Session) -> None:
    """The wheel, a git URL and the example plugin, installed outside the checkout."""
    _pytest(session, "tests/packaging")


@nox.session
def benchmarks(session: nox.Session) -> None:
    """Speed and memory, against their targets. Name some after `--` to run only those."""
    session.install("-e", ".[dev]")
    session.run("python", "-m", "benchmarks", *session.posargs)
