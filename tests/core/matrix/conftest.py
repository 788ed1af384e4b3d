import json

import pytest

from support import capture, write


@pytest.fixture
def corpus(toy):
    """Two cases of the toy compiler: `aborts` fails in the environment `toy`, and `healthy` passes there."""
    write("reproducers/environments.toml", f'[toy]\nfrontend = "toy"\ninterpreter = {json.dumps(str(toy))}\n')
    write("p.py", "import toyc\ntoyc.compile('assert rank < 7')\n")
    _, crash = capture("--no-check", "p.py", bundle="first")
    write("reproducers/toy/aborts/program.py", "import toyc\ntoyc.compile('assert rank < 7')\n")
    write(
        "reproducers/toy/aborts/case.toml",
        f"""
        title = "Rank seven"  # A comment that must stay.
        frontend = "toy"
        upstream = "https://localhost/issues/1"
        workaround = "Reshape first."

        [failure]
        signature = "{crash["signature"]}"

        [expect]
        toy = "fails"
        """,
    )
    write("reproducers/toy/healthy/program.py", "import toyc\ntoyc.compile('add 1')\n")
    write("reproducers/toy/healthy/case.toml", 'title = "Adds"\nfrontend = "toy"\n[expect]\ntoy = "passes"\n')
