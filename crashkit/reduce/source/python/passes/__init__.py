"""The passes for Python. Each goes over the best script once."""

from crashkit.reduce.engine import Problem
from crashkit.reduce.source.python.script import Script

ScriptProblem = Problem[Script]
