"""A damaged log gives the record that the clean one gives."""

import bz2
import gzip
import json
import lzma
import random
from pathlib import Path

import damage
import pytest
from corpus import CLEAN, failure_of, failures, only, place, text
from hypothesis import given, settings
from hypothesis import strategies as st

from crashkit.existing import capture_log

samples = st.sampled_from(CLEAN)


def signatures(log):
    return [each.signature for each in failures(log)]


def essentials(failure):
    places = place(failure.compiler_location), place(failure.user_location)
    return failure.signature, failure.kind, failure.frontend, failure.signal, failure.pass_, places


@pytest.mark.parametrize("way", damage.ALL, ids=lambda way: way.__name__)
def test_each_kind_of_damage_on_every_sample(way):
    for seed, name in enumerate(CLEAN):
        damaged = failures(way(text(name), random.Random(seed)))
        assert list(map(essentials, damaged)) == [essentials(failure_of(name))], name


@pytest.mark.parametrize("launcher", damage.LAUNCHER, ids=lambda way: way.__name__)
def test_a_launcher_then_ci_then_a_forum(launcher):
    for seed, name in enumerate(CLEAN):
        source = random.Random(seed)
        transport, editor = source.choice(damage.TRANSPORT), source.choice(damage.EDITOR)
        damaged = editor(transport(launcher(text(name), source), source), source)
        assert signatures(damaged) == [failure_of(name).signature], (name, transport, editor)


@pytest.mark.parametrize("prefix", [damage.rank_prefix, damage.ci_timestamps], ids=lambda way: way.__name__)
@pytest.mark.parametrize("wraps_first", [True, False])
def test_wrapping_before_or_after_a_prefix(prefix, wraps_first):
    for seed, name in enumerate(CLEAN):
        damaged, source = text(name), random.Random(seed)
        for way in (damage.hard_wrap, prefix) if wraps_first else (prefix, damage.hard_wrap):
            damaged = way(damaged, source)
        assert signatures(damaged) == [failure_of(name).signature], name


@pytest.mark.parametrize("keeps_start", [True, False])
def test_a_lost_beginning_or_end_never_gives_a_confident_wrong_kind(keeps_start):
    for seed, name in enumerate(CLEAN):
        lines, whole = text(name).splitlines(keepends=True), failure_of(name)
        # A death without its words is a signal, and a wrapper without its cause says only that something failed.
        allowed = (whole.kind, "signal" if whole.signal else None, "internal-error")
        for cut in random.Random(seed).sample(range(len(lines)), min(4, len(lines))):
            for failure in failures("".join(lines[:cut] if keeps_start else lines[cut:])):
                assert not failure.recognised or failure.kind in allowed, (name, cut)


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [
        ("cases/jax-dot-transpose.log", "jaxlib._jax", "\n\nFailed after"),
        ("cases/jax-complex-iota-abs.log", "F1225", "*** Check failure"),
        ("cases/jax-complex-iota-abs.log", "E1225", "*** Begin"),
        ("cases/catalyst-hybrid-model-adjoint.log", "catalyst: /__w", "PLEASE"),
        ("cases/catalyst-fft-not-bufferized.log", "spectrum:9:10: error", "While processing"),
    ],
)
def test_the_message_alone_keeps_the_signature(name, start, end):
    whole = text(name)
    assert only(whole[whole.index(start) : whole.index(end)]).signature == failure_of(name).signature


def notebook(log):
    outputs = [{"output_type": "stream", "name": "stderr", "text": log.splitlines(keepends=True)}]
    cells = [{"cell_type": "code", "source": ["# LLVM ERROR: only quoted"], "outputs": outputs}]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1).encode()


FILES = {
    "utf-16": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda log: log.encode("utf-16-be"),
    "utf-8 with a mark": lambda log: log.encode("utf-8-sig"),
    "gzip": lambda log: gzip.compress(log.encode()),
    "gzip of utf-16": lambda log: gzip.compress(log.encode("utf-16")),
    "gzip cut short": lambda log: gzip.compress((log + damage.NOISE).encode())[:-20],
    "bzip2": lambda log: bz2.compress(log.encode()),
    "xz": lambda log: lzma.compress(log.encode()),
    "notebook": notebook,
    "notebook cut short": lambda log: notebook(log)[:-30],
}


@pytest.mark.parametrize("form", FILES)
@pytest.mark.parametrize("name", ["cases/jax-sharded-scan-x64.log", "cases/catalyst-jacobian-of-vmap.log"])
def test_a_file_in_any_form(form, name):
    Path("log").write_bytes(FILES[form](text(name)))
    crash = capture_log("log").bundle.crash
    assert (essentials(crash), crash.other_failures) == (essentials(failure_of(name)), ())


@settings(max_examples=12)
@given(samples, st.integers(0, 600_000))
def test_a_failure_anywhere_in_a_large_log(name, offset):
    noise = damage.NOISE * 450
    log = f"{noise[:offset]}\n{text(name)}\n{noise}"
    assert essentials(only(log)) == essentials(failure_of(name))


def test_a_new_failure_among_thousands_of_repeats_of_another():
    repeated, rare = text("cases/jax-dot-transpose.log") * 1_500, "cases/jax-complex-order.log"
    found = failures(repeated + text(rare) + repeated)
    assert [each.signature for each in found[1:]] == [failure_of(rare).signature]
