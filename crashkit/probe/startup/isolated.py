"""Runs a program under the probe where `-I`, `-E` or `-S` keeps Python from loading `sitecustomize`.

Usage: python FLAGS isolated.py (SCRIPT | -m MODULE | -c CODE) ARGS...
"""

import os
import runpy
import sys


def main() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    has_script_path = bool(sys.path) and os.path.realpath(sys.path[0]) == os.path.realpath(here)
    runpy.run_path(os.path.join(here, "sitecustomize.py"))
    del sys.argv[0]
    form = sys.argv[0]
    if has_script_path:
        sys.path.insert(0, {"-m": os.getcwd(), "-c": ""}.get(form, os.path.dirname(os.path.realpath(form))))
    if form == "-m":
        runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
    elif form == "-c":
        program = sys.modules["__main__"] = type(sys)("__main__")
        exec(compile(sys.argv.pop(1), "<string>", "exec"), vars(program))
    else:
        runpy.run_path(form, run_name="__main__")


if __name__ == "__main__":
    main()
