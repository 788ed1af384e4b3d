"""Advice and the checks on input, none of which needs JAX."""

from pathlib import Path

import pytest

import crashkit
from crashkit.diagnostics.advice import advice_for
from crashkit_jax.triage import statements
from support import ROOT, assert_one_clear_line, cli, cli_json, write

LOGS = ROOT / "tests/core/logs/samples/cases"


def advised(log):
    findings = advice_for(crashkit.capture_log(log, output="b").bundle)
    return [(each.kind, each.user_location and each.user_location.line) for each in findings]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("jax-branch-on-tracer", [("branch", 8)]),
        ("jax-mask-changes-shape", [("mask", 8)]),
        ("jax-leaked-activation", [("leak", 8)]),
        ("jax-tpu-hbm-overflow", [("memory", 21)]),
        ("jax-sharded-fft", []),
        ("catalyst-jacobian-of-vmap", []),
    ],
)
def test_a_pasted_log_gets_advice_unless_the_compiler_failed(name, expected, encoding):
    Path("pasted.log").write_text((LOGS / f"{name}.log").read_text(), encoding, newline="\r\n")
    assert advised("pasted.log") == expected


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        (
            "RuntimeError: jaxlib is version 0.4.1, but this version of jax requires version >= 0.4.27.",
            "installation",
        ),
        ("RuntimeError: Unable to initialize backend 'cuda': no supported devices found", "missing-backend"),
    ],
)
def test_a_broken_installation(line, kind):
    assert advised(write("pasted.log", line)) == [(kind, None)]


def test_triage_of_a_log_runs_nothing_and_gives_the_same_advice():
    crashkit.capture_log(LOGS / "jax-branch-on-tracer.log", output="b")
    result = cli_json("triage", "b")
    assert (result["runs"], result["findings"]) == (0, cli_json("show", "b")["findings"])
    assert result["findings"][0]["retest"] == "crashkit triage program.py"
    assert_one_clear_line(cli("ladder", "b"), "no program")


@pytest.mark.parametrize(
    ("body", "names", "line"),
    [
        ("h = g(x)\nparts = []\nparts.append(h)\nLOG.append(h)", (), 5),
        ("h = g(x)\nself.count = 1\npair = (h, x)\nself.kept = pair", (), 5),
        ("h = g(x)\nself.first = h\nself.second = h", ("layer", "second"), 4),
        ("h = g(x)\nx = x.at[0].add(h)\nreturn x", (), None),
    ],
)
def test_a_leak_is_placed_where_the_value_escapes(body, names, line):
    class Sources:
        def read(self, file):
            return "def f(self, x):\n    " + body.replace("\n", "\n    ")

    found = statements.escape_of([crashkit.Location("a.py", 2)], names, Sources())
    assert (found and found.line) == line


@pytest.mark.parametrize("command", ["triage", "compiles", "ladder"])
def test_bad_input_gets_one_clear_line(command):
    assert_one_clear_line(cli(command, "absent.py"), "no such program")
    assert_one_clear_line(cli(command), "no bundle")


def test_a_program_without_jax_has_no_findings():
    result = cli("triage", write("program.py", "print('hello')"))
    assert result.returncode == 1
    assert result.stdout.startswith("no findings")
    assert "Nothing was watched" in result.stdout
