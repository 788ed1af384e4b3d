"""A toy compiler. A module is lines of text, and some lines make it fail as real compilers do."""

import ctypes
import os
import time


class ToyError(Exception):
    pass


def compile(module: str, name: str = "main") -> int:
    for line in module.splitlines():
        operation, _, text = line.partition(" ")
        if operation == "reject":
            raise ToyError(f"[lower.cc:7] {text}")
        if operation == "assert":
            os.write(2, f"toyc: lower.cc:42: void lower(): Assertion `{text}' failed.\n".encode())
            os.abort()
        if operation == "segfault":
            ctypes.string_at(1)
        if operation == "hang":
            time.sleep(3600)
        if operation == "allocate":
            return len([b"x" * (1 << 20) for _ in range(int(text))])
    return len(module)
