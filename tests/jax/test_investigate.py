"""The README's first command, from the program to the archive."""

import shutil
from pathlib import Path

from support import REPRODUCERS, cli, cli_json, line_of, python_of


def test_one_command_answers_the_users_questions_in_order():
    shutil.copy(REPRODUCERS / "jax" / "dot-transpose" / "program.py", "train.py")
    result = cli("investigate", "--python", python_of("jax-0.6.2"), "-o", "b", "train.py")
    assert result.returncode == 0, result.stderr
    answers = [
        "IR failed verification",
        f"train.py:{line_of('train.py', 'dot_general')}",
        "A compiler bug",
        "--xla_disable_hlo_passes=algsimp",
        "fixed in 0.12.1",
        "b/report/issue.md",
    ]
    positions = [result.stdout.index(each) for each in answers]
    assert positions == sorted(positions)
    assert len(result.stdout.splitlines()) <= 40
    assert result.stderr.index("IR failed verification") < result.stderr.index("blame:")

    again = cli_json("investigate", "b")
    assert [step["state"] for step in again["steps"]] == [*["reused"] * 4, "skipped", "done"]
    assert again["blame"]["pass"] == "algsimp"
    assert again["workaround"]["workarounds"][0]["verified"]
    assert all(Path(again["reduce"][form]["path"]).is_file() for form in ("ir", "source"))
    assert cli_json("replay", again["report"]["archive"])["verdict"] == "same"
