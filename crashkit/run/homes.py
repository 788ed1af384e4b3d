"""A home folder for a confined run: it shows what the user's holds, and takes the new files."""

from __future__ import annotations

import contextlib
import itertools
import os
import site
from pathlib import Path

from crashkit.run.plan import Confinement

_BASES = {"XDG_CACHE_HOME": ".cache", "XDG_CONFIG_HOME": ".config"}
_REWRITTEN = ("CUDA_CACHE_PATH", "MPLCONFIGDIR", "NUMBA_CACHE_DIR", "TRITON_CACHE_DIR", "IPYTHONDIR")
"""Their libraries write to the folders that exist already, which a link would keep read-only."""
_MAX_LINKS = 2_000


def furnish(confinement: Confinement) -> dict[str, str]:
    """Make the folders, unless an earlier run has. Returns the variables that lead to them."""
    caches, real = confinement.caches.absolute(), Path(os.path.expanduser("~"))
    home, temporary = caches / "home", confinement.scratch.absolute() / "tmp"
    temporary.mkdir(parents=True, exist_ok=True)
    if not (caches / "furnished").exists():
        for variable, name in _BASES.items():
            _mirror(Path(os.environ.get(variable) or real / name), home / name)
        _mirror(real, home)
        (caches / "furnished").touch()
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(temporary)),
        **{variable: str(home / name) for variable, name in _BASES.items()},
        **{variable: str(caches / variable.lower()) for variable in _REWRITTEN},
    }


def _mirror(original: Path, mirror: Path) -> None:
    mirror.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(OSError), os.scandir(original.absolute()) as entries:
        for entry in itertools.islice(entries, _MAX_LINKS):
            with contextlib.suppress(FileExistsError):
                (mirror / entry.name).symlink_to(entry.path)
