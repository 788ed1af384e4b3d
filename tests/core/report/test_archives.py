import shutil
import zipfile
from pathlib import Path

import pytest

import crashkit
import report_samples as samples
from crashkit import trust
from crashkit.api.source import reduce_source
from report_samples import Written
from support import assert_one_clear_line, cli, cli_json, write


@pytest.fixture
def archive():
    write("fails.py", "raise KeyError('lost')\n")
    crashkit.capture("fails.py", python="python", output="b", attached=False)
    return Path(shutil.copy(Written().report.archive, "sent.zip"))


def test_an_archive_stands_for_its_bundle(archive):
    signature = crashkit.load("b").crash.signature
    shown = cli_json("show", archive)
    assert shown["signature"] == signature
    assert all(Path(each).is_file() for each in shown["logs"])
    assert crashkit.replay(archive).verdict == "same"
    (group,) = crashkit.group(["b", archive]).groups
    assert (group.signature, group.members) == (signature, ("b", "sent.zip"))


def test_an_archive_is_trusted_only_by_its_maker_and_only_as_it_was_made(archive, monkeypatch):
    assert trust.is_own(crashkit.load(archive))
    with zipfile.ZipFile(shutil.copy(archive, "changed.zip"), "a") as zipped:
        zipped.writestr(f"{zipped.namelist()[0].partition('/')[0]}/reduced/reproduce.py", "pass")
    assert not trust.is_own(crashkit.load("changed.zip"))
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("another user").absolute()))
    with pytest.raises(crashkit.UntrustedBundleError):
        crashkit.replay(archive, python="python")
    assert not trust.is_own(crashkit.load(Written(archive).report.archive))
    assert crashkit.replay(archive, python="python", trust=True).verdict == "same"


def test_later_results_are_found_again_and_the_archive_is_not_changed():
    archive = Path(Written(samples.captured()).report.archive)
    before = archive.read_bytes()
    samples.put(crashkit.load(archive).path, samples.other_steps())
    assert "The guilty pass is `algsimp`" in Written(shutil.copy(archive, "renamed")).markdown
    assert archive.read_bytes() == before


def test_a_damaged_copy_is_unpacked_again():
    archive = Written(samples.captured()).report.archive
    crashkit.load(archive).ir().unlink()
    assert crashkit.load(archive).ir().read_text() == samples.MODULE


def test_a_report_is_in_no_later_archive_and_does_not_keep_a_bundle_from_being_replaced():
    samples.complete()
    first = Path(Written().report.archive).read_bytes()
    assert Path(Written().report.archive).read_bytes() == first
    Written(output="b/dump/mine")
    assert Path(Written(output="b/dump/mine").report.archive).read_bytes() == first

    Path("log").write_text("Traceback (most recent call last):\nKeyError: 1\n")
    Written(crashkit.capture_log("log", output="c").bundle)
    assert crashkit.capture_log("log", output="c").bundle is not None


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_a_bundle_that_was_packed_by_hand_opens_too(form):
    bundle = samples.captured()
    assert crashkit.load(shutil.make_archive("packed", form, "b")).crash == bundle.crash


@pytest.mark.parametrize(
    ("entry", "words"),
    [("module.txt", "has no crash.json"), ("../crash.json", "leads out"), ("crash.json", "a.zip is damaged")],
)
def test_an_archive_that_is_no_bundle_is_refused_in_one_line(entry, words):
    with zipfile.ZipFile("a.zip", "w") as zipped:
        zipped.writestr(entry, "{")
    assert_one_clear_line(cli("show", "a.zip"), words)


def test_the_reduced_program_of_a_real_reduction_replays_from_the_archive():
    write("lib/steps.py", "UNPUBLISHED = 1\n\n\ndef step():\n    raise KeyError('lost')\n")
    write("main.py", "import sys\n\nsys.path.insert(0, 'lib')\nimport steps\n\nsteps.step()\n")
    crashkit.capture("main.py", python="python", output="b", attached=False)
    assert reduce_source("b", jobs=1).path
    written = Written()
    assert written.places_of("UNPUBLISHED") == []
    replay = crashkit.replay(written.report.archive)
    assert (replay.verdict, replay.replayed) == ("same", "program")
