"""What a signature ignores, what it does not, and how `group` shows that."""

import re
import shutil

import pytest
from corpus import SAMPLES, failure_of, only, text

from crashkit.existing import capture_log, group
from support import assert_one_clear_line, cli, cli_json, write

ADJOINT, PPR = "cases/catalyst-hybrid-model-adjoint.log", "cases/catalyst-to-ppr-controlled-gate.log"
DOT, FFT = "cases/jax-dot-transpose.log", "cases/catalyst-fft-not-bufferized.log"
IOTA = "cases/jax-complex-iota-abs.log"


def changed(name, pattern, replacement):
    log, count = re.subn(pattern, replacement, text(name))
    assert count
    return log


@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        (DOT, r"f32\[[\d,]+\]", "bf16[128,3]"),
        (DOT, "/home/user/project/", r"C:\\Users\\me\\"),
        (DOT, r"jaxlib\._jax\.Xla", "jax.errors.Jax"),
        (DOT, "%dot", "%dot.71.clone"),
        (IOTA, r"abs\.1", "abs.930"),
        (IOTA, r"\.cc:\d+", ".cc:12"),
        (ADJOINT, r"(?m)^( ?#\d+ 0x\w+) .*", r"\1 (/bin/catalyst+0x10)"),
        (PPR, "ToPPRPass", "CliffordTToPPRPass"),
        (
            PPR,
            r"catalyst: /__w/\S+/(\w+\.cpp):(\d+): .*Assertion `(.*)' failed",
            r"Assertion failed: (\3), function replaceOp, file \1, line \2",
        ),
        (FFT, "spectrum", "other_name"),
    ],
)
def test_what_is_incidental(name, pattern, replacement):
    assert only(changed(name, pattern, replacement)).signature == failure_of(name).signature


@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        (DOT, r" dot\(", " pad("),
        (FFT, r"stablehlo\.fft", "stablehlo.sort"),
        (PPR, "applySingleQubitConversion", "foldAdjoint"),
        (IOTA, r'"abs\.1"(.*)"iota"', r'"transpose.6"\1"dot.2"'),
        ("pasted/gdb-segfault.log", "GetSubcomputationShape", "Tuple"),
    ],
)
def test_two_bugs_that_trip_one_check_are_related_and_not_merged(name, pattern, replacement):
    first, second = group([SAMPLES / name, write("other.log", changed(name, pattern, replacement))]).groups
    assert [each.signature for each in first.related] == [second.signature]
    assert [each.signature for each in second.related] == [first.signature]


def test_group_takes_bundles_and_logs_and_names_them_as_given():
    capture_log(SAMPLES / "pasted/forum-post.txt", output="bundle")
    for name, sample in (
        ("mac.log", "pasted/macos-assertion.log"),
        ("dot.log", DOT),
        ("ok.log", "pasted/warning-only.log"),
    ):
        shutil.copy(SAMPLES / sample, name)
    write("empty.log", "")
    grouping = cli_json("group", "dot.log", "./mac.log", "bundle/", "ok.log", "empty.log", "dot.log")
    assert [(each["members"], each["related"]) for each in grouping["groups"]] == [
        (["./mac.log", "bundle/"], []),
        (["dot.log"], []),
    ]
    assert grouping["no_failure"] == ["ok.log"]
    assert [each["path"] for each in grouping["unreadable"]] == ["empty.log"]
    assert "3 failures in 2 groups" in cli("group", ".").stdout


def test_group_signs_a_bundle_again():
    capture_log(SAMPLES / DOT, output="bundle").bundle.save(signature="of another version")
    assert [each.signature for each in group(["bundle", SAMPLES / DOT]).groups] == [failure_of(DOT).signature]


def test_group_without_a_failure_or_without_a_file():
    assert cli("group", SAMPLES / "pasted/warning-only.log").returncode == 1
    assert_one_clear_line(cli("group", "absent.log"), "absent.log")
