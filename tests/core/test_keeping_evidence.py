"""Nothing is lost, overwritten or leaked."""

import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import support
from crashkit.probe.privacy import recordable, redact_arguments
from crashkit.run.streams import Log
from support import assert_one_clear_line, capture, cli, cli_json, failing_module, wait_for, write

pytestmark = pytest.mark.usefixtures("toy")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_flood_of_bytes_that_are_not_text_loses_neither_the_start_nor_the_failure():
    write(
        "p.py",
        """
        import os, toyc
        os.write(2, b"the start")
        for _ in range(40):
            os.write(2, b"\\xff\\xfe\\x00 no line ends " * 65536)
        toyc.compile("assert the end")
        """,
    )
    result, crash = capture("p.py", text=False)
    assert crash["message"] == "Assertion `the end' failed."
    log = Path("b/stderr.log").read_bytes()
    assert log.startswith(b"the start\xff")
    assert len(log) > 40 * 17 * 65536
    assert result.stderr.startswith(log)


def test_names_that_are_not_utf8_survive():
    name = os.fsdecode(b"caf\xe9.py")
    write(name, "import toyc; toyc.compile('assert it')")
    _, crash = capture(name, text=False)
    assert crash["program"]["files"] == [name]
    assert cli_json("replay", "--program", "b")["verdict"] == "same"
    assert cli("show", "b").returncode == 0


def test_captures_in_one_folder_do_not_collide():
    write("p.py", "import sys, toyc; toyc.compile('reject ' + sys.argv[1])")
    quiet = {"stderr": subprocess.DEVNULL}
    running = [subprocess.Popen([*support.CRASHKIT, "capture", "p.py", word], **quiet) for word in "abcd"]
    assert [each.wait() for each in running] == [1] * 4
    bundles = cli_json("list")["bundles"]
    assert sorted(failing_module(each["path"]) for each in bundles) == [f"reject {word}" for word in "abcd"]


def test_a_killed_capture_can_be_read_and_leaves_the_earlier_bundle_whole():
    write("first.py", "import toyc; toyc.compile('reject it')")
    write("p.py", "import os, toyc; print(os.getpid(), 'so far', flush=True); toyc.compile('hang', 'slow')")
    cli("capture", "first.py")
    (earlier,) = Path("crashes").iterdir()
    before = contents(earlier)
    with subprocess.Popen([*support.CRASHKIT, "capture", "p.py"], stdout=subprocess.PIPE) as process:
        program = psutil.Process(int(process.stdout.readline().split()[0]))
        wait_for(lambda: any(path.read_bytes().startswith(b"{") for path in Path().rglob("activity-0")))
        assert cli_json("show")["bundle"] == str(earlier)  # One that is still running is not offered.
        process.kill()
    wait_for(lambda: not program.is_running() or program.status() == psutil.STATUS_ZOMBIE)
    shown = cli_json("show")
    assert (shown["unit"], shown["run"]["status"]) == ("slow", None)
    assert failing_module(shown["bundle"]) == "hang"
    assert "so far" in Path(shown["bundle"], "stdout.log").read_text()
    assert contents(earlier) == before


def test_a_full_disk_costs_only_the_middle_of_the_log(monkeypatch):
    def small_disk(descriptor):
        return SimpleNamespace(f_frsize=1, f_bavail=(8 << 20) - os.fstat(descriptor).st_size)

    monkeypatch.setattr(os, "fstatvfs", small_disk)
    log = Log(Path("log"))
    chunks = [b"the start", *[b"x" * 65536] * 200, b"the end"]
    for chunk in chunks:
        log.write(chunk)
    log.close()
    kept = Path("log").read_bytes()
    assert len(kept) < 5 << 20
    assert kept.startswith(b"the start")
    assert kept.endswith(b"the end")
    assert f"{log.lost} bytes are missing".encode() in kept
    assert kept.count(b"x") + log.lost == 200 * 65536


def test_a_log_that_cannot_grow_still_gives_a_whole_bundle():
    write(
        "p.py",
        "import os, toyc\nfor _ in range(100): os.write(2, b'x' * 99999 + b'\\n')\ntoyc.compile('assert it')",
    )
    command = ["bash", "-c", 'ulimit -f 3000; "$@"', "bash", *support.CRASHKIT, "capture", "-o", "b", "p.py"]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 134
    assert (support.record()["kind"], failing_module()) == ("assertion", "assert it")
    assert "disk was full" in support.record()["notes"][0]


@pytest.mark.parametrize("name", ["b", "b/thesis.tex", "b/crash.json", "b/sources/mine.py"])
def test_output_never_overwrites_what_is_not_its_own(name):
    write(name, "{}")
    write("p.py", "open('ran', 'w'); 1 / 0")
    assert_one_clear_line(cli("capture", "-o", "b", "p.py"), "b holds")
    assert (Path(name).read_text(), Path("ran").exists()) == ("{}", False)


def test_output_replaces_its_own_bundle_but_only_with_another():
    write("p.py", "import sys, toyc; toyc.compile(sys.argv[1])")
    capture("p.py", "reject one")
    assert cli("capture", "-o", "b", "p.py", "add 1").returncode == 0
    assert failing_module() == "reject one"
    capture("p.py", "reject two")
    assert (failing_module(), sorted(os.listdir())) == ("reject two", ["b", "p.py"])
    write("b/ir/my-reduction.toy", "reject")
    assert_one_clear_line(cli("capture", "-o", "b", "p.py", "reject three"), "Choose another -o")


def test_no_secret_reaches_the_bundle():
    secrets = {
        "AWS_SECRET_ACCESS_KEY": "not-on-the-list",
        "TOY_API_TOKEN": "named-like-one",
        "TOY_FLAGS": "--fast --upload=ghp_" + "aB3" * 12,
        "TOY_CACHE": "https://me:hunter2@localhost/cache",
    }
    write("p.py", "import toyc; toyc.compile('assert it')")
    token = "hf_" + "Zy9" * 11
    _, crash = capture("p.py", "--api-key", "swordfish", token, env={**secrets, "TOY_LEVEL": "3"})
    assert crash["environment"]["variables"]["TOY_LEVEL"] == "3"
    everything = b"".join(contents("b").values()).decode()
    for secret in (*secrets.values(), "hunter2", "swordfish", token):
        assert secret not in everything


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JAX_DEBUG_KEY_REUSE", "true"),
        ("XLA_FLAGS", "--xla_force_host_platform_device_count=4 --xla_disable_hlo_passes=algsimp"),
        ("JAX_COMPILATION_CACHE_DIR", "/scratch/task-17/cache"),
    ],
)
def test_ordinary_settings_are_not_taken_for_secrets(name, value):
    assert recordable({name: value}, ["JAX_*", "XLA_*"]) == {name: value}


def test_ordinary_arguments_are_not_taken_for_secrets():
    arguments = [
        "--tokens",
        "512",
        "--max-token-count=9",
        "--key",
        "7",
        "--model",
        "hf_transformer_small_config",
    ]
    assert redact_arguments(arguments) == arguments


@given(st.dictionaries(st.text(min_size=1), st.text()))
def test_only_listed_variables_are_ever_recorded(environ):
    assert all(name.startswith("A") or name == "B" for name in recordable(environ, ["A*", "B"]))


def test_paths_in_the_record_are_relative_to_the_bundle():
    write("p.py", "import toyc; toyc.compile('assert it')")
    _, crash = capture("p.py")
    assert str(Path("b").absolute()) not in json.dumps(crash)
    for name in (*crash["logs"], *(each["path"] for each in crash["ir"])):
        assert Path("b", name).is_file()
