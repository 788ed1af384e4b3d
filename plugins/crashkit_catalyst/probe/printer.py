"""Runs some passes, and writes the module after them to the file `printed`.

Usage: python printer.py JOB, as for driver.py.
"""

import json
import os
import runpy
import subprocess
import sys

_versions = runpy.run_path(os.path.join(os.path.dirname(__file__), "versions.py"))
_job = json.loads(sys.argv[1])
with open("printed", "wb") as _output:
    _command = [_versions["compiler_path"](), *_job["arguments"], _job["module"]]
    sys.exit(subprocess.run(_command, stdout=_output, check=False).returncode and 1)
