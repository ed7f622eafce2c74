import numpy as np
import pytest

from netsentinel.detectors.base import Records
from netsentinel.detectors.record.subspace import Subspace


@pytest.fixture
def batch():
    rng = np.random.default_rng(0)
    return Records(rng.normal(size=(600, 6)), rng.integers(0, 3, (600, 2)), np.arange(600))


def test_members_equal_a_slow_search_of_their_own_features(batch):
    detector = Subspace(6, 2, members=6, memory=100, levels=3)
    scores = detector.member_scores(batch)[100]  # the first record to meet a full memory
    for member, score in zip(detector.members, scores, strict=True):
        ones = np.eye(3)[batch.categories[:, member.categories]].reshape(600, -1)
        seen = np.hstack([batch.numbers[:, member.numbers], ones])
        distances = (abs(seen[:100] - seen[100]) / seen[:100].std(axis=0, ddof=1)).sum(axis=1)
        assert score == pytest.approx(np.sort(distances)[:3].mean() / 4, rel=1e-5)


def test_the_score_is_the_mean_of_the_members(batch):
    np.testing.assert_allclose(Subspace(6, 2).score(batch), Subspace(6, 2).member_scores(batch).mean(axis=1))


def test_only_members_that_see_a_feature_react_to_it(batch):
    batch.numbers[500, 4] = 100
    detector = Subspace(6, 2)
    reacted = (detector.member_scores(batch)[500] > 10).tolist()
    assert reacted == [4 in member.numbers for member in detector.members]
    assert any(reacted) and not all(reacted)


def test_the_seed_chooses_the_subsets(batch):
    first, again, other = (Subspace(6, 2, seed=seed).score(batch) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_every_member_is_restored(batch):
    original, restored = Subspace(6, 2), Subspace(6, 2)
    original.score(batch)
    restored.restore(original.state())
    assert np.array_equal(original.member_scores(batch), restored.member_scores(batch))


@pytest.mark.parametrize("settings", [{"members": 0}, {"features": 0}, {"features": 9}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match="between 1 and 8"):
        Subspace(6, 2, **settings)
