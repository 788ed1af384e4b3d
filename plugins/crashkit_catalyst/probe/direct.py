"""Becomes the compiler, so that what it says reaches the log at once. Usage: python direct.py JOB"""

import json
import os
import runpy
import sys

_compiler = runpy.run_path(os.path.join(os.path.dirname(__file__), "versions.py"))["compiler_path"]()
_job = json.loads(sys.argv[1])
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
os.execv(_compiler, [_compiler, *_job["arguments"], _job["module"]])
