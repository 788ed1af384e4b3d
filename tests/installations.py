"""Broken installations, made cheaply: virtual environments of links into pinned ones, and stand-in packages."""

from pathlib import Path

from support import cli_json, write


def venv(python, name="venv"):
    """An empty environment of the same Python. Returns its interpreter and its site-packages."""
    folder, base = Path(name).absolute(), Path(python).resolve()
    (library,) = Path(python).parent.parent.glob("lib/python3.*/")
    site = folder / "lib" / library.name / "site-packages"
    site.mkdir(parents=True)
    write(folder / "pyvenv.cfg", f"home = {base.parent}\ninclude-system-site-packages = false\n")
    (folder / "bin").mkdir()
    (folder / "bin" / "python").symlink_to(base)
    return folder / "bin" / "python", site


def overlay(python, *, without=(), taking=None):
    """What `python` has, less the entries that start with `without`, or with those of `taking` in their place.

    The links lie outside site-packages, so that no installer can change a pinned environment through them.
    """
    own, site = venv(python)
    links = Path("links", "site-packages").absolute()
    links.mkdir(parents=True)
    entries = [each for each in _entries(python) if not each.name.startswith(without)]
    entries += [each for each in _entries(taking) if each.name.startswith(without)] if taking else []
    for each in entries:
        (links / each.name).symlink_to(each)
    for each in python.parent.iterdir():
        if not (own.parent / each.name).exists():
            (own.parent / each.name).symlink_to(each)
    (site / "links.pth").write_text(f"{links}\n")
    return own


def _entries(python):
    return sorted(python.parent.parent.glob("lib/*/site-packages/*"))


def stand_in(site, name, version, *requires, module=None, code="", installer="uv"):
    """A package's metadata, and a module with `code` if one is named."""
    metadata = site / f"{name.replace('-', '_')}-{version}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    write(metadata / "METADATA", "\n".join([*lines, *(f"Requires-Dist: {each}" for each in requires)]) + "\n")
    write(metadata / "INSTALLER", installer)
    write(metadata / "RECORD", f"{module}/__init__.py,,\n" if module else "")
    if module:
        write(site / module / "__init__.py", code)


def program(path, text):
    path = write(path, f"#!/bin/sh\n{text}\n").absolute()
    path.chmod(0o755)
    return path


def problems(*args, **options):
    """The doctor's, by the name of the check."""
    found = cli_json("doctor", *args, **options)["problems"]
    by_check = {each["check"]: each for each in found}
    assert len(by_check) == len(found), found
    return by_check
