import numpy as np
import pytest

from netsentinel.consensus.calibration import Calibration
from netsentinel.consensus.model import ABSTAIN, Consensus, Ladder
from netsentinel.flows.records import SECOND


def iterated(votes, weights, alpha):
    """The paper's iteration, on a row of votes for each record."""
    groups = np.stack([votes == 0, votes == 1], axis=2).reshape(len(votes), -1).astype(float)
    priors, beliefs = np.tile([0, 1], votes.shape[1]), np.full(len(votes), 0.5)
    for _ in range(3000):
        q = (groups.T @ (weights * beliefs) + alpha * priors) / (groups.T @ weights + alpha)
        beliefs = groups @ q / groups.sum(axis=1).clip(1)
    return q.reshape(-1, 2)


def test_the_papers_worked_example():
    consensus = Consensus([Ladder(1), Ladder(1)])
    consensus.update(np.array([[1, 0, 1, 1, 0, 0, 0, 0], [0, 0, 0, 1, 1, 1, 0, 0]]), np.ones(8))
    assert consensus.beliefs(alpha=2) == pytest.approx(np.array([[0.25, 0.75], [0.25, 0.75]]))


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
    assert consensus.beliefs(alpha=20) == pytest.approx(iterated(np.array(votes).T, weights, 20))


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
