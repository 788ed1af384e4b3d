"""Chooses the interpreter that replays a bundle."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from crashkit import plugins, trust
from crashkit.abilities.backends import Backends, Needs
from crashkit.bundle import Bundle
from crashkit.errors import CrashkitError
from crashkit.evidence.packages import Packages
from crashkit.language import Choice, HasStandIn, Language
from crashkit.run import environments, interpreters
from crashkit.run.environments import Pins, Progress

_EXACT_PIN = re.compile(r"[a-z0-9][a-z0-9-]*==[\w.!+]+")


@dataclass(frozen=True)
class Target:
    interpreter: Path
    versions: dict[str, str]

    @classmethod
    def of(cls, interpreter: Path) -> Target:
        info = interpreters.ask(interpreter)
        return cls(interpreter, Packages(info.search_path, info.version).versions)

    def has(self, pins: dict[str, str]) -> bool:
        return pins.items() <= self.versions.items()


def compiler_versions(bundle: Bundle) -> dict[str, str]:
    """The recorded versions of the packages that define the compiler."""
    frontend = plugins.find_frontend(bundle.crash.frontend)
    packages = bundle.crash.environment.packages
    return {name: packages[name] for name in (frontend.distributions if frontend else ()) if name in packages}


def backends_of(bundle: Bundle) -> Backends | None:
    return plugins.ability(plugins.find_frontend(bundle.crash.frontend), Backends)


def needs_of(bundle: Bundle) -> Needs:
    backends = backends_of(bundle)
    return (
        backends.needs(bundle)
        if backends
        else Needs(requirements=bundle.crash.environment.compiler_requirements)
    )


def missing_device(bundle: Bundle) -> str | None:
    """Why a rerun of the program that does not fail shows nothing, if that is for want of a device."""
    backends = backends_of(bundle)
    return backends.missing_device(bundle) if backends else None


def given(bundle: Bundle, python: str | Path, *, with_backend: bool = True) -> Target:
    """`with_backend` asks for the compiler of the bundle's accelerator too, if it has a module for one."""
    interpreter = interpreters.resolve(python)
    frontend = plugins.find_frontend(bundle.crash.frontend)
    if frontend and frontend.module and interpreters.ask(interpreter, [frontend.module]).missing:
        raise CrashkitError(
            f"{interpreter} has no {frontend.module}. Install it there, or leave out --python to use the "
            "recorded versions."
        )
    target = Target.of(interpreter)
    if with_backend and bundle.crash.ir and not (needs := needs_of(bundle)).is_met_by(target.versions):
        raise CrashkitError(
            f"{interpreter} has no {needs.name}. Install {needs.install} there, or leave out --python."
        )
    return target


def check_pins(bundle: Bundle) -> None:
    """A URL or an option among them could bring in anything."""
    environment = bundle.crash.environment
    if not all(map(_EXACT_PIN.fullmatch, (*environment.requirements, *environment.compiler_requirements))):
        raise CrashkitError(
            f"the bundle {bundle.path} is damaged: its requirements are not all name==version."
        )


def recorded(
    bundle: Bundle, *, for_program: bool, trusted: bool, progress: Progress, needs: Needs | None = None
) -> Target:
    """An interpreter with the recorded versions: one that is here already, or else a new environment.

    `needs` are those of another back end than the bundle's own.
    """
    environment = bundle.crash.environment
    check_pins(bundle)
    needs = Needs(requirements=environment.requirements) if for_program else needs or needs_of(bundle)
    requirements, wanted = needs.requirements, {**compiler_versions(bundle), **needs.versions}
    if for_program:
        wanted |= {name: version for name, _, version in (pin.partition("==") for pin in requirements)}
    minor = re.match(r"\d+\.\d+", environment.interpreter.version if environment.interpreter else "")
    pins = Pins.of(requirements, f"=={minor[0]}.*" if minor else None)
    for interpreter in _at_hand(bundle, pins):
        with contextlib.suppress(CrashkitError):
            if (target := Target.of(interpreter)).has(wanted) and needs.is_met_by(target.versions):
                return target
    if not requirements:
        having = f" with {needs.install} installed" if needs.install else ""
        raise CrashkitError(
            f"{bundle.path} pins nothing to rebuild its environment from. Give --python{having}."
        )
    trust.require(bundle, trusted, f"install the {len(requirements)} packages that it pins")
    return Target.of(environments.ensure(pins, progress, wheels_only=True).python)


def language_of(bundle: Bundle, *, for_program: bool) -> Language | None:
    """The language whose own interpreter the replay needs. A program that embeds one needs its Python."""
    crash = bundle.crash
    if not for_program:
        return plugins.find_language(crash.frontend)
    return plugins.find_language(
        crash.environment.interpreter.language if crash.environment.interpreter else None
    )


def chosen(bundle: Bundle, choice: Choice, progress: Progress) -> Target:
    if choice.language != bundle.crash.frontend:
        raise CrashkitError(
            f"{bundle.path} is not a {choice.language} bundle. Leave out --{choice.language}."
        )
    language = plugins.language(choice.language)
    return _release(language, language.interpreter(choice.interpreter, progress))


def recorded_release(
    bundle: Bundle, language: Language, *, for_program: bool, trusted: bool, progress: Progress
) -> Target:
    """The language's interpreter of the recorded version. For a module, a stand-in will do if there is none."""
    interpreter = bundle.crash.environment.interpreter_of(language.name)
    if interpreter is None:
        raise CrashkitError(
            f"{bundle.path} does not say which {language.name} it ran on. Give --{language.name}."
        )
    if interpreter.executable and trust.is_own(bundle):  # A stranger's path is a command.
        with contextlib.suppress(CrashkitError):
            if (target := _release(language, Path(interpreter.executable))).has(
                {language.name: interpreter.version}
            ):
                return target
    if found := language.installed(interpreter.version):
        return _release(language, found)
    trust.require(bundle, trusted, f"install {language.name} {interpreter.version}")
    try:
        return _release(language, language.release(interpreter.version, progress))
    except CrashkitError:
        if (
            not for_program
            and isinstance(language, HasStandIn)
            and (tool := language.stand_in(bundle, progress))
        ):
            return Target(tool, {})
        raise


def _release(language: Language, interpreter: Path) -> Target:
    return Target(interpreter, {language.name: language.version_of(interpreter)})


def _at_hand(bundle: Bundle, pins: Pins) -> Iterator[Path]:
    interpreter = bundle.crash.environment.interpreter
    if interpreter and interpreter.executable and trust.is_own(bundle):  # A stranger's path is a command.
        yield Path(interpreter.executable)
    if exact := environments.find(pins):
        yield exact.python
    yield from interpreters.active()
    for name, version in list(compiler_versions(bundle).items())[:1]:
        metadata = f"lib/*/site-packages/{name.replace('-', '_')}-{version.replace('/', '')}.dist-info"
        yield from (each.python for each in environments.cached() if any(each.folder.glob(metadata)))
