"""Every sample reads as its label says."""

import itertools

import pytest
from corpus import CLEAN, FAILING, LABELS, SAMPLES, failure_of, failures, place, text

from crashkit.evidence.pasted import findings_in
from crashkit.logs.decoding import text_of


@pytest.mark.parametrize("name", FAILING)
def test_a_sample_reads_as_labelled(name):
    label = LABELS[name]
    findings = findings_in(text_of(SAMPLES / name, name))
    (failure,) = findings.failures
    assert failure.recognised
    assert failure.frontend == label["frontend"]
    assert failure.kind in label["kinds"]
    assert label["needle"] in "\n".join(
        [failure.message, *failure.frames, place(failure.compiler_location) or ""]
    )
    found = {
        "signal": failure.signal,
        "compiler_location": place(failure.compiler_location),
        "user_location": place(failure.user_location),
        "pass": failure.pass_,
        "unit": failure.unit,
    }
    assert {key: found[key] for key in found if key in label} == {
        key: label[key] for key in found if key in label
    }
    assert label.get("versions", {}).items() <= findings.environment.packages.items()


@pytest.mark.parametrize("name", [name for name in LABELS if name not in FAILING])
def test_warnings_alone_are_no_failure(name):
    assert failures(text(name)) == ()


def test_samples_share_a_signature_exactly_where_they_are_one_bug():
    bug = {name: LABELS[name].get("same_bug_as", name) for name in FAILING}
    for one, other in itertools.combinations(FAILING, 2):
        assert (failure_of(one).signature == failure_of(other).signature) == (bug[one] == bug[other]), (
            one,
            other,
        )


def test_of_two_failures_the_first_is_the_record_and_the_second_is_listed():
    names = [name for name in CLEAN if failure_of(name).kind != "signal"]
    for pair in [*itertools.pairwise(names), *itertools.pairwise(reversed(names))]:
        expected = list(dict.fromkeys(failure_of(name).signature for name in pair))
        assert [each.signature for each in failures("\n".join(map(text, pair)))] == expected, pair
