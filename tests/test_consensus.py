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
