import itertools
import sys

import numpy as np
import pytest

from netsentinel.compiled.hashing import hash_rows
from netsentinel.detectors.base import Records
from netsentinel.detectors.encoders.encoder import Encoder
from netsentinel.detectors.encoders.fitting import fit_encoder
from netsentinel.detectors.record.features import one_hot
from netsentinel.detectors.record.memory import BETA_STEP, REPEATS_SKIPPED, WARM_UP_PACE
from netsentinel.detectors.record.memstream import REPEAT, MemStream
from netsentinel.support.errors import NetSentinelError
from netsentinel.tables.metrics import roc_auc


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def records(numbers, rows_a_tick=100):
    return Records(numbers, None, np.arange(len(numbers)) // rows_a_tick)


def standardiser(rows, surprise=0.0):
    rows = np.array(rows)
    varies = np.ptp(rows, axis=0) > 0
    mean = np.where(varies, rows.mean(axis=0), rows[0])
    deviation = np.where(varies, rows.std(axis=0, ddof=min(1, len(rows) - 1)), 1)
    return lambda row: np.where(varies, (row - mean) / deviation, surprise * np.sign(row - mean))


def slow_paper(normal, rows, encoder, beta, gamma, replacement):
    def encode(row):
        return np.tanh(standardiser(memory)(row) @ encoder.weights + encoder.bias)

    memory, used, stored = list(normal), list(range(-len(normal), 0)), len(normal)
    codes = [encode(row) for row in memory]
    for now, row in enumerate(rows):
        distances = abs(codes - encode(row)).sum(axis=1)
        nearest = distances.argsort(kind="stable")[: 3 if gamma else 1]
        score = np.average(distances[nearest], weights=gamma ** np.arange(len(nearest)))
        for slot in nearest:
            used[slot] = now
        if score <= beta and replacement != "none":
            drawn = (int(hash_rows([stored])[0]) & 0xFFFFFFFF) * len(memory) >> 32
            slot = {"fifo": stored % len(memory), "lru": np.argmin(used), "random": drawn}[replacement]
            codes[slot] = encode(row)
            memory[slot], used[slot], stored = row, now, stored + 1
        yield score


def slow_sensor(batch, slots, admit):
    memory, beta, repeat, surprise = [], 1.0, REPEAT * batch.numbers.shape[1], slots**0.5
    standardise, stored, rebuild_at, repeat_tick, repeats = np.sign, 0, 0, 0, 0
    for row, tick in zip(batch.numbers, batch.tick, strict=True):
        score = min((abs(standardise(row) - standardise(kept)).sum() for kept in memory), default=0)
        yield score * (len(memory) / slots) ** 2
        warming_up, within = stored < slots, score <= beta
        if score < repeat and not warming_up:
            repeats += 1
            if tick == repeat_tick and repeats < REPEATS_SKIPPED:
                continue
            repeat_tick, repeats = tick, 0
        steps = (-1 if within else admit / (1 - admit)) * (WARM_UP_PACE if warming_up else 1)
        beta = max(repeat, beta * BETA_STEP**steps)
        if within or warming_up:
            memory, stored = [*memory, row][-slots:], stored + 1
            if stored >= rebuild_at or stored == slots or abs(standardise(row)).max() >= surprise:
                standardise, rebuild_at = standardiser(memory, surprise), stored + len(memory)


@pytest.mark.parametrize("gamma", [0, 0.5])
@pytest.mark.parametrize("replacement", ["fifo", "lru", "random", "none"])
def test_the_papers_detector_equals_a_slow_version(rng, replacement, gamma):
    rows = rng.normal(size=(440, 4)).repeat(rng.integers(1, 3, 440), axis=0)[:440]
    rows[:40] = rng.normal(size=(40, 4))
    rows[:, 3] = 0.1
    rows[100:110, 3] = 7e8  # comes into a constant feature, and leaves it constant again
    weights, bias = rng.normal(0, 0.5, (4, 35)), rng.normal(0, 0.5, 35)
    encoder = Encoder("autoencoder", tuple("abcd"), np.zeros(4), np.ones(4), weights, bias, "tanh")
    detector = MemStream(4, 0, memory=40, beta=8, gamma=gamma, replacement=replacement, encoder=encoder)
    detector.warm_up(records(rows))
    if replacement == "lru":  # the warm-up's own searches would count as uses
        detector.state()["last_used"][:] = np.arange(40)
    expected = np.array(list(slow_paper(rows[:40], rows[40:], encoder, 8, gamma, replacement)))
    assert 0.1 < (expected <= 8).mean() < 0.95
    np.testing.assert_allclose(detector.score(records(rows[40:])), expected, atol=1e-4)


@pytest.mark.parametrize("admit", [0.5, 0.2])
def test_the_sensor_equals_a_slow_version(rng, admit):
    rows = rng.normal(size=(1800, 3))
    rows[:200, 2] = 1
    rows[400:1600] = rows[399]
    batch = Records(rows, np.zeros((1800, 0)), np.arange(1800).clip(0, 500) // 20)
    scores = MemStream(3, 0, memory=12, admit=admit, encoder="identity").score(batch)
    np.testing.assert_allclose(scores, list(slow_sensor(batch, 12, admit)), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"beta": 3}, {"replacement": "lru", "gamma": 0.5}, {"retrain_every": 70}])
def test_batches_and_restoring_change_nothing(rng, settings):
    numbers, categories = rng.normal(size=(200, 3)).repeat(3, axis=0), rng.integers(0, 3, (200, 1)).repeat(3, axis=0)
    columns = numbers, categories, np.arange(600) // 7
    whole, previous = (MemStream(3, 1, memory=40, **settings) for _ in range(2))
    pieces = []
    for start, stop in itertools.pairwise([0, 0, 1, 9, 39, 40, 41, 110, 111, 355, 600]):
        detector = MemStream(3, 1, memory=40, **settings)
        detector.restore(previous.state())
        pieces.append(detector.score(Records(*(column[start:stop] for column in columns))))
        previous = detector
    assert np.array_equal(np.concatenate(pieces), whole.score(Records(*columns)))


def test_the_first_records_do_not_outscore_an_anomaly(rng):
    rows = rng.normal(size=(600, 8))
    rows[400] += 4
    scores = MemStream(8, 0).score(records(rows))
    assert scores.argmax() == 400


def test_a_weight_is_the_chance_of_learning(rng):
    rows = np.r_[rng.normal(size=(1000, 3)), 9 + rng.normal(size=(3000, 3))]
    learned, ignored = (
        MemStream(3, 0).score(Records(rows, None, np.arange(4000), np.r_[np.ones(1000), np.full(3000, weight)]))[-100:]
        for weight in (1, 0)
    )
    assert learned.mean() < 3 < ignored.min()


@pytest.mark.parametrize(
    ("numbers", "categories", "weights", "message"),
    [
        ([1, 2], None, 1, "numbers must be a matrix"),
        (None, [1, 2], 1, "categories must be a matrix"),
        (None, [[1.5], [2]], 1, "categories must be integers"),
        ([[1], [np.nan]], None, 1, "row 1 has a number that is not finite"),
        ([[1], [2]], None, [1, np.nan], "weights"),
    ],
)
def test_bad_records_are_refused(numbers, categories, weights, message):
    with pytest.raises(ValueError, match=message):
        Records(numbers, categories, [1, 2], weights)


def test_levels_may_be_a_numpy_integer():
    batch = Records(None, [[0], [2]], [1, 1])
    assert one_hot(batch, batch.categories.max() + 1).tolist() == [[1, 0, 0], [0, 0, 1]]


def with_anomalies(rng, rows):
    labels = rng.random(len(rows)) < 0.02
    return rows + 6 * labels[:, None] * rng.choice([-1, 1], rows.shape), labels


def late_auc(detector, rows, labels):
    return roc_auc(labels[-2000:], detector.score(records(rows))[-2000:])


@pytest.mark.parametrize("beta", [None, 2])
def test_it_follows_drift_where_a_fixed_memory_cannot(rng, beta):
    rows, labels = with_anomalies(rng, rng.normal(size=(10_000, 3)) + np.linspace(0, 30, 10_000)[:, None])
    assert late_auc(MemStream(3, 0, beta=beta), rows, labels) > 0.99
    assert late_auc(MemStream(3, 0, beta=beta, replacement="none"), rows, labels) < 0.8


@pytest.mark.parametrize("jitter", [0, 1e-6, 1, 1e6])
def test_a_sensor_heals_from_a_warm_up_that_was_all_attack(rng, jitter):
    rows, labels = with_anomalies(rng, rng.normal(size=(40_000, 3)))
    rows[:1000] = 50 + jitter * rng.normal(size=(1000, 3))
    rows[-1], labels[-1] = 50, True
    detector = MemStream(3, 0)
    scores = detector.score(records(rows, rows_a_tick=20))
    assert roc_auc(labels[-2000:], scores[-2000:]) > 0.99
    assert scores[-1] == scores[-2000:].max() > 50 * detector.beta


def test_discounted_neighbours_expel_poison_that_the_nearest_alone_keeps(rng):
    rows = rng.normal(size=(3000, 2))
    rows[200::100] = 4  # an attack that keeps coming, and is in the warm-up once
    kept, expelled = (
        MemStream(2, 0, beta=1, gamma=gamma, encoder="identity").score(records(rows))[1000::100] for gamma in (0, 1)
    )
    assert kept.max() < 1 and expelled.min() > 3


def test_a_flood_does_not_flush_a_sensors_memory(rng):
    rows = np.r_[rng.normal(size=(2000, 3)), 5 + rng.normal(0, 1e-4, (30_000, 3)), rng.normal(size=(100, 3))]
    scores = MemStream(3, 0).score(records(rows, rows_a_tick=10_000))
    assert scores[-100:].mean() < 1.5 * scores[1000:2000].mean()


def test_only_a_sensor_notices_a_constant_feature_changing(rng):
    rows = np.column_stack([rng.normal(size=(600, 2)), np.full(600, 0.3)])
    rows[500, 2] = 0.3001
    sensor, paper = (MemStream(3, 0, beta=beta).score(records(rows))[256:] for beta in (None, 1))
    assert sensor.argmax() == 500 - 256 != paper.argmax()


@pytest.mark.parametrize("admit", [0.2, 0.5, 0.9])
def test_beta_finds_the_share_to_admit(rng, admit):
    detector = MemStream(4, 0, admit=admit)
    scores = detector.score(records(rng.normal(size=(6000, 4))))
    assert (scores[-1000:] <= detector.beta).mean() == pytest.approx(admit, abs=0.12)


def test_retraining_fits_the_encoder_to_the_memory(rng):
    rows = rng.normal(size=(150, 3)) @ rng.normal(size=(3, 3))
    detector = MemStream(3, 0, memory=50, beta=np.inf, width=2, retrain_every=100)
    detector.score(records(rows))
    expected = fit_encoder("pca", rows[100:], width=2).weights
    np.testing.assert_allclose(detector.state()["weights"][0, :, :2], expected, atol=1e-6)


def test_it_can_fit_its_own_autoencoder(rng):
    pytest.importorskip("torch")
    rows, labels = with_anomalies(rng, rng.normal(size=(3000, 3)))
    assert late_auc(MemStream(3, 0, memory=64, encoder="autoencoder"), rows, labels) > 0.98


def test_a_new_category_stands_out(rng):
    categories = rng.choice([-5, 443, 2**62], (600, 1))
    categories[500] = 23
    scores = MemStream(0, 1).score(Records(np.zeros((600, 0)), categories, np.arange(600)))
    assert scores[256:].argmax() == 500 - 256


def test_one_hot_equals_a_slow_version(rng):
    batch = Records(rng.normal(size=(50, 2)), rng.integers(-3, 9, (50, 2)), np.arange(50))
    expected = [batch.numbers]
    for values, count in zip(batch.categories.T, (4, 7), strict=True):
        hashed = (hash_rows(values) & 0xFFFFFFFF) * count >> 32
        expected.append(np.eye(count)[np.where((values >= 0) & (values < count), values, hashed)])
    assert np.array_equal(one_hot(batch, (4, 7)), np.hstack(expected))


@pytest.mark.parametrize("beta", [None, np.inf])
def test_extreme_numbers_get_finite_scores(rng, beta):
    rows = rng.choice([0, 5e-324, 1e-160, 1, -1.7e308, 1.7e308], (100, 3)).repeat(9, axis=0)
    assert np.isfinite(MemStream(3, 0, memory=8, beta=beta, gamma=1).score(records(rows))).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"memory": 1},
        {"beta": np.nan},
        {"admit": 1},
        {"gamma": 2},
        {"replacement": "lifo"},
        {"encoder": "bottleneck"},
        {"encoder": fit_encoder("pca", np.eye(2))},
        {"width": 4},
        {"levels": [3]},
        {"retrain_every": 0},
        {"retrain_every": 2.5},
        {"encoder": "autoencoder", "width": 10**6},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError):
        MemStream(3, 0, **settings)


def test_a_missing_torch_is_reported_before_the_stream_starts(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(NetSentinelError, match="train"):
        MemStream(3, 0, encoder="autoencoder")
