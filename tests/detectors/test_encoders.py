import subprocess
import sys

import numpy as np
import pytest

from netsentinel.detectors.encoders.encoder import FORMAT_KEY, Encoder
from netsentinel.detectors.encoders.fitting import fit_encoder
from netsentinel.support.errors import NetSentinelError

ACTIVATE = {"linear": lambda values: values, "tanh": np.tanh, "relu": lambda values: values.clip(0)}


def random_encoder(inputs=7, width=40, activation="tanh"):
    rng = np.random.default_rng(0)
    arrays = (
        rng.normal(size=inputs),
        rng.uniform(1, 2, inputs),
        rng.normal(size=(inputs, width)),
        rng.normal(size=width),
    )
    return Encoder("autoencoder", tuple("abcdéfg"[:inputs]), *arrays, activation)


def on_a_plane(count=300):
    """Six features that two hidden ones explain."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, 2)) @ rng.normal(size=(2, 6)) * [1, 10, 100, 1, 1, 1] + 5


def unexplained(codes, rows):
    """The share of the rows' variance that no linear function of the codes recovers."""
    design = np.column_stack([codes, np.ones(len(codes))])
    return ((rows - design @ np.linalg.lstsq(design, rows)[0]).var(axis=0) / rows.var(axis=0)).mean()


@pytest.mark.parametrize("activation", ACTIVATE)
@pytest.mark.parametrize("width", [1, 32, 70])
def test_encoding_equals_the_formula(activation, width):
    encoder, rows = random_encoder(7, width, activation), np.random.default_rng(1).normal(0, 3, (200, 7))
    expected = ACTIVATE[activation]((rows - encoder.mean) / encoder.deviation @ encoder.weights + encoder.bias)
    np.testing.assert_allclose(encoder.encode(rows), expected, atol=1e-5)


def test_a_code_does_not_depend_on_its_batch():
    encoder, rows = random_encoder(), np.random.default_rng(1).normal(size=(50, 7))
    assert np.array_equal(encoder.encode(rows), np.concatenate([encoder.encode(row) for row in rows]))


def test_identity_standardises_and_keeps_a_constant_feature_visible():
    encoder = fit_encoder("identity", [[1, 0.1], [2, 0.1], [3, 0.1]])
    assert encoder.encode([[4, 0.1], [2, 2.1]]).tolist() == [[2, 0], [0, 2]]


def test_pca_equals_the_singular_value_decomposition():
    rows = on_a_plane()
    standard = (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)
    expected = standard @ np.linalg.svd(standard).Vh[:2].T
    np.testing.assert_allclose(abs(fit_encoder("pca", rows, width=2).encode(rows)), abs(expected), atol=1e-5)


@pytest.mark.parametrize(("detector", "width"), [("memstream", 40), ("mstream", 12)])
def test_widths_are_the_papers(detector, width):
    pytest.importorskip("torch")
    assert fit_encoder("autoencoder", np.eye(20), detector=detector, steps=1).width == width


def test_the_autoencoder_learns_to_keep_the_row():
    pytest.importorskip("torch")
    rows = on_a_plane()
    before, after = (fit_encoder("autoencoder", rows, width=2, steps=steps).encode(rows) for steps in (0, 1500))
    assert unexplained(after, rows) < min(0.01, unexplained(before, rows) / 5)


def test_the_bottleneck_keeps_the_label_and_drops_the_rest():
    pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    labels, rows = rng.random(200) < 0.5, rng.normal(size=(200, 5))
    rows[:, 3] += 6 * labels
    reliance = np.linalg.norm(fit_encoder("bottleneck", rows, labels, width=2, steps=400).weights, axis=1)
    assert reliance[3] > 5 * np.delete(reliance, 3).max()


def test_training_follows_its_seed_and_leaves_torch_as_it_was():
    torch = pytest.importorskip("torch")
    before = torch.get_rng_state()
    first, again, other = (fit_encoder("autoencoder", on_a_plane(), steps=5, seed=seed).weights for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("kind", ["autoencoder", "bottleneck"])
def test_training_without_torch_names_the_extra(kind, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(NetSentinelError, match=r"\.\[train\]"):
        fit_encoder(kind, np.eye(2), [0, 1])


def test_running_a_saved_encoder_does_not_import_torch(tmp_path):
    random_encoder().save(tmp_path / "encoder")
    program = """
import sys
from netsentinel.detectors.encoders import encoder, networks
from netsentinel.detectors.record import memstream
memstream.MemStream(7, 0, encoder=encoder.Encoder.load(sys.argv[1]))
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "encoder"], check=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "kernel"}, "must be one of"),
        ({"kind": "bottleneck"}, "a label for each row"),
        ({"width": 3}, "cannot make codes of 3"),
        ({"matrix": [[1, np.nan]]}, "finite"),
        ({"matrix": np.zeros((0, 2))}, "at least one row"),
        ({"features": ["one"]}, "disagree"),
    ],
)
def test_a_fit_that_cannot_work_says_why(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit_encoder(**{"kind": "pca", "matrix": np.eye(2)} | arguments)


@pytest.fixture
def saved(tmp_path):
    random_encoder().save(tmp_path / "encoder.npz")
    return tmp_path / "encoder.npz"


def test_a_saved_encoder_comes_back_the_same(saved):
    loaded, original = Encoder.load(saved), random_encoder()
    assert (loaded.kind, loaded.features) == (original.kind, original.features)
    assert np.array_equal(loaded.encode(np.eye(7)), original.encode(np.eye(7)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({FORMAT_KEY: None}, "not a NetSentinel encoder"),
        ({FORMAT_KEY: 2}, "in format 2"),
        ({"bias": None}, "damaged"),
        ({"bias": np.zeros(3)}, "disagree"),
        ({"mean": np.full(7, np.nan)}, "finite"),
        ({"weights": np.full((7, 40), 1e38)}, "too large"),
        ({"kind": "forest"}, "unknown kind"),
        ({"features": np.array([print] * 7)}, "damaged"),  # only a pickle could hold it
    ],
)
def test_a_foreign_file_is_refused(saved, changes, message):
    with np.load(saved) as original:
        arrays = dict(original) | changes
    np.savez(saved, **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(NetSentinelError, match=message):
        Encoder.load(saved)


def test_a_damaged_file_is_refused_or_still_right(saved):
    whole, weights = saved.read_bytes(), random_encoder().weights
    for place in range(0, len(whole), 13):
        saved.write_bytes(whole[:place])
        with pytest.raises(NetSentinelError, match="damaged"):
            Encoder.load(saved)
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert np.array_equal(Encoder.load(saved).weights, weights)
        except NetSentinelError as error:
            assert "\n" not in str(error)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(NetSentinelError, match="absent: no such file"):
        Encoder.load(tmp_path / "absent")


def test_a_missing_number_is_not_encoded():
    with pytest.raises(ValueError, match="finite"):
        fit_encoder("pca", np.eye(2)).encode([[np.nan, 1]])
