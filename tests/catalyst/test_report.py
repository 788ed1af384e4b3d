from pathlib import Path

import crashkit
from report_samples import Written
from support import REPRODUCERS, python_of


def test_the_report_goes_to_catalyst_and_its_archive_replays_elsewhere(monkeypatch):
    python = python_of("catalyst-0.13.0")
    program = REPRODUCERS / "catalyst" / "adjoint-two-expvals" / "program.py"
    crashkit.capture(program, python=python, output="b", attached=False, check=False)
    environment = python.parent.parent
    monkeypatch.setenv(
        "HOME", str(environment)
    )  # So that the path of the device's library in the IR is masked.
    written = Written()
    assert written.report.title.startswith("[BUG] ")
    assert written.report.url == "https://github.com/PennyLaneAI/catalyst/issues/2420"
    assert "llvm-project/issues" not in written.markdown + written.html
    assert written.places_of(str(environment)) == []

    monkeypatch.setenv("XDG_STATE_HOME", str(Path("maintainer").absolute()))
    replay = crashkit.replay(written.report.archive, python=python)
    assert (replay.verdict, replay.replayed) == ("same", "ir")
