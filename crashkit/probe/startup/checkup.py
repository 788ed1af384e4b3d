"""Imports modules one by one, then calls a probe's `check(tell)`. Usage: python checkup.py PROBE MODULE...

Each step is on disk before it starts, since a broken import may kill the process or never return.
"""

import faulthandler
import os
import runpy
import sys
import traceback
from importlib import import_module


def tell(name: str, value: object) -> None:
    with open(os.environ["CRASHKIT_ANSWERS"], "a", encoding="utf-8", errors="replace") as answers:
        answers.write("{}\t{}\n".format(name, " ".join(str(value).split())))


def main() -> None:
    if sys.path and os.path.realpath(sys.path[0]) == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
    faulthandler.enable()
    try:
        for name in sys.argv[2:]:
            tell("step", f"import {name}")
            import_module(name)
        runpy.run_path(sys.argv[1])["check"](tell)
    except Exception as error:  # noqa: BLE001 - whatever a broken installation raises
        traceback.print_exc()
        tell("error", f"{type(error).__name__}: {error}")
        cause = error.__cause__ or error
        if isinstance(cause, ModuleNotFoundError) and cause.name:
            tell("missing module", cause.name)
        files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
        packaged = [each for each in files if "-packages" in each and each not in (__file__, sys.argv[1])]
        if packaged:
            tell("failing file", packaged[-1])
        sys.exit(1)
    tell("done", "")


if __name__ == "__main__":
    main()
