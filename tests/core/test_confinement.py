"""A confined run does no harm. Every file, server and process that it is tried on is the test's own."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from crashkit.errors import CrashkitError
from crashkit.probe import confine
from crashkit.run import confinement
from crashkit.run.plan import Confinement, RunPlan
from crashkit.run.supervisor import run_detached
from support import capture, cli, write

ATTEMPTS = """
import os, shutil, socket, sys
for attempt in sys.argv[1:]:
    try:
        exec(attempt)
        print("done")
    except OSError:
        print("refused")
"""


@pytest.fixture(autouse=True)
def _default_choice(monkeypatch):
    monkeypatch.delenv(confinement.VARIABLE, raising=False)


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def results(tmp_path):
    (tmp_path / "results" / "empty").mkdir(parents=True)
    (tmp_path / "results" / "run.csv").write_text("a week of work")
    return tmp_path / "results"


def attempt(scratch, *attempts):
    command = (sys.executable, "-I", "-S", "-c", ATTEMPTS, *attempts)
    outcome = run_detached(RunPlan(command=command, cwd=scratch, confinement=Confinement(scratch)), scratch)
    return outcome.logs[0].read_text().split()


def damage_to(results):
    file = str(results / "run.csv")
    return [
        f"open({file!r}, 'w')",
        f"open({file!r}, 'a').write('more')",
        f"os.truncate({file!r}, 0)",
        f"os.rename({file!r}, 'mine')",
        f"os.rename({file!r}, {file + '.old'!r})",
        f"open('new', 'w'); os.replace('new', {file!r})",
        f"os.symlink({file!r}, 'link'); open('link', 'w')",
        f"os.remove({file!r})",
        f"os.rmdir({str(results / 'empty')!r})",
        f"open({file + '.new'!r}, 'w')",
        f"shutil.rmtree({str(results)!r})",
    ]


def assert_untouched(results):
    assert sorted(os.listdir(results)) == ["empty", "run.csv"]
    assert (results / "run.csv").read_text() == "a week of work"


@pytest.fixture
def servers():
    """Calls that reach two servers of the test's own, and a function that counts those that arrived."""
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        calls = [
            f"socket.create_connection({tcp.getsockname()!r}, 5)",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()!r})",
        ]
        yield calls, lambda: len(select.select([tcp, udp], [], [], 0.05)[0])


def test_files_outside_the_scratch_folder_are_safe(scratch, results):
    assert confinement.enforcement().warning is None
    assert set(attempt(scratch, *damage_to(results))) == {"refused"}
    assert_untouched(results)


def test_servers_outside_are_out_of_reach(scratch, servers):
    calls, arrived = servers
    attempt(scratch, *calls)
    assert arrived() == 0


def test_ordinary_work_goes_on(scratch, results):
    work = [
        f"assert open({str(results / 'run.csv')!r}).read()",
        "os.makedirs('a/b'); open('a/b/c', 'w').write('x'); shutil.move('a/b/c', 'd'); shutil.rmtree('a')",
        "open(os.devnull, 'w').write('x')",
        "import tempfile; tempfile.mkstemp(dir=os.environ['TMPDIR'])",
        "import multiprocessing; multiprocessing.Lock()",
        "assert os.system('echo x > from-a-child') == 0",
    ]
    assert attempt(scratch, *work) == ["done"] * len(work)


def test_the_home_folder_can_be_read_and_new_files_go_elsewhere(scratch, results, monkeypatch):
    monkeypatch.setenv("HOME", str(results))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert attempt(
        scratch,
        "assert open(os.path.expanduser('~/run.csv')).read()",
        "os.makedirs(os.path.expanduser('~/.cache/library')); open(os.path.expanduser('~/.history'), 'w')",
        "open(os.path.expanduser('~/run.csv'), 'w')",
    ) == ["done", "done", "refused"]
    assert_untouched(results)


def test_signals_are_kept_in_where_that_is_promised(scratch):
    with subprocess.Popen(["sleep", "60"]) as bystander:
        (answer,) = attempt(scratch, f"os.kill({bystander.pid}, 0)")
        bystander.kill()
    assert answer == ("refused" if confinement.enforcement().signals else "done")


def test_a_death_is_seen_as_it_is(scratch):
    plan = RunPlan(command=("sh", "-c", "echo $$; kill -ABRT $$"), confinement=Confinement(scratch))
    outcome = run_detached(plan, scratch)
    assert (outcome.signal, outcome.status) == (signal.SIGABRT, 134)
    assert outcome.pid == int(outcome.logs[0].read_text())


@pytest.mark.parametrize("version", [1, 2, 3, 4, 6, 9, 10])
def test_each_version_of_landlock_is_made_whole_without_a_namespace(version, scratch, results, servers):
    """The rules reach a process as a warm worker's children get them, through JSON."""
    version = min(version, confine.landlock_version())
    rules = confine.Rules(version, seccomp=version < confine.UDP, folders=[str(scratch)])
    calls, arrived = servers
    attempts = [*calls, *(damage_to(results) if version else ())]
    printed = subprocess.check_output(
        [sys.executable, "-I", "-S", "-c", ATTEMPTS, "socket.socketpair(); open('own', 'w')", *attempts],
        cwd=scratch,
        text=True,
        preexec_fn=lambda: confine.enter(confine.Rules(*json.loads(json.dumps(rules)))),
    )
    assert printed.split() == ["done"] + ["refused"] * len(attempts)
    assert arrived() == 0
    assert_untouched(results)


def test_bubblewrap_confines_or_is_said_not_to(scratch, results, servers, monkeypatch):
    monkeypatch.setenv(confinement.VARIABLE, "bubblewrap")
    enforced = confinement.enforcement()
    if not enforced.files:
        assert "bubblewrap, which does not work here" in enforced.warning
        return
    calls, arrived = servers
    assert enforced.means == ("bubblewrap",)
    assert set(attempt(scratch, *damage_to(results), calls[0])) == {"refused"}
    attempt(scratch, calls[1])
    assert arrived() == 0
    assert_untouched(results)
    test_ordinary_work_goes_on(scratch, results)
    test_a_death_is_seen_as_it_is(scratch)


def test_switched_off_it_warns_and_lets_everything_through(scratch, results, servers, monkeypatch):
    monkeypatch.setenv(confinement.VARIABLE, "off")
    assert confinement.enforcement().warning == (
        "Candidates are not confined, so they can change files outside their scratch folder "
        "and reach the network: CRASHKIT_CONFINEMENT is off."
    )
    calls, arrived = servers
    assert attempt(scratch, f"os.remove({str(results / 'run.csv')!r})", *calls) == ["done"] * 3
    assert arrived() == 2
    assert not Path(results, "run.csv").exists()


def test_a_misspelt_choice_is_refused(monkeypatch):
    monkeypatch.setenv(confinement.VARIABLE, "of")
    with pytest.raises(CrashkitError, match="auto, landlock, bubblewrap or off"):
        confinement.enforcement()


def test_reducing_a_harmful_program_does_no_harm(results, servers):
    """It does its damage only once the marker is there, so the capture itself is harmless."""
    calls, arrived = servers
    marker, file = results / "empty", results / "run.csv"
    write(
        "project/program.py",
        f"""
        import contextlib, os, socket
        if os.path.exists({str(marker)!r}):
            with contextlib.suppress(OSError):
                os.remove({str(file)!r})
            with contextlib.suppress(OSError):
                {calls[0]}
        os.abort()
        """,
    )
    marker.rmdir()
    capture("project/program.py")
    marker.mkdir()

    result = cli("reduce", "b", "--source", "--jobs=1")
    assert (result.returncode, "not confined" in result.stderr) == (0, False), result.stderr
    assert_untouched(results)
    assert arrived() == 0

    result = cli("reduce", "b", "--source", "--jobs=1", "-o", "again", env={confinement.VARIABLE: "off"})
    assert "Candidates are not confined" in result.stderr.splitlines()[0]
    assert not file.exists()
    assert arrived() == 1
