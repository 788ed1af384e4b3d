"""The reference of a toy module is its own word: it is wrong if it says so, and may kill the process."""

import functools
import os

from crashkit_probe_witness import Agreement, current


def attach(probe):
    def judge(module):
        if "fatal reference" in module:
            os.abort()
        is_right = "wrong" not in module
        return Agreement(is_right, "the numbers agree" if is_right else "the numbers differ")

    def compile(original, module, name="main"):
        is_wanted = current().wants(name)
        result = original(module, name)
        if is_wanted:
            current().compare(functools.partial(judge, module))
        return result

    # It must lie around the toy's own probe, as a call of a jitted function lies around its compilation.
    def around_the_probe(original, owner, name, wrapper):
        original(owner, name, wrapper)
        original(owner, name, compile)

    probe.intercept = functools.partial(around_the_probe, probe.intercept)
