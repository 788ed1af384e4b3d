"""The engine on lists of words, and the measuring of a failure that comes only sometimes."""

import itertools
import time
from dataclasses import dataclass

import pytest

from crashkit.analysis.oracle import Judgement
from crashkit.crash import Verdict
from crashkit.lab import fewest, shortest_failing_prefix
from crashkit.reduce.engine import OutOfTimeError, in_chunks, run_passes
from crashkit.reduce.steadiness import NotReproducedError, Steadiness
from mlir_samples import problem_for


@dataclass(frozen=True)
class Words:
    text: str

    @property
    def size(self):
        return (len(self.text.split()),)


def drop_words(problem):
    def without(words, chunk):
        return Words(" ".join(each for each in words.text.split() if each not in chunk))

    in_chunks(problem, lambda words: words.text.split(), without)


MANY = Words(" ".join(map(str, range(500))))


def test_no_text_is_tested_twice():
    seen = []
    problem = problem_for(MANY, lambda text: seen.append(text) or {"7", "250", "499"} <= set(text.split()))
    run_passes(problem, [[drop_words]])
    assert problem.best.text == "7 250 499"
    assert len(seen) == len(set(seen)) < 80


def test_the_first_candidate_wins_though_a_later_one_ends_sooner():
    def fails(text):
        time.sleep(0.1 if text == "slow" else 0)
        return True

    problem = problem_for(MANY, fails, jobs=2)
    assert problem.first([None, Words("slow"), Words("quick")]) == 1
    assert problem.best.text == "slow"


def test_at_the_deadline_the_best_so_far_holds():
    def fails(text):
        problem.deadline = time.monotonic() if problem.best is not MANY else None
        return "7" in text.split()

    problem = problem_for(MANY, fails)
    with pytest.raises(OutOfTimeError):
        run_passes(problem, [[drop_words]])
    assert problem.best.size == (250,)


def failing_one_in(count):
    turns = itertools.count(1)
    return lambda: Judgement(Verdict.PASSES if next(turns) % count else Verdict.SAME)


def test_a_steady_failure_is_tested_once_and_an_unsteady_one_until_it_shows():
    assert Steadiness.measure(failing_one_in(1)).attempts == 1
    unsteady = Steadiness.measure(failing_one_in(3))
    assert unsteady == Steadiness(4, 12)
    assert unsteady.judge(failing_one_in(7)).verdict == Verdict.SAME
    assert unsteady.judge(lambda: Judgement(Verdict.PASSES)).verdict == Verdict.PASSES


def test_a_rare_failure_is_refused_with_its_rate():
    with pytest.raises(NotReproducedError, match="2 of 12 runs"):
        Steadiness.measure(failing_one_in(6))


@pytest.mark.parametrize("needed", [[], [0], [3, 17, 39], list(range(40))])
def test_the_fewest_passes_and_the_shortest_prefix_are_found(needed):
    assert fewest(40, lambda kept: set(needed) <= set(kept)) == needed
    assert shortest_failing_prefix(40, lambda count: count >= len(needed)) == len(needed)
