import struct
from pathlib import Path

import crashkit
from report_samples import Written, put
from support import python_of, write

WEIGHT = 1234.5


def test_the_archive_has_no_home_secret_source_or_weights_and_replays_elsewhere(monkeypatch):
    home = Path("nfs", "okonkwo").absolute()
    monkeypatch.setenv("USER", "okonkwo")
    program = write(
        home / "train.py",
        f"""
        import jax
        import numpy as np

        API_KEY = "k3y-0f-the-l4b"
        WEIGHTS = {WEIGHT} + np.arange(5 * 7 * 2 * 6 * 4, dtype=np.float32).reshape(5, 7, 2, 6, 4)
        print("logging in with", API_KEY)

        def layer(x, y):
            order, axes = (1, 2, 0, 3, 4), (((4,), (3,)), ((0, 1, 2), (0, 1, 2)))
            return jax.lax.dot_general(x.transpose(order), y.transpose(order), axes) * WEIGHTS

        jax.jit(layer)(np.ones((2, 5, 7, 6, 3), np.float32), np.ones((2, 5, 7, 3, 4), np.float32))
        """,
    )
    python = python_of("jax-0.10.2")
    bundle = crashkit.capture(program, python=python, output="b", attached=False).bundle
    binary = struct.pack("<2f", WEIGHT + 1, WEIGHT + 2)
    weights = (binary, binary.hex(), "1235.5")

    whole = Written()
    assert whole.report.tracker == "openxla/xla"
    assert whole.places_of("okonkwo") == whole.places_of("k3y-0f") == []
    assert any(name.endswith(".pb") for name in whole.places_of(binary))
    assert {name for name in whole.files if name.startswith("dump/")} == {
        path.relative_to("b").as_posix() for path in Path("b/dump").rglob("*") if path.is_file()
    }

    # With a reduced program and no reduced module, the module is tried without its weights.
    record = {"path": "small.py", "files": ["small.py"], "arguments": ["small.py"]}
    put("b/reduced/source", {"small.py": "pass\n", "reduction.json": record})
    small = Written(output="small")
    assert [small.places_of(each) for each in (*weights, "okonkwo", "API_KEY")] == [[]] * 5

    monkeypatch.setenv("XDG_STATE_HOME", str(Path("maintainer").absolute()))
    for written in (whole, small):
        replay = crashkit.replay(written.report.archive, python=python)
        assert (replay.verdict, replay.replayed) == ("same", "ir")
        assert replay.failure.signature == written.record["signature"] == bundle.crash.signature
