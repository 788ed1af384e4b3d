"""Loads plugins, built in or not, from their entry points. A broken one gives a warning and is left out."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, TypeVar, cast

import pluggy

from crashkit import hookspecs
from crashkit.errors import CrashkitError, CrashkitWarning

if TYPE_CHECKING:
    from crashkit.frontend import Frontend
    from crashkit.language import Language
    from crashkit.logs.rules import LogRule

T = TypeVar("T")


@functools.cache
def manager() -> pluggy.PluginManager:
    plugins = pluggy.PluginManager("crashkit")
    plugins.add_hookspecs(hookspecs)
    for entry in sorted(entry_points(group="crashkit"), key=lambda entry: entry.name):
        try:
            plugins.register(entry.load(), entry.name)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin's import may do anything
            if plugins.get_plugin(entry.name) is not None and isinstance(error, pluggy.PluginValidationError):
                plugins.unregister(name=entry.name)
            _warn(entry.name, error)
    return plugins


def collect(hook: str, expected: type[T]) -> list[T]:
    """What every plugin returns for a hook. Each is called alone, so that one cannot spoil the rest."""
    results: list[T] = []
    for implementation in getattr(manager().hook, hook).get_hookimpls():
        try:
            returned = list(implementation.function() or ())
            for each in returned:
                if not isinstance(each, expected) or not isinstance(getattr(each, "name", None), str):
                    raise TypeError(f"{hook} must return {expected.__name__} objects that have a name")
        except Exception as error:  # noqa: BLE001
            _warn(implementation.plugin_name, error)
        else:
            results += returned
    return results


@functools.cache
def frontends() -> tuple[Frontend, ...]:
    from crashkit.frontend import Frontend

    return tuple(collect("crashkit_frontends", Frontend))


@functools.cache
def languages() -> tuple[Language, ...]:
    """The frontends that have a language of their own."""
    from crashkit.language import Language

    return tuple(each for each in frontends() if isinstance(each, Language))


def find_language(name: str | None) -> Language | None:
    return next((each for each in languages() if each.name == name), None)


def language(name: str) -> Language:
    found = find_language(name)
    if found is None:
        raise CrashkitError(f"no installed plugin runs {name} programs.")
    return found


@functools.cache
def log_rules() -> tuple[LogRule, ...]:
    from crashkit.logs.formats import RULES
    from crashkit.logs.rules import LogRule

    return (*collect("crashkit_log_rules", LogRule), *RULES)


def find_frontend(name: str | None) -> Frontend | None:
    return next((each for each in frontends() if each.name == name), None)


def frontend(name: str) -> Frontend:
    found = find_frontend(name)
    if found is None:
        known = ", ".join(each.name for each in frontends()) or "none"
        raise CrashkitError(f"unknown frontend {name!r}. Installed frontends: {known}.")
    return found


def ability(frontend: Frontend | None, protocol: Callable[..., T]) -> T | None:
    """What implements a protocol for the frontend: a module that it names, or the frontend itself."""
    assert isinstance(protocol, type)  # Typed as a callable, since a protocol is not a concrete type.
    module = frontend.abilities.get(protocol.__name__) if frontend else None
    if frontend is None or module is None:
        return cast(T, frontend) if isinstance(frontend, protocol) else None
    try:
        found = import_module(module)
        if not isinstance(found, protocol):
            raise TypeError(f"{module} does not implement {protocol.__name__}")
    except Exception as error:  # noqa: BLE001
        _warn(frontend.name, error)
        return None
    return cast(T, found)


def outermost(names: Iterable[str]) -> Frontend | None:
    """Of the frontends that a program uses, the one that it is reported as."""
    used = list(filter(None, map(find_frontend, names)))
    underneath = {name for each in used for name in each.builds_on}
    return next((each for each in used if each.name not in underneath), None)


def _warn(plugin: str, error: BaseException) -> None:
    reason = str(error).partition("\n")[0]
    warnings.warn(
        f"plugin {plugin!r} is broken and was left out: {type(error).__name__}: {reason}", CrashkitWarning, 2
    )
