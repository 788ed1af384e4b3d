"""Runs the benchmarks named on the command line, or all. Exits 1 if a target is missed."""

import sys
from importlib import import_module
from pathlib import Path


def main() -> int:
    known = [
        path.stem for path in sorted(Path(__file__).parent.glob("*.py")) if "def measure(" in path.read_text()
    ]
    known.remove("__main__")
    if unknown := set(sys.argv[1:]) - set(known):
        print(
            f"error: no benchmark {', '.join(sorted(unknown))}. There are: {', '.join(known)}.",
            file=sys.stderr,
        )
        return 2
    missed = 0
    for name in sys.argv[1:] or known:
        for result in import_module(f"benchmarks.{name}").measure():
            missed += not result.is_met
            print(
                f"{'ok    ' if result.is_met else 'MISSED'} {result.name}: {result.value:.3g} {result.unit} "
                f"(at most {result.limit:g}); {result.detail}",
                flush=True,
            )
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
