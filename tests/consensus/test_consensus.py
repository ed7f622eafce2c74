import math

import numpy as np
import polars as pl
import pytest

from netsentinel.consensus import IncrementalConsensus, maximise_consensus
from netsentinel.consensus.model import ABSTAIN, Consensus, Ladder
from netsentinel.scoring.calibration import Calibration
from netsentinel.support.times import SECOND


def iterated(votes, weights, alpha, labels=np.nan, beta=0, rounds=3000):
    """The paper's iteration, on a row of votes for each record: u, and q."""
    groups = np.stack([votes == 0, votes == 1], axis=2).reshape(len(votes), -1).astype(float)
    priors, u = np.tile([0, 1], votes.shape[1]), np.full(len(votes), 0.5)
    for _ in range(rounds):
        q = (groups.T @ (weights * u) + alpha * priors) / (groups.T @ weights + alpha)
        u = (groups @ q + beta * (labels == 1)) / (groups.sum(axis=1) + beta * ~np.isnan(labels)).clip(1)
    return u, q.reshape(-1, 2)


def test_the_papers_worked_example():
    votes = np.array([[1, 0], [0, 0], [1, 0], [1, 1], [0, 1], [0, 1], [0, 0], [0, 0]])
    for rounds, slides in ((1, [0.357, 0.7]), (2, [0.304, 0.7514])):
        assert iterated(votes, np.ones(8), 2, rounds=rounds)[1][0] == pytest.approx(slides, abs=1e-3)
    scores, beliefs = maximise_consensus(votes, alpha=2)
    assert beliefs == pytest.approx(np.array([[0.25, 0.75], [0.25, 0.75]]))
    assert scores == pytest.approx(0.25 + 0.25 * votes.sum(axis=1))


def random_votes(seed, records, detectors, abstaining=0.2):
    random = np.random.default_rng(seed)
    truth = random.random(records) < 0.2
    votes = (truth[:, None] ^ (random.random((records, detectors)) < random.uniform(0, 0.5, detectors))).astype(float)
    votes[random.random(votes.shape) < abstaining] = np.nan
    return votes, truth, random


@pytest.mark.parametrize(("detectors", "labelled"), [(1, 0.1), (3, 0), (3, 0.05), (8, 0.3), (8, 1), (300, 0.05)])
def test_a_matrix_is_solved_as_the_iteration_solves_it(detectors, labelled):
    votes, truth, random = random_votes(detectors, 400, detectors)
    weights, labels = random.random(400), np.where(random.random(400) < labelled, truth, np.nan)
    solution = maximise_consensus(votes, labels, weights=weights, alpha=10, beta=4, label_weight=3)
    u, q = iterated(votes, np.where(np.isnan(labels), 1, 3) * weights, 10, labels, beta=4, rounds=600)
    assert solution.scores == pytest.approx(u)
    assert solution.beliefs == pytest.approx(q)


def test_a_few_labels_overturn_a_wrong_majority_in_a_large_matrix():
    truth, other = np.random.default_rng(1).random((2, 200_000)) < 0.1
    votes, labels = np.c_[truth, other, other, other], np.full(len(truth), np.nan)
    told = np.r_[np.flatnonzero(truth & ~other)[:10], np.flatnonzero(other & ~truth)[:10]]
    labels[told] = truth[told]
    lone, majority = (np.flatnonzero(kind)[-1] for kind in (truth & ~other, other & ~truth))
    untaught, taught = maximise_consensus(votes).scores, maximise_consensus(votes, labels).scores
    assert untaught[lone] < untaught[majority] - 0.1
    assert taught[lone] > taught[majority] + 0.1


def test_each_record_is_scored_by_the_fixed_point_of_those_before_it():
    votes, _, _ = random_votes(1, 60, 4, abstaining=0)
    scores = IncrementalConsensus(4, memory=math.inf, interval=1).update(votes)
    for seen in (1, 7, 30, 59):
        quiet, fired = iterated(votes[:seen], np.ones(seen), max(seen / 10, 2))[1].T
        u = np.where(votes[seen], fired, quiet).mean()
        assert scores[seen] == pytest.approx((u - quiet.mean()) / (fired.mean() - quiet.mean()))


@pytest.mark.parametrize(("memory", "forgiven"), [(500, True), (math.inf, False)])
def test_a_detector_that_was_noisy_is_forgiven_only_by_forgetting(memory, forgiven):
    truth, noise = np.random.default_rng(1).random((2, 20_000)) < [[0.1], [0.5]]
    consensus = IncrementalConsensus(3, memory=memory, interval=100)
    consensus.update(np.c_[truth, truth, noise])
    consensus.update(np.c_[truth, truth, truth][:4000])
    mended = consensus.trust()[2]
    assert (mended.say > 0.33, mended.with_others > 0.99) == (forgiven, forgiven)


def test_a_stream_takes_labels_and_a_saved_state(tmp_path):
    votes, truth, _ = random_votes(1, 1000, 5)
    consensus, restored = IncrementalConsensus(5), IncrementalConsensus(5)
    consensus.update(votes[:600])
    np.savez(tmp_path / "state", **consensus.state())
    with np.load(tmp_path / "state.npz") as saved:
        restored.restore(saved)
        with pytest.raises(ValueError, match="not the state"):
            IncrementalConsensus(4).restore(saved)
    untaught = consensus.score(votes)
    consensus.teach(votes[:20], truth[:20])
    restored.teach(votes[:30], [*truth[:20], *[None] * 10])
    assert consensus.score(votes).tolist() == restored.score(votes).tolist() != untaught.tolist()
    restored.teach([], [])
    assert restored.score(votes).tolist() == untaught.tolist()


def test_every_way_to_abstain_is_the_same():
    votes, _, _ = random_votes(1, 50, 3)
    missing, expected = np.isnan(votes), maximise_consensus(votes).scores.tolist()
    lists = np.where(missing, None, votes == 1).tolist()
    for same in (lists, np.ma.array(votes == 1, mask=missing), pl.DataFrame(lists, orient="row")):
        assert maximise_consensus(same).scores.tolist() == expected


def test_no_records_give_the_priors():
    scores, beliefs = maximise_consensus(np.zeros((0, 2), bool))
    assert (scores.tolist(), beliefs.tolist()) == ([], [[0, 1], [0, 1]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: maximise_consensus([1, 0]), r"shape \(records, detectors\)"),
        (lambda: maximise_consensus([[1, 0], [1]]), "regular array"),
        (lambda: maximise_consensus([["yes"]]), "numbers or booleans"),
        (lambda: maximise_consensus([[1, 0], [0.7, 1]]), r"votes\[1, 0\] is 0.7"),
        (lambda: maximise_consensus([[1, -1]]), r"votes\[0, 1\] is -1"),
        (lambda: maximise_consensus(np.zeros((1, 1001))), "1000 detectors"),
        (lambda: maximise_consensus([[1]], [1, 0]), "labels must have"),
        (lambda: maximise_consensus([[1]], [2]), r"labels\[0\] is 2"),
        (lambda: maximise_consensus([[1]], weights=[1, 1]), "weights must have"),
        (lambda: maximise_consensus([[1]], weights=-1), "none below 0"),
        (lambda: maximise_consensus([[1]], alpha=0), "alpha"),
        (lambda: maximise_consensus([[1]], beta=np.nan), "beta"),
        (lambda: maximise_consensus([[1]], label_weight=-1), "label_weight"),
        (lambda: IncrementalConsensus(0), "detectors"),
        (lambda: IncrementalConsensus(2, memory=0), "memory"),
        (lambda: IncrementalConsensus(2, interval=0), "interval"),
        (lambda: IncrementalConsensus(2).update([[1, 0, 1]]), r"\(records, 2\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("seed", range(3))
def test_a_stream_reaches_the_fixed_point_of_the_iteration(seed):
    random, rungs = np.random.default_rng(seed), (1, 3, 2)
    levels = np.array([random.integers(ABSTAIN, count + 1, 700) for count in rungs])
    weights = random.random(700)
    consensus = Consensus([Ladder(count) for count in rungs])
    for part in np.array_split(np.arange(700), 9):
        consensus.update(levels[:, part], weights[part])
    votes = [
        np.where(row < 0, ABSTAIN, row > rung)
        for row, count in zip(levels, rungs, strict=True)
        for rung in range(count)
    ]
    assert consensus.beliefs(alpha=20) == pytest.approx(iterated(np.array(votes).T, weights, 20)[1])


def test_a_noisy_vote_comes_to_count_for_less():
    random = np.random.default_rng(1)
    truth = random.random(50_000) < 0.05
    levels = np.array([truth, truth, random.random(len(truth)) < 0.5])
    consensus = Consensus([Ladder(1)] * 3)
    consensus.update(levels, np.ones(len(truth)))
    quiet, sound, noisy, unanimous = consensus.update(np.array([[0, 1, 0, 1], [0, 0, 0, 1], [0, 0, 1, 1]]), np.ones(4))
    assert (quiet, unanimous) == (0, pytest.approx(1))
    assert sound > 1.5 * noisy


def random_panel(seed, records):
    """A consensus of any shape, and levels that follow a hidden cause, oppose it or ignore it."""
    random = np.random.default_rng(seed)
    ladders = [Ladder(random.integers(1, 5), random.uniform(0.1, 2)) for _ in range(random.integers(2, 7))]
    cause = random.normal(size=records)
    levels = np.array(
        [
            np.digitize(
                random.uniform(-1, 3) * cause + random.normal(size=records), np.sort(random.normal(1, 1, rungs))
            )
            for rungs, _ in ladders
        ]
    )
    levels[random.random(levels.shape) < 0.1] = ABSTAIN
    return ladders, levels, random


@pytest.mark.parametrize("seed", range(40))
def test_a_label_moves_the_score_of_its_like_toward_it(seed):
    ladders, levels, random = random_panel(seed, 3000)
    consensus, seen = Consensus(ladders), random.choice([0, 300, 3000])
    consensus.update(levels[:, :seen], np.ones(seen))
    labelled = np.array([random.integers(ABSTAIN, rungs + 1, 60) for rungs, _ in ladders])
    labelled[:2, 0] = 0, 1
    malicious = random.random(60) < random.random()
    for count in range(1, 61):
        before = consensus.score(labelled)[count - 1]
        consensus.teach(labelled[:, :count], malicious[:count])
        toward = (consensus.score(labelled)[count - 1] - before) * (1 if malicious[count - 1] else -1)
        assert toward > (0 if count == 1 else -1e-12)


@pytest.mark.parametrize("records", [0, 2_000_000])
def test_a_few_labels_matter_at_once_and_last_and_can_be_undone(records):
    levels = np.random.default_rng(1).random((4, records)) < 0.02
    consensus, like = Consensus([Ladder(1)] * 4), np.array([[1], [1], [0], [0]])
    consensus.update(levels, np.ones(records))
    before = consensus.update(like, np.zeros(1))
    consensus.teach(like.repeat(3, axis=1), np.zeros(3, bool))
    assert consensus.update(like, np.zeros(1)) < before - 0.08
    consensus.teach(np.zeros((4, 0)), [])
    assert consensus.score(like) == before
    consensus.teach(like.repeat(3, axis=1), np.zeros(3, bool))
    consensus.update(levels, np.ones(records))
    assert consensus.score(like) < before - 0.08


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize("wrong", [(2, 2, 2), (2, 2, 1), (2, 2, 0)])
def test_wrong_labels_do_not_blind_a_panel(wrong, copies):
    consensus = Consensus([Ladder(2)] * 3)
    consensus.update(np.random.default_rng(1).choice(3, (3, 5000), p=[0.96, 0.03, 0.01]), np.ones(5000))
    consensus.teach(np.tile(wrong, (copies, 1)).T, np.zeros(copies, bool))
    unanimous, like = consensus.score(np.array([(2, 2, 2), wrong]).T)
    assert unanimous == pytest.approx(1)
    assert like > (0.5 if copies == 1 else 0.2)


@pytest.mark.parametrize(
    ("levels", "malicious", "message"),
    [([[1]], [True], "2 rows"), ([[1], [2]], [True], "rungs"), ([[1], [1]], [True, False], "1 labels")],
)
def test_labels_that_do_not_fit_the_ladders_are_refused(levels, malicious, message):
    with pytest.raises(ValueError, match=message):
        Consensus([Ladder(1)] * 2).teach(np.array(levels), np.array(malicious))


def test_trust_tells_rare_noise_from_a_sound_detector():
    random = np.random.default_rng(1)
    truth, weights = random.random(20_000) < 0.05, random.random(20_000)
    levels = np.array([truth, 2 * truth, random.random(len(truth)) < 0.002, np.full(len(truth), ABSTAIN)])
    levels[0, ::3] = ABSTAIN
    consensus = Consensus([Ladder(1), Ladder(2), Ladder(1), Ladder(1)])
    consensus.update(levels, weights)
    sound, double, noise, absent = trusts = consensus.trust()
    assert sum(trust.say for trust in trusts) == pytest.approx(1)
    assert double.say == pytest.approx(2 * sound.say, rel=0.1)
    assert double.fires == pytest.approx(np.average(truth, weights=weights))
    assert sound.fires == pytest.approx(np.average(truth, weights=weights * (levels[0] >= 0)))
    assert (sound.with_others, noise.with_others) == pytest.approx((0.5, 0), abs=0.03)
    assert np.isnan([absent.fires, absent.with_others, sound.with_labels]).all()

    consensus.teach(np.array([[1, 0, ABSTAIN], [2, 0, 0], [0, 1, 0], [ABSTAIN] * 3]), np.array([True, False, False]))
    taught = consensus.trust()
    assert [trust.with_labels for trust in taught] == pytest.approx([1, 1, 1 / 3, np.nan], nan_ok=True)
    assert taught[2].say < noise.say


@pytest.mark.parametrize("seed", range(4))
def test_batches_looking_and_a_restore_change_no_score(seed):
    ladders, levels, random = random_panel(seed, 5000)
    weights, labels = random.random(5000), (levels[:, :9], random.random(9) < 0.5)
    whole, consensus = Consensus(ladders, memory=700), Consensus(ladders, memory=700)
    whole.teach(*labels)
    scores = []
    for part in np.array_split(np.arange(5000), 7):
        saved = {name: array.copy() for name, array in consensus.state().items()}
        consensus = Consensus(ladders, memory=700)
        consensus.teach(*labels)
        consensus.restore(saved)
        consensus.trust()
        foreseen = consensus.score(levels[:, part])
        scores.extend(consensus.update(levels[:, part], weights[part]))
        assert scores[part[0]] == foreseen[0]
    assert scores == whole.update(levels, weights).tolist()


def test_calibration_abstains_and_then_gives_tail_probabilities():
    scores = np.random.default_rng(1).lognormal(5, 2, 50_000)
    tails = Calibration().tails(scores, np.ones(len(scores)), np.arange(len(scores)) * SECOND)
    assert np.isnan(tails[:1000]).all()
    for limit in (0.2, 0.01):
        assert np.mean(tails[1000:] <= limit) == pytest.approx(limit, rel=0.15)


def test_a_flood_of_light_flows_does_not_become_normal():
    scores = np.r_[np.random.default_rng(1).random(5000), np.full(100_000, 9.0)]
    weights = np.r_[np.ones(5000), 1 / np.arange(1, 100_001)]
    assert Calibration().tails(scores, weights, np.arange(len(scores)) * SECOND)[-1] < 0.01
