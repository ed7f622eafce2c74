import numpy as np
import pytest

from netsentinel.tables.metrics import average_precision, roc_auc


def test_they_equal_their_definitions_with_ties():
    rng = np.random.default_rng(0)
    labels = rng.random(300) < 0.3
    scores = rng.integers(0, 9, 300) + labels
    assert roc_auc(labels, scores) == pytest.approx((np.sign(scores[labels, None] - scores[~labels]).mean() + 1) / 2)
    precisions = [labels[scores >= score].mean() for score in scores[labels]]
    assert average_precision(labels, scores) == pytest.approx(np.mean(precisions))


@pytest.mark.parametrize(("labels", "scores"), [([0, 1], [1, np.nan]), ([0, 1, 1], [1, 2]), ([1, 1], [1, 2])])
def test_what_cannot_be_graded_is_refused(labels, scores):
    with pytest.raises(ValueError, match="label"):
        roc_auc(labels, scores)
