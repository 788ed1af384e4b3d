"""Compiles a captured module. The probe watches this as it watched the program."""

import sys

import toyc

with open(sys.argv[1], "rb") as file:
    content = file.read()
if b"\0" in content:
    sys.exit("cannot replay: the module is not text")
toyc.compile(content.decode())
