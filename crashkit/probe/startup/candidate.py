"""Runs one candidate of a source reduction. Usage: python candidate.py JOB, where JOB is a JSON file."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crashkit.probe.source import candidate
else:
    from crashkit_probe.source import candidate

if __name__ == "__main__":
    candidate.main(sys.argv[1])
