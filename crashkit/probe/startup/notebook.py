"""Runs a notebook's cells in order, as one script. Usage: python notebook.py NOTEBOOK ARGS..."""

import linecache
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crashkit.probe import notebooks
else:
    from crashkit_probe import notebooks


def main() -> None:
    del sys.argv[0]
    text, name = notebooks.script_of(sys.argv[0]), notebooks.script_path(os.path.abspath(sys.argv[0]))
    # Tracebacks look for the source there, and so do the frameworks that read a function's text.
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    sys.path[0] = os.getcwd()
    program = sys.modules["__main__"] = type(sys)("__main__")
    exec(compile(text, name, "exec"), vars(program))


if __name__ == "__main__":
    main()
