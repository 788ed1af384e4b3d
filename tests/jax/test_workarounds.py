"""`workaround` on the real XLA."""

import json
import subprocess
from pathlib import Path

from support import REPRODUCERS, ROOT, capture, cli_json, python_of
from workaround_support import by_name, run_with


def test_the_transposed_product_gets_the_flag_the_option_the_barrier_and_a_release():
    python, fixed = python_of("jax-0.10.2"), python_of("jax-0.12.1")
    program, own = REPRODUCERS / "jax" / "dot-transpose" / "program.py", "--xla_cpu_enable_fast_math=false"
    capture("--no-check", "--python", python, program, env={"XLA_FLAGS": own})
    found = by_name(cli_json("workaround", "b"))
    assert list(found) == ["pass", "pass-in-one-jit", "barrier", "release"]
    assert all(each["compared"] and each["ran"] == "to-end" for each in found.values())
    assert found["pass"]["env"] == {"XLA_FLAGS": f"{own} --xla_disable_hlo_passes=algsimp"}
    assert "(lax.optimization_barrier(left.transpose(rotation)), right" in found["barrier"]["diff"]
    assert found["release"]["install"] == "pip install jax==0.12.1 jaxlib==0.12.1"
    for each in found.values():
        assert run_with(each, fixed if each["kind"] == "release" else python, program) == "(5, 7, 2, 6, 4)\n"


def test_wrong_numbers_are_told_from_rounding_and_from_chaos():
    command = [python_of("jax-0.10.2"), Path(__file__).parent / "programs" / "judge_results.py", ROOT]
    verdicts = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert {name for name, agrees in verdicts.items() if agrees} == {"right", "rounded", "chaotic"}
