"""Dumps and their archives, as far as they need no compiler."""

import io
import json
import shutil
import stat
import tarfile
import zipfile
from pathlib import Path

import pytest
from corpus import SAMPLES

from crashkit import CrashkitError
from crashkit.capturing import archives
from crashkit.existing import capture_dump
from support import assert_one_clear_line, capture, cli, write


def module(prefix, *stages, body="", header=""):
    name = prefix.rpartition(".")[2]
    write(
        f"dump/{prefix}.before_optimizations.txt", f"HloModule {name}{header}\n\nENTRY main {{\n{body}\n}}\n"
    )
    for stage in stages:
        write(f"dump/{prefix}.{stage}", "later")


@pytest.fixture
def dump():
    module("module_0001.jit_init", "cpu_after_optimizations.txt", "obj-file.o")
    module("module_0003.jit_step", body="c = f32[99] constant({...})", header=", num_partitions=4")
    module("module_0005.jit_report", "cpu_after_optimizations.txt", "obj-file.o")


@pytest.mark.parametrize("form", [None, "zip", "gztar"])
def test_the_module_without_later_stages_is_the_one(dump, form):
    source = shutil.make_archive("packed", form, ".", "dump") if form else "dump"
    result, record = capture("--no-check", "--dump", source)
    assert (result.returncode, record["unit"], record["recognised"]) == (0, "jit_step", False)
    assert "invented" in result.stdout
    assert Path("b/ir/input.hlo").read_text().startswith("HloModule jit_step")
    assert json.loads(Path("b/ir/target.json").read_text())["devices"] == [0, 1, 2, 3]


def test_a_log_says_how_the_module_failed(dump):
    crash = capture_dump("dump", log=SAMPLES / "cases/jax-dot-transpose.log", check=False).bundle.crash
    assert (crash.kind, crash.unit, crash.recognised) == ("verifier", "jit_step", True)


def test_a_tpu_module_keeps_its_files_and_outranks_a_helper_module():
    module("host1/module_0002.jit_step", "tpu_comp_env.txt")
    module("host1/module_0007.fusion_3")
    bundle = capture_dump("dump", check=False).bundle
    assert json.loads(bundle.ir("target").read_text())["platform"] == "tpu"
    assert (bundle.path / "dump/module_0002.jit_step.tpu_comp_env.txt").exists()
    assert "fusion_3" in bundle.crash.notes[-1]


def test_when_every_module_finished_it_says_why_and_what_to_run():
    module("module_0001.jit_init", "cpu_after_optimizations.txt", "obj-file.o")
    result = cli("capture", "--dump", "dump")
    assert result.returncode == 1
    assert "not in this dump" in result.stderr
    assert "crashkit capture PROGRAM" in result.stderr
    assert not Path("crashes").exists()


def test_a_link_in_a_folder_is_not_followed():
    Path("dump").mkdir()
    Path("dump/module_0001.jit_f.before_optimizations.txt").symlink_to(write("private", "words").absolute())
    assert_one_clear_line(cli("capture", "--dump", "dump"), "no dumped module")


@pytest.mark.parametrize("contents", [b"", b"words", b"PK\x03\x04 and no more"])
def test_a_file_that_is_no_archive(contents):
    Path("dump.zip").write_bytes(contents)
    assert_one_clear_line(cli("capture", "--dump", "dump.zip"), "dump.zip")


def packed(form, name, *, link=False):
    if form == "zip":
        with zipfile.ZipFile("packed", "w") as archive:
            archive.writestr("first", "fine")
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFLNK if link else stat.S_IFREG) << 16
            archive.writestr(entry, "first")
    else:
        with tarfile.open("packed", "w:gz") as archive:
            for each in ("first", name):
                entry = tarfile.TarInfo(each)
                entry.type, entry.size = (
                    (tarfile.SYMTYPE, 0) if link and each == name else (tarfile.REGTYPE, 5)
                )
                archive.addfile(entry, io.BytesIO(b"first"))
    return Path("packed")


@pytest.mark.parametrize("form", ["zip", "tar"])
@pytest.mark.parametrize(
    ("name", "link", "limit", "words"),
    [
        ("../outside", False, None, "leads out"),
        ("a\\..\\..\\outside", False, None, "leads out"),
        ("{here}/outside", False, None, "leads out"),
        ("second", True, None, "link"),
        ("second", False, ("MAX_UNPACKED_SIZE", 6), "unpacks to more"),
        ("second", False, ("MAX_ENTRIES", 1), "entries"),
    ],
)
def test_an_archive_is_refused_before_anything_is_written(form, name, link, limit, words, monkeypatch):
    if limit:
        monkeypatch.setattr(archives, *limit)
    with pytest.raises(CrashkitError, match=words):
        archives.unpack(packed(form, name.format(here=Path.cwd()), link=link), Path("out"))
    assert [each.name for each in Path().iterdir()] == ["packed"]
