"""Several hosts that write bundles to one place, which may be a mounted bucket."""

import errno
import fcntl
import json
import os
import shutil
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest

import crashkit
from crashkit.capturing import draft, owner
from crashkit.crash import Run
from crashkit.evidence.session import ProbeSession
from crashkit.existing import group
from support import assert_one_clear_line, cli, wait_for, write


def refuse(*args, **options):
    raise OSError(errno.ENOSYS, "Function not implemented")


@pytest.fixture
def no_locks(monkeypatch):
    monkeypatch.setattr(fcntl, "flock", refuse)


@pytest.fixture
def bucket(monkeypatch, no_locks):
    """A folder in which files can only be made and deleted."""

    def limited(original):
        return lambda *args, **options: (refuse if "bucket/" in str(args) else original)(*args, **options)

    for name in ("link", "symlink", "chmod", "rename", "replace", "utime"):
        monkeypatch.setattr(os, name, limited(getattr(os, name)))
    return Path("bucket")


def capture(text, **options):
    return crashkit.capture(write("p.py", text), python=sys.executable, attached=False, **options)


def begin(monkeypatch, host):
    """The draft of a capture that is under way on `host`."""
    with monkeypatch.context() as patch:
        patch.setattr(owner.socket, "gethostname", lambda: host or os.uname().nodename)
        begun = draft.Draft.create(None, "train", Run(command=("train.py",)), None)
    ProbeSession(begun.path / draft.JOURNAL)
    return begun


def test_hosts_in_one_second_with_one_pid_share_a_bucket_and_group_folds_them(bucket, monkeypatch):
    class Frozen(datetime):
        @classmethod
        def now(cls, zone):
            return datetime(2030, 1, 1, tzinfo=zone)

    monkeypatch.setattr(draft, "datetime", Frozen)
    programs = ["raise KeyError('shard')"] * 3 + ["raise OSError('the coordinator is gone')"]
    bundles = [capture(text, into=bucket).bundle for text in programs]
    assert sorted(bucket.iterdir()) == sorted(each.path for each in bundles)
    assert [len(each.members) for each in group([bucket]).groups] == [3, 1]
    assert not Path("crashes").exists()
    assert crashkit.replay(bundles[0].path).verdict == "same"  # Still sealed, so it needs no trust.


def test_a_clean_run_writes_nothing_there(bucket):
    assert (capture("pass", into=bucket).bundle, list(bucket.iterdir())) == (None, [])


def test_a_bundle_that_cannot_be_moved_stays(bucket, monkeypatch):
    copy = shutil.copyfile
    monkeypatch.setattr(
        shutil, "copyfile", lambda *args: (refuse if "bucket" in str(args[1]) else copy)(*args)
    )
    with pytest.warns(crashkit.CrashkitWarning, match="The bundle stays in crashes/"):
        bundle = capture("raise KeyError", into=bucket).bundle
    assert (crashkit.load().path, list(bucket.iterdir())) == (bundle.path, [])


def test_into_is_checked_before_the_program_runs():
    write("p.py", "open('ran', 'w')")
    assert_one_clear_line(cli("capture", "--into", "p.py/shared", "p.py"), "cannot write", "--into")
    assert_one_clear_line(cli("capture", "--into", "shared", "-o", "b", "p.py"), "either")
    assert not Path("ran").exists()


@pytest.mark.parametrize("host", [None, "another-host"])
def test_without_locks_a_running_capture_is_left_alone(no_locks, monkeypatch, host):
    begun = begin(monkeypatch, host)
    finished = capture("raise KeyError").bundle
    assert [each.path for each in crashkit.bundles()] == [finished.path]
    assert [each.path for each in group(["crashes"]).unreadable] == [str(begun.path)]
    assert draft.is_draft(begun.path)
    begun.abandon()
    assert len(crashkit.bundles()) == 2


def test_the_draft_of_a_host_that_has_fallen_silent_is_finished(no_locks, monkeypatch):
    monkeypatch.setattr(owner, "BEAT_SECONDS", 0.01)
    begun = begin(monkeypatch, "another-host")
    start = json.loads((begun.path / draft.MARKER).read_text())
    (begun.path / draft.MARKER).write_text(json.dumps({**start, "created": "2020-01-01T00:00:00+00:00"}))
    wait_for((begun.path / owner.HEARTBEAT).exists)
    assert draft.is_running(begun.path)
    begun.abandon()
    (begun.path / owner.HEARTBEAT).write_text(str(int(time.time() - 2 * owner.SILENT_SECONDS)))
    assert "stopped before the program ended" in crashkit.load(begun.path).crash.message
