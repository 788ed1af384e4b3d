"""What differs between Catalyst releases and installations, chosen by feature."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
from importlib.util import find_spec
from typing import Any, Iterable


def flatten(arguments: Iterable[Any]) -> list[str]:
    """Catalyst passes an option and its value either as two words or as a pair."""
    return [str(word) for each in arguments for word in ([each] if isinstance(each, str) else each)]


def pipeline_arguments(compiler_module: Any, options: Any) -> list[str]:
    return ["-verify-each=false", *flatten(compiler_module._options_to_cli_flags(options))]


def module_name(text: str | bytes) -> str:
    head = text[:4096] if isinstance(text, str) else text[:4096].decode(errors="replace")
    found = re.search(r'module @"?([^\s"{]+)', head)
    return found[1] if found else "module"


def site_packages() -> str:
    spec = find_spec("catalyst")
    return os.path.dirname(os.path.dirname(spec.origin)) if spec and spec.origin else ""


def compiler_path() -> str:
    """Where a wheel puts the compiler. Importing Catalyst to ask takes seconds, so that comes last."""
    for folder in (sysconfig.get_path("scripts"), os.path.dirname(sys.executable)):
        if os.path.isfile(os.path.join(folder, "catalyst")):
            return os.path.join(folder, "catalyst")
    from catalyst.utils.runtime_environment import get_cli_path

    return str(get_cli_path())
