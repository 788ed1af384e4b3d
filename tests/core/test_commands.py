"""The command line: what it shows, and how it refuses."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import crashkit
from support import ROOT, assert_one_clear_line, capture, cli, cli_json, record, write


@pytest.fixture
def bundle(toy):
    write("p.py", "import toyc\ntoyc.compile('assert [bold]a[/bold] \\x1b]0;title\\x07', 'kernel')")
    return capture("p.py")[0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["capture", "missing.py"], "no such program: missing.py"),
        (["capture", "--", "no-such-command"], "no such command"),
        (["capture", "-m", "no_such_module"], "has no module no_such_module"),
        (["capture", "--frontend", "torch", "p.py"], "unknown frontend 'torch'"),
        (["capture", "--frontend", "jax", "--python", sys.executable, "p.py"], "has no module jax"),
        (
            ["capture", "--frontend", "jax", "--python", sys.executable, "--", "python", "p.py"],
            "has no module jax",
        ),
        (["capture", "--python", sys.executable, "uses_catalyst.py"], "Install pennylane-catalyst"),
        (["capture", "--python", "nowhere/python", "p.py"], "no Python interpreter at nowhere/python"),
        (["capture", "--python", "/bin/true", "p.py"], "not a working Python"),
        (["capture", "--memory", "lots", "p.py"], "512M or 4G"),
        (["capture", "--timeout", "nan", "p.py"], "above zero"),
        (["capture", "--no-such-option", "p.py"], "--no-such-option"),
        (["capture", "-o", "p.py/b", "p.py"], "cannot write to p.py/b"),
        (["show"], "no bundle in ./crashes/"),
        (["show", "nowhere"], "nowhere is not a bundle"),
        (["replay", "."], "has no crash.json"),
        (["list", "nowhere"], "no such folder"),
        (["env", "remove", "../.."], "no cached environment"),
        (["no-such-command"], "No such command"),
    ],
    ids=lambda each: " ".join(each).replace(sys.executable, "PY") if isinstance(each, list) else "",
)
def test_a_wrong_call_gets_one_clear_line(arguments, words):
    write("p.py", "print('ran')")
    write("uses_catalyst.py", "import pennylane as qml\n@qml.qjit\ndef f(): pass")
    result = cli(*arguments)
    assert_one_clear_line(result, words)
    assert (result.stdout, Path("crashes").exists()) == ("", False)


def test_capture_without_a_program_shows_an_example_that_exists():
    result = cli("capture", "--frontend", "catalyst")
    assert_one_clear_line(result, "give the program to run")
    example = shlex.split(result.stderr.partition("For example: ")[2])
    assert example[:4] == ["crashkit", "capture", "--frontend", "catalyst"]
    assert Path(example[4]).read_text().startswith("# /// script")


DAMAGE = {
    "cut short": (lambda text: text[:200], "not valid JSON"),
    "empty": (lambda text: "", "not valid JSON"),
    "a list": (lambda text: "[]", "no valid schema_version"),
    "newer": (lambda text: text.replace('"schema_version": 1', '"schema_version": 2'), "Upgrade crashkit"),
    "wrong type": (lambda text: text.replace('"line": 2', '"line": "two"'), "user_location.line"),
    "missing module": (lambda text: text.replace("input.toy", "gone.toy"), "ir/gone.toy is missing"),
    "escaping path": (lambda text: text.replace("ir/input.toy", "../p.py"), "lies outside"),
}


@pytest.mark.usefixtures("bundle")
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_bundle_gets_one_clear_line(damage):
    change, words = DAMAGE[damage]
    Path("b/crash.json").write_text(change(Path("b/crash.json").read_text()))
    for command in ("show", "replay"):
        assert_one_clear_line(cli(command, "b"), words)


@pytest.mark.usefixtures("bundle")
def test_a_record_that_an_editor_saved_reads_the_same():
    clean = crashkit.load("b").crash
    text = json.dumps({**record(), "added_by_a_later_release": 1}, indent=4).replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        Path("b/crash.json").write_bytes(text.encode(encoding))
        assert crashkit.load("b/crash.json").crash == clean


def test_the_summary_fits_a_screen_and_keeps_text_as_text(bundle):
    shown = cli("show", "b", env={"FORCE_COLOR": "1", "NO_COLOR": "1"}).stdout
    assert bundle.stderr.endswith(shown)
    assert "\x1b" not in shown
    assert len(shown.splitlines()) <= 20
    for expected in ("while compiling kernel (SIGABRT)", "[bold]a[/bold] \\x1b]0;", "p.py:2", "lower.cc:42"):
        assert expected in shown
    assert shown.endswith("Next: crashkit investigate b\n")


@pytest.mark.usefixtures("bundle")
def test_json_paths_open_from_the_working_directory():
    shown = cli_json("show", "b")
    assert shown["signature"] == record()["signature"]
    assert "known" in shown
    assert all(Path(path).is_file() for path in (shown["ir"][0]["path"], *shown["logs"]))


def test_list_puts_the_newest_first_and_survives_a_damaged_bundle():
    for word in ("older", "newer"):
        cli("capture", "-c", f"raise ValueError('{word}')")
    write("crashes/broken/crash.json", "{")
    os.utime("crashes/broken/crash.json", (0, 0))
    result = cli("list")
    assert [line.split()[-1] for line in result.stdout.splitlines()] == ["MESSAGE", "newer", "older"]
    assert result.stderr.startswith("warning: the bundle crashes/broken is damaged")
    assert cli_json("show")["message"] == "ValueError: newer"


@pytest.mark.usefixtures("bundle")
def test_the_published_schema_is_current_and_describes_a_real_record():
    published = json.loads((ROOT / "docs" / "crash.schema.json").read_text())
    assert published == json.loads(json.dumps(crashkit.json_schema()))
    jsonschema.validate(record(), published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**record(), "kind": "mystery"}, published)


@pytest.mark.parametrize(
    "plugin",
    [
        "raise ImportError('no luck')",
        "import crashkit\n@crashkit.hookimpl\ndef crashkit_frontends(): raise KeyError('no luck')",
        "import crashkit\n@crashkit.hookimpl\ndef crashkit_frontends(): return ['not a frontend']",
        "import crashkit\n@crashkit.hookimpl\ndef crashkit_frontends(wrong): return []",
    ],
    ids=["import", "hook", "result", "signature"],
)
def test_a_broken_plugin_gives_a_warning(plugin):
    write("site/broken.py", plugin)
    write("site/broken-1.dist-info/METADATA", "Name: broken\nVersion: 1\n")
    write("site/broken-1.dist-info/entry_points.txt", "[crashkit]\nbroken = broken\n")
    result = cli("capture", "-c", "print('ran')", env={"PYTHONPATH": "site"})
    assert (result.returncode, result.stdout) == (0, "ran\n")
    (line,) = result.stderr.splitlines()
    assert line.startswith("warning: plugin 'broken' is broken")


def test_help_imports_none_of_the_heavy_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "crashkit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "capture" in result.stdout
    assert "click" in imported
    assert not imported & {"rich", "msgspec", "psutil", "packaging", "jax"}


def test_the_python_api_does_what_the_commands_do(capfd):
    write("p.py", "print('noise'); raise ValueError('no good')")
    assert crashkit.capture(["-c", "pass"]) == crashkit.Capture(0, None)
    result = crashkit.capture("p.py", attached=False)
    assert (result.status, result.bundle.crash.kind) == (1, crashkit.Kind.PROGRAM_ERROR)
    assert crashkit.load() == result.bundle
    assert crashkit.bundles() == [result.bundle]
    assert crashkit.replay(result.bundle).verdict == crashkit.Verdict.SAME
    assert capfd.readouterr() == ("", "")
    with pytest.raises(crashkit.CrashkitError, match="no such program"):
        crashkit.capture("missing.py")


def test_every_exported_name_exists():
    assert all(getattr(crashkit, name) is not None for name in crashkit.__all__)
