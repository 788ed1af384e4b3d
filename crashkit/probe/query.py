"""Prints what an interpreter has. Usage: python query.py SCRIPT_FOLDER MODULE..."""

import json
import sys
from importlib.util import find_spec


def main() -> None:
    if sys.path and __file__.startswith(sys.path[0]):
        del sys.path[0]
    search_path = list(sys.path)
    sys.path[:0] = filter(None, sys.argv[1:2])
    specs = {name: find_spec(name) for name in sys.argv[2:]}
    # A folder that merely has the name, such as `jax/` among a user's experiments, is no installation.
    missing = [name for name, spec in specs.items() if spec is None or spec.origin is None]
    version = "{}.{}.{}".format(*sys.version_info)
    sys.stdout.write("\n" + json.dumps({"version": version, "search_path": search_path, "missing": missing}))


if __name__ == "__main__" and sys.version_info[:2] not in [(3, minor) for minor in range(8)]:
    main()
