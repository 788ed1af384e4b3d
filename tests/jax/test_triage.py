import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

import crashkit
from crashkit.abilities.triage import Family
from crashkit.api.triaging import triage
from crashkit.crash import Limits
from crashkit.diagnostics import bench
from crashkit.diagnostics.advice import advice_for
from crashkit_jax.triage import advice, catalogue, routine
from support import REPRODUCERS, cli, cli_json, line_of, python_of, write

PROGRAMS = Path(__file__).parent / "programs"
PINNED = "jax-0.10.2"


def expected_in(program):
    lines = enumerate(program.read_text().splitlines(), 1)
    return {(found[1], number) for number, line in lines if (found := re.search(r"# finds: (\S+)", line))}


def kinds_and_lines(findings):
    return {(each.kind, each.user_location and each.user_location.line) for each in findings}


def watched(program, environment):
    """The watched run alone, which is where silent faults are found."""
    settings = bench.Settings(python=str(python_of(environment)), limits=Limits(seconds=600))
    ready = bench.of_program(
        [str(program)], settings, Path(tempfile.mkdtemp(dir=Path.cwd())), lambda step: None
    )
    ready.in_place, ready.why_once = True, "this is a test"
    result = ready.triager.triage(ready, None, thorough=False)
    assert result.notes[:-1] == ()
    return result


def switches_of(result):
    return {each["name"]: each["outcome"] for each in result["switches"]}


@pytest.mark.parametrize("environment", ["jax-0.4.30", "jax-0.12.1"])
def test_each_silent_fault_is_found_at_its_line(environment):
    findings = watched(PROGRAMS / "silent_faults.py", environment).findings
    assert kinds_and_lines(findings) == expected_in(PROGRAMS / "silent_faults.py")
    for each in findings:
        compile(each.inspect, "inspect", "exec")


def test_healthy_programs_give_no_finding():
    result = watched(PROGRAMS / "healthy.py", PINNED)
    assert (result.findings, result.failure) == ((), None)


@pytest.mark.parametrize("environment", ["jax-0.4.30", "jax-0.12.1"])
def test_each_error_gets_its_advice_from_the_log(environment):
    program = PROGRAMS / "errors.py"
    subprocess.run([python_of(environment), program], check=True, env={**os.environ, "JAX_PLATFORMS": "cpu"})

    class Sources:
        command = ""

        def read(self, file):
            return Path(file).read_text()

    found = set()
    for log in Path().glob("*.log"):
        crash = crashkit.capture_log(log, output=log.stem).bundle.crash
        found |= kinds_and_lines(advice.advise(crash, log.read_text(), Sources()))
    assert found == expected_in(program)


def test_every_fixed_example_runs():
    examples = sorted(catalogue.EXAMPLES.glob("*.py"))
    named = {(fault.example or kind).replace("-", "_") for kind, fault in catalogue.faults().items()}
    assert {each.stem for each in examples} == named
    assert {fault.family for fault in catalogue.faults().values()} == set(Family)
    program = write("all.py", f"import runpy\nfor path in {list(map(str, examples))}: runpy.run_path(path)")
    variables = {
        **os.environ,
        "JAX_PLATFORMS": "cpu",
        "XLA_FLAGS": "--xla_force_host_platform_device_count=4",
    }
    subprocess.run([python_of(PINNED), program], check=True, env=variables)


@pytest.mark.parametrize(
    ("program", "family", "text"),
    [
        (PROGRAMS / "key_used_twice.py", "key-reuse", "second = "),
        (PROGRAMS / "compile_storm.py", "recompilation", "print("),
        (REPRODUCERS / "jax/branch-on-tracer/program.py", "concretization", "if size"),
        (REPRODUCERS / "jax/mask-changes-shape/program.py", "concretization", "valid = "),
    ],
    ids=lambda value: getattr(value, "parent", None) and f"{value.parent.name}-{value.stem}",
)
def test_a_known_case_gets_its_family_at_its_line(program, family, text):
    (finding,) = watched(program, PINNED).findings
    assert (finding.family, finding.user_location.line) == (family, line_of(program, text))


def test_a_nan_gradient_is_blamed_on_the_forward_line_and_the_switches_are_told_apart():
    program = write("my project/naïve.py", (PROGRAMS / "nan_gradient.py").read_text().replace("\n", "\r\n"))
    result = cli_json("triage", "--python", python_of(PINNED), program)
    (finding,) = result["findings"]
    assert (finding["family"], finding["kind"]) == ("numerical", "nan-gradient")
    assert finding["user_location"]["file"] == str(program.absolute())
    assert finding["user_location"]["line"] == line_of(program, "terms = ")
    assert finding["inspect"] == 'jax.debug.print("{}", terms)'
    assert finding["retest"].endswith("'my project/naïve.py'")
    switches = switches_of(result)
    assert len(switches) == 8
    assert (switches["jax_disable_jit"], switches["jax_debug_infs"]) == ("same", "changed")


def test_a_bundle_with_a_leak_is_advised_on_and_triaged():
    program = REPRODUCERS / "jax/leaked-activation/program.py"
    bundle = crashkit.capture(program, python=python_of(PINNED), attached=False).bundle
    expected = {("leak", line_of(program, "self.last = "))}
    assert kinds_and_lines(advice_for(bundle)) == expected
    result = triage(bundle)
    assert kinds_and_lines(result.findings) == expected
    assert (result.switches[0].name, result.switches[0].detail) == ("jax_disable_jit", "the program passes")


def test_eager_and_compiled_results_far_apart_and_no_file_is_touched():
    program = write(
        "program.py",
        """
        import os, jax, jax.numpy as jnp
        SCALE = float(open("scale.txt").read())
        open("scale.txt", "w").write("nonsense")
        @jax.jit
        def scaled(x):
            y = x + 1
            return y * SCALE
        @jax.jit
        def round_trip(x):
            return jnp.log(jnp.exp(x))
        scaled(1.0), round_trip(120.0), jax.jit(lambda: int.from_bytes(os.urandom(3), "big"))()
        SCALE = 5.0
        scaled(1.0)
        """,
    )
    write("scale.txt", "1")
    result = triage(program, python=python_of(PINNED))
    assert kinds_and_lines(result.findings) == {
        ("frozen-state", line_of(program, "* SCALE")),
        ("eager-differs", line_of(program, "jnp.exp")),
    }
    assert result.switches[0].outcome == "changed"
    assert Path("scale.txt").read_text() == "1"


def test_a_program_that_needs_more_than_a_copy_is_run_once_itself(tmp_path):
    program = write(
        "program.py",
        f"""
        open({str(tmp_path / "runs.txt")!r}, "a").write("x")
        import jax
        def f(x):
            return jax.numpy.log(x - 5)
        print(jax.pmap(f)(jax.numpy.ones(1)))
        """,
    )
    result = cli("triage", "--python", python_of(PINNED), program, env={"JAX_PLATFORMS": "cuda"})
    assert result.returncode == 0
    assert "log(-4) gives NaN" in result.stdout
    assert "program.py:4 in f" in result.stdout
    assert "backend: JAX_PLATFORMS is cuda" in result.stdout
    assert Path("runs.txt").read_text() == "x"


def test_a_nan_too_late_to_be_watched_is_placed_by_a_rerun(monkeypatch):
    monkeypatch.setattr(routine, "_WATCHING", 0)
    monkeypatch.setattr(routine, "_MIN_WATCHING_SECONDS", 0.01)
    program = write(
        "program.py",
        """
        import jax
        @jax.jit
        def step(x):
            return x - 1, jax.numpy.sqrt(x)
        x = jax.numpy.float32(300)
        for _ in range(302):
            x, root = step(x)
        print(root)
        jax._src.pjit._pjit_call_impl_python = None  # The fast path must be back.
        step(x)
        """,
    )
    result = triage(program, python=python_of(PINNED))
    (note,) = result.notes
    assert "watched closely" in note
    assert kinds_and_lines(result.findings) == {("nan", line_of(program, "sqrt"))}


def test_a_back_end_that_cannot_start():
    program = write("program.py", "import jax\njax.config.update('jax_platforms', 'cuda')\njax.numpy.ones(2)")
    assert kinds_and_lines(watched(program, PINNED).findings) == {("missing-backend", 3)}


def test_a_compiler_crash_is_handed_on_with_its_bundle():
    result = cli(
        "triage", "--json", "--python", python_of(PINNED), REPRODUCERS / "jax/dot-transpose/program.py"
    )
    answer = json.loads(result.stdout)
    assert (result.returncode, answer["findings"], answer["compiler_crash"]) == (1, [], True)
    assert crashkit.load(answer["bundle"]).crash.kind == "verifier"
    assert cli("triage", answer["bundle"]).stdout.startswith("a compiler crash")
