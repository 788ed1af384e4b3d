"""The test that an outside reducer runs. It hands the candidate to the crashkit that started the reducer.

Usage: python ask.py QUESTIONS ANSWERS CANDIDATE, where the first two are named pipes.
"""

import os
import sys

with open(sys.argv[1], "wb", 0) as questions, open(sys.argv[2], "rb", 0) as answers:
    questions.write(os.fsencode(os.path.abspath(sys.argv[3])) + b"\n")
    sys.exit(answers.read(1) != b"y")
