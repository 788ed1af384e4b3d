"""A scratch copy of a program sees the user's data, and cannot change it."""

import os
from pathlib import Path

import pytest

from crashkit.analysis import user_data
from crashkit.bundle import Bundle
from crashkit.crash import Crash, Kind, Program
from support import capture, cli_json, write


def lent(source, *, may_link, files=("train.py",)):
    for name in files:
        write(f"home/project/{name}", source)
        write(f"b/sources/{name}", source)
    program = Program(root=str(Path("home/project").absolute()), files=files, arguments=files[:1])
    work = Path("scratch/work").absolute()
    bundle = Bundle(Path("b"), Crash(kind=Kind.SIGNAL, message="", program=program))
    user_data.lend(bundle, program, work, may_link=may_link)
    return work


def links_in(folder):
    return sorted(str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_symlink())


def sparse(name, size):
    os.truncate(write(name, ""), size)


@pytest.mark.parametrize("may_link", [False, True])
def test_the_copy_can_read_data_append_to_logs_and_add_checkpoints(may_link):
    write("home/project/my data/été.csv", "1,2")
    log = write("home/project/logs/run.log", "first")
    Path("home/project/checkpoints").mkdir()
    work = lent("open('my data/été.csv')", may_link=may_link)
    assert (work / "my data/été.csv").read_text() == "1,2"
    (work / "logs/run.log").write_text("second")
    (work / "checkpoints/1").write_text("weights")
    assert log.read_text() == "first"
    assert not list(Path("home/project/checkpoints").iterdir())


@pytest.mark.parametrize("may_link", [False, True])
def test_what_is_huge_is_linked_only_for_a_run_that_cannot_write_through_a_link(may_link, monkeypatch):
    monkeypatch.setattr(user_data, "MAX_ENTRIES", 20)
    sparse("home/project/weights.bin", 1 << 30)
    for index in range(30):
        write(f"home/project/images/{index}.png", "")
    work = lent("load('weights.bin', 'images')", may_link=may_link)
    assert links_in(work) == (["images", "weights.bin"] if may_link else [])
    assert len(list((work / "images").iterdir())) == (30 if may_link else 0)


def test_what_the_program_names_comes_before_the_rest(monkeypatch):
    monkeypatch.setattr(user_data, "MAX_COPIED", 100)
    sparse("home/project/another.bin", 80)
    sparse("home/project/wanted.bin", 80)
    work = lent("load('wanted.bin')", may_link=False)
    assert [each.name for each in work.iterdir()] == ["wanted.bin"]


def test_a_source_that_a_candidate_dropped_does_not_come_back():
    write("home/project/lib/late.py", "")
    work = lent("import lib.model", may_link=True, files=("train.py", "lib/model.py"))
    assert sorted(str(each.relative_to(work)) for each in work.rglob("*.py")) == ["lib/late.py"]


def test_named_data_beside_the_root_is_seen_and_nothing_else_there():
    write("home/data/x.csv", "1")
    write("home/private/y.csv", "2")
    work = lent("open('../data/x.csv')", may_link=False)
    assert (work / "../data/x.csv").read_text() == "1"
    assert not (work / "../private").exists()


def test_the_users_own_links_and_pipes_are_no_way_back():
    write("elsewhere/x.csv", "1")
    Path("home/project").mkdir(parents=True)
    Path("home/project/data").symlink_to(Path("elsewhere").absolute())
    Path("home/project/loop").symlink_to(".")
    os.mkfifo("home/project/pipe")
    work = lent("open('data/x.csv')", may_link=False)
    assert (work / "data/x.csv").read_text() == "1"
    assert links_in(work) == []


@pytest.mark.usefixtures("toy")
def test_a_replay_reads_data_that_is_too_large_to_copy_and_cannot_change_it():
    sparse("weights.bin", 1 << 30)
    program = """
        import contextlib, os, toyc
        size = os.path.getsize("weights.bin")
        with contextlib.suppress(OSError), open("weights.bin", "ab") as file:
            file.write(b"more")
        toyc.compile("assert size > 0")
        """
    capture(write("p.py", program))
    assert cli_json("replay", "--program", "b")["verdict"] == "same"
    assert os.path.getsize("weights.bin") == (1 << 30) + len("more")


def test_the_kernels_own_files_are_not_read():
    """A program near the root that has the word `proc` in it would otherwise wait on /proc/kmsg."""
    Path("home/project").mkdir(parents=True)
    Path("home/project/proc").symlink_to("/proc/sys/kernel/random")
    assert not (lent("open('proc')", may_link=True) / "proc").exists()
