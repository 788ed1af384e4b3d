"""`crashkit capture --log`, as a user calls it."""

import gzip
import random
from pathlib import Path

import pytest
from corpus import SAMPLES, text

from crashkit import CrashkitError
from crashkit.existing import capture_log
from crashkit.logs import decoding
from support import assert_one_clear_line, capture, cli, write

DOT, ORDER = "cases/jax-dot-transpose.log", "cases/jax-complex-order.log"


def test_a_log_becomes_a_bundle_that_keeps_it_byte_for_byte():
    log = SAMPLES / "pasted/powershell-utf16.log"
    result, record = capture("--log", log)
    assert (result.returncode, record["kind"]) == (0, "verifier")
    assert "program.py:10" in result.stdout
    assert Path("b", *record["logs"]).read_bytes() == log.read_bytes()
    assert record["signature"] in cli("show", "b").stdout


def test_standard_input_with_two_failures_replaces_an_earlier_bundle():
    capture_log(SAMPLES / DOT, output="b")
    _, record = capture("--log", "-", input=text(ORDER) + text(DOT))
    assert [record["kind"], *(each["kind"] for each in record["other_failures"])] == ["assertion", "verifier"]


def test_warnings_alone_exit_1_and_leave_nothing():
    result = cli("capture", "--log", SAMPLES / "cases/jax-slow-fold.log")
    assert result.returncode == 1
    assert "no failure found" in result.stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("contents", "word"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (random.Random(0).randbytes(4096), "binary"),
        (b"\x7fELF\x02\x01" + bytes(10) + b"\x03\0>\0" * 50, "binary"),
        (gzip.compress(b"x" * 100)[:10] + b"\xff" * 40, "damaged"),
    ],
    ids=["empty", "blank", "random", "executable", "broken gzip"],
)
def test_a_file_that_is_no_log_gets_one_clear_line(contents, word):
    Path("given").write_bytes(contents)
    assert_one_clear_line(cli("capture", "--log", "given"), "given", word)


@pytest.mark.parametrize("args", [["absent.log"], ["."], ["a.log", "b.log"], ["a.log", "--frontend", "none"]])
def test_a_wrong_call_gets_one_clear_line(args):
    write("a.log", text(DOT))
    assert_one_clear_line(cli("capture", "--log", *args))


def test_a_compressed_log_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_LOG_SIZE", 2 << 20)
    Path("log.gz").write_bytes(gzip.compress(b"step\n" * (1 << 20)))
    with pytest.raises(CrashkitError, match="more than"):
        capture_log("log.gz")


@pytest.mark.parametrize("command", [["capture", "--log"], ["group"]])
def test_escapes_and_markup_are_shown_as_text(command):
    write("a.log", "LLVM ERROR: [bold red]no[/bold red] :smile: \x1b]0;title\x07\x1b[2J\x1bc\x07 way\n")
    shown = cli(*command, "a.log").stdout
    assert "[bold red]no[/bold red] :smile:" in shown
    assert not {"\x1b", "\x07"} & set(shown)


def test_a_tpu_library_that_another_process_holds_is_no_compiler_bug():
    error = (
        "jax.errors.JaxRuntimeError: ABORTED: Internal error when accessing libtpu multi-process lockfile."
    )
    assert capture("--log", write("run.log", error))[1]["kind"] == "environment"
