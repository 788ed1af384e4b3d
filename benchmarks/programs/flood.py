"""Prints 1 GB, as lines and then as bytes that are no text, and fails an assertion."""

import os
import sys

out = sys.stderr.buffer
out.write(b"the start\n")
for chunk in (
    b"step 1234: loss 0.5678, rate 0.00012, 99 items/s.\n" * 20_000,
    bytes(range(128, 253)) * 8_000,
):
    for _ in range(500):
        out.write(chunk)
out.write(b"\nflood: flood.cc:1: int main(): Assertion `the end' failed.\n")
out.flush()
os.abort()
