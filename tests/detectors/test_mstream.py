import math

import numpy as np
import pytest

from netsentinel.compiled.hashing import mix
from netsentinel.detectors.base import Records
from netsentinel.detectors.encoders.fitting import fit_encoder
from netsentinel.detectors.record.mstream import MStream

ROWS, LOW_HALF = 2, 0xFFFFFFFF


def stream(numbers=3, categories=2, count=400):
    rng = np.random.default_rng(0)
    tick = 5 + rng.choice([0, 1, 3], count, p=[0.9, 0.08, 0.02]).cumsum()
    return Records(rng.normal(0, 30, (count, numbers)).round(), rng.integers(0, 9, (count, categories)), tick)


def slow_hash(seed, value):
    with np.errstate(over="ignore"):
        return int(mix.py_func(np.int64(seed).view(np.uint64), np.int64(value).view(np.uint64)))


def slow_buckets(scaled, categories, planes, buckets, seed):
    """For each aspect of a record, its bucket in each row of that aspect's sketch."""

    def pick(hashed):
        return (hashed & LOW_HALF) * buckets >> 32

    hashes = [slow_hash(seed + feature, value) for feature, value in enumerate(categories)]
    together = np.bitwise_xor.reduce([seed, *hashes])
    sides = (scaled @ planes >= 0).reshape(ROWS, -1)
    signs = sides @ 2 ** np.arange(sides.shape[1])
    return [
        *([int(float(np.float32(number)) * (buckets - 1))] for number in scaled),
        *([pick((hashed & LOW_HALF) + row * (hashed >> 32)) for row in range(ROWS)] for hashed in hashes),
        [(pick(slow_hash(together, row)) + signs[row]) % buckets for row in range(ROWS)],
    ]


def slow_parts(batch, buckets, decay, seed):
    logs = np.sign(batch.numbers) * np.log1p(abs(batch.numbers))
    planes = np.random.default_rng(seed).standard_normal((logs.shape[1], ROWS * math.ceil(math.log2(buckets))))
    current, total = np.zeros((2, logs.shape[1] + batch.categories.shape[1] + 1, ROWS, buckets))
    for index, tick in enumerate(batch.tick):
        current *= decay ** (tick - batch.tick[max(index - 1, 0)])
        t, so_far, parts = tick - batch.tick[0] + 1, logs[: index + 1], []
        spread = np.ptp(so_far, axis=0)
        scaled = (logs[index] - so_far.min(axis=0)) / np.where(spread, spread, 1)
        for aspect, chosen in enumerate(slow_buckets(scaled, batch.categories[index], planes, buckets, seed)):
            cells = aspect, np.arange(len(chosen)), chosen
            current[cells] += 1
            total[cells] += 1
            a, s = current[cells].min(), total[cells].min()
            parts.append(max(a - s / t, 0) ** 2 * t**2 / (s * (t - 1)) if t > 1 else 0)
        yield parts


@pytest.mark.parametrize(("numbers", "categories", "buckets"), [(3, 2, 1024), (3, 2, 13), (0, 2, 16), (2, 0, 1)])
def test_it_equals_a_slow_version(numbers, categories, buckets):
    batch = stream(numbers, categories)
    expected = np.array(list(slow_parts(batch, buckets, 0.6, seed=4)))
    scores, parts = MStream(numbers, categories, buckets=buckets, seed=4).explain(batch)
    np.testing.assert_allclose(parts, expected, atol=1e-9)
    np.testing.assert_allclose(scores, np.log1p(expected.sum(axis=1)), atol=1e-9)
    assert np.array_equal(scores, MStream(numbers, categories, buckets=buckets, seed=4).score(batch))


def test_an_encoder_replaces_the_numbers_with_their_code():
    batch = stream(numbers=20)
    encoder = fit_encoder("pca", batch.numbers[:256], detector="mstream")
    expected = MStream(12, 2).score(Records(encoder.encode(batch.numbers), batch.categories, batch.tick))
    assert np.array_equal(MStream(20, 2, encoder=encoder).score(batch), expected)


def test_a_long_batch_equals_its_pieces():
    batch, detector = stream(numbers=40, count=4000), MStream(40, 2)
    columns = (np.array_split(column, 57) for column in (batch.numbers, batch.categories, batch.tick))
    pieces = [detector.explain(Records(*piece)).parts for piece in zip(*columns, strict=True)]
    assert np.array_equal(np.concatenate(pieces), MStream(40, 2).explain(batch).parts)


@pytest.mark.parametrize("feature", range(5))
def test_the_feature_that_bursts_is_blamed(feature):
    table = np.random.default_rng(0).integers(0, 50, (2000, 5))
    table[-20:, feature] = 77
    parts = MStream(3, 2).explain(Records(table[:, :3], table[:, 3:], np.arange(2000) // 20)).parts
    assert parts[-1].argmax() == feature


@pytest.mark.parametrize("feature", [0, 7, 19])
def test_with_an_encoder_a_feature_is_blamed_and_not_a_part_of_the_code(feature):
    table = np.random.default_rng(0).integers(0, 50, (2000, 20))
    table[-20:, feature] = 5000
    encoder = fit_encoder("pca", table[:256], detector="mstream")
    scores, parts = MStream(20, 0, encoder=encoder).explain(Records(table, None, np.arange(2000) // 20))
    assert parts.shape == (2000, 21) and parts[-1, :20].argmax() == feature
    np.testing.assert_allclose(np.log1p(parts.sum(axis=1)), scores)


def test_an_encoder_must_be_fitted_already():
    with pytest.raises(TypeError, match="fit_encoder"):
        MStream(3, 0, encoder="pca")


def test_the_wrong_widths_are_refused():
    with pytest.raises(ValueError, match="3 numbers and 1 categories"):
        MStream(3, 1).score(stream())
    with pytest.raises(ValueError, match="takes 2 features, not 3"):
        MStream(3, 1, encoder=fit_encoder("pca", np.eye(2)))
