"""The static check: its rules on examples, and what it makes of files as people have them."""

import codecs
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from crashkit.api.checks import scan
from support import ROOT, assert_one_clear_line, cli, write

EXAMPLES = ROOT / "tests" / "scan_examples"
BRANCH = "import jax\n\n@jax.jit\ndef f(x):\n\tcafé = 1; return 1 if x > 0 else 0"


def places(*args, **options):
    return [(each.line, each.rule) for each in scan(*args, **options).findings]


def expected(path):
    lines = enumerate(path.read_text().splitlines(), 1)
    return [(number, found[1]) for number, line in lines if (found := re.search(r"# (JAX\d+)$", line))]


@pytest.mark.parametrize("name", ["errors", "pitfalls", "healthy", "libraries"])
def test_the_findings_are_those_that_the_comments_name(name):
    assert places(EXAMPLES / f"{name}.py") == expected(EXAMPLES / f"{name}.py")


def test_each_rule_has_an_example_and_is_documented():
    shown = {rule for path in EXAMPLES.glob("*.py") for _, rule in expected(path)}
    manual = (ROOT / "docs" / "scan.md").read_text()
    for rule in scan(EXAMPLES / "healthy.py").rules:
        assert rule.code in shown
        assert f"| {rule.code} | `{rule.name}` |" in manual


def test_text_for_people_and_the_exit_status():
    write("my src/é.py", BRANCH)
    result = cli("scan")
    assert result.returncode == 1
    assert (
        result.stdout
        == "my src/é.py:5:24: JAX101 `if` needs the value of `x > 0`, which is traced under jax.jit\n"
    )
    assert "lax.cond" in result.stderr
    clean = cli("scan", "--ignore", "JAX1", "my src")
    assert (clean.returncode, clean.stdout, clean.stderr) == (0, "", "No findings in 1 file\n")


def test_json_and_sarif():
    write("my src/a.py", BRANCH)
    write("my src/b.py", "def")
    (finding,) = json.loads(cli("scan", "--json", "my src").stdout)["findings"]
    assert (finding["rule"], finding["file"], finding["line"]) == ("JAX101", "my src/a.py", 5)

    result = cli("scan", "--sarif", "--exit-zero", Path("my src").absolute())
    log = json.loads(result.stdout)
    (run,) = log["runs"]
    (found,) = run["results"]
    assert (result.returncode, log["version"]) == (0, "2.1.0")
    assert run["tool"]["driver"]["rules"][found["ruleIndex"]]["id"] == found["ruleId"] == "JAX101"
    assert found["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20src/a.py"},
        "region": {"startLine": 5, "startColumn": 24, "endLine": 5, "endColumn": 29},
    }
    assert len(run["invocations"][0]["toolExecutionNotifications"]) == 1


def test_wrong_calls():
    os.mkdir("empty")
    assert_one_clear_line(cli("scan", "nowhere.py"), "no such file")
    assert_one_clear_line(cli("scan", "empty"), "no Python file")
    assert_one_clear_line(cli("scan", "--select", "keyreuse"), "no rule keyreuse", "key-reuse")


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + f"\n{BRANCH}".encode(),
        f"\n{BRANCH}\n".replace("\n", "\r\n").encode(),
        f"\n{BRANCH}\n".replace("\n", "\r").encode(),
        f"# coding: latin-1\n{BRANCH}".encode("latin-1"),
        f"\x0c# \u2028\n{BRANCH}".encode(),
    ],
)
def test_a_file_as_people_save_it(content):
    Path("a.py").write_bytes(content)
    assert [(each.line, each.column) for each in scan("a.py").findings] == [(6, 24)]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        pytest.param(b"import jax\nprint 'old'", "line 2 is not Python 3", id="syntax"),
        pytest.param(b"import jax\0", "null bytes", id="null"),
        pytest.param("import jax".encode("utf-16"), "not UTF-8", id="utf-16"),
        pytest.param(b"# coding: nonesuch\n", "encoding", id="coding"),
        pytest.param(b"import jax\nx = " + b"(" * 500 + b")" * 500, "nested", id="brackets"),
        pytest.param(b"import jax\nx = " + b"-" * 20_000 + b"1", "nested", id="parser"),
        pytest.param(b"import jax\nx = 1" + b" + 1" * 900, "nested", id="interpreter"),
        pytest.param(b"x = 1\n" * 400_000, "larger than 2 MiB", id="large"),
    ],
)
def test_a_file_that_does_not_parse_is_reported_and_skipped(content, reason):
    Path("a.py").write_bytes(content)
    write("b.py", BRANCH)
    result = scan()
    ((file, said),) = [(each.file, each.reason) for each in result.skipped]
    assert (file, [each.file for each in result.findings]) == ("a.py", ["b.py"])
    assert reason in said


def test_only_the_users_own_files_are_walked_each_once_and_none_is_run():
    for name in ("src/a.py", ".git/a.py", "env/lib/a.py", "third_party/x/a.py", "src/a_pb2.py"):
        write(name, f"{BRANCH}\nopen('ran', 'w')")
    write("env/pyvenv.cfg", "")
    os.symlink(".", "src/again")
    os.symlink("gone", "src/broken.py")
    os.mkfifo("src/pipe.py")
    result = scan([".", "src/a.py"], exclude=["third_party", "*_pb2.py"])
    assert [each.file for each in result.findings] == ["src/a.py"]
    assert [each.file for each in result.skipped] == ["src/broken.py", "src/pipe.py"]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("before", "after", "is_silenced"),
    [
        ("", "# crashkit: ignore", True),
        ("", "# type: ignore  # crashkit: ignore[key-reuse, traced-branch] it is static", True),
        ("", "# noqa: E501, JAX101", True),
        ("# crashkit: ignore[JAX101]", "", True),
        ("", "\n# crashkit: ignore-file[JAX101]", True),
        ("", "# crashkit: ignore[JAX301]", False),
        ("", "# noqa: E501", False),
        ("pass  # crashkit: ignore", "", False),
        ("", "; '# crashkit: ignore'", False),
    ],
)
def test_suppression(before, after, is_silenced):
    write("a.py", f"import jax\n{before}\njax.jit(lambda x: 1 if x > 0 else 0) {after}")
    result = scan()
    assert (len(result.findings), result.suppressed) == ((0, 1) if is_silenced else (1, 0))


def test_a_notebook_is_one_program():
    cells = [
        ("markdown", "# Not code"),
        ("code", ["%pip install jax\n", "files = !ls\n", "import jax"]),
        ("code", "%%bash\nls -l"),
        ("code", "def f(x):\n    return (x\n        % 2) or x"),
        ("code", "oops ("),
        ("code", "%%time\njax.jit?\njax.jit(f)(1)"),
    ]
    write("a.ipynb", json.dumps({"cells": [{"cell_type": kind, "source": text} for kind, text in cells]}))
    result = scan()
    assert [(each.cell, each.line, each.column) for each in result.findings] == [(4, 2, 13)]
    assert [each.reason[:9] for each in result.skipped] == ["in cell 5"]


def test_code_that_could_send_the_interpreter_in_circles():
    chain = "".join(
        f"def f{n}(x): return f{n + 1}(x), f{n + 1}(x + 1), f{n + 1}((x, x))\n" for n in range(60)
    )
    loops = "".join(f"{' ' * n}for i{n} in x:\n{' ' * n} jax.random.normal(i{n})\n" for n in range(18))
    nesting = "x = (x, x)\n" * 200 + "g = jax.vmap(g)\n" * 100
    classes = "class A:\n  def __call__(self, x): return self(x), A()(x)\nclass B:\n  __call__ = A()\n"
    write("a.py", f"import jax\n{chain}{loops}{nesting}{classes}jax.jit(f0)(x)\njax.jit(B())\n")
    assert scan().skipped == ()


def test_the_hook_runs_the_command():
    hook = dict(
        line.lstrip("- ").split(": ") for line in (ROOT / ".pre-commit-hooks.yaml").read_text().splitlines()
    )
    shutil.copy(EXAMPLES / "errors.py", ".")
    assert cli(*hook["entry"].split()[1:], "errors.py").returncode == 1
