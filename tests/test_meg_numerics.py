"""Each numerical step beside SciPy, scikit-learn, pyRiemann, MNE or torch."""

import mne
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from meg_files import eeg, simulated
from pyriemann.estimation import XdawnCovariances
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.mean import mean_riemann
from scipy import signal, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from voxelsight.core.evaluation import shares
from voxelsight.core.meg import (
    Cohort,
    MegSettings,
    Recording,
    VaeSettings,
    moments,
    spatial,
)
from voxelsight.core.meg.linear import PRIOR_VARIANCE, PooledLogistic
from voxelsight.core.meg.overview import overview
from voxelsight.core.meg.preparation import prepare
from voxelsight.core.meg.signal_figures import Signals
from voxelsight.core.meg.trials import Trials
from voxelsight.core.meg.vae import sensor_planes
from voxelsight.core.meg.vae_network import Vae


def prepared(signals, sfreq, tmin, **settings):
    labels = np.arange(len(signals)) % 2
    cohort = Cohort([Recording.from_arrays("s", signals, labels, sfreq, tmin)])
    return prepare(cohort, MegSettings(**settings), recentre=False)


@pytest.fixture(scope="module")
def subjects():
    return [one.trials for one in prepare(simulated(3), MegSettings(), False).subjects]


@pytest.mark.parametrize("order", "CF")
def test_the_filter_matrix_is_a_zero_phase_butterworth(order, rng):
    signals = rng.standard_normal((4, 3, 375)).copy(order)
    found = prepared(signals, 250, -0.5)
    lowpass = signal.butter(5, 20, fs=250, output="sos")
    expected = signal.sosfiltfilt(lowpass, signals, padtype="even", padlen=374)[..., 100::5]
    np.testing.assert_allclose(found.times, np.arange(-0.1, 0.99, 0.02), atol=1e-9)
    np.testing.assert_allclose(
        found.subjects[0].trials.signals, signal.detrend(expected, type="constant"), atol=1e-5
    )


def test_other_sampling_rates_land_on_the_same_times():
    def waves(sfreq):
        times = np.arange(-0.3 * sfreq, 1.2 * sfreq) / sfreq
        signals = np.sin(2 * np.pi * (7 * times + np.arange(2)[:, None, None] / 4))
        return Recording.from_arrays(f"at {sfreq}", signals, [0, 1], sfreq, times[0])

    slow, fast = prepare(Cohort([waves(200), waves(1017)]), MegSettings(), False).subjects
    np.testing.assert_allclose(slow.trials.signals, fast.trials.signals, atol=0.01)


def test_the_vae_input_is_the_studys(rng):
    signals = rng.standard_normal((2, 306, 375)) + 3 * np.sin(2 * np.pi * np.arange(375) / 5)
    found = prepared(signals * 1e-13, 250, -0.5, method="vae")
    values = found.subjects[0].trials.signals
    amplitudes = np.abs(np.fft.rfft(signals))
    expected = (amplitudes - amplitudes.min(-1, keepdims=True)) / np.ptp(
        amplitudes, -1, keepdims=True
    )
    np.testing.assert_allclose(values, expected, atol=1e-3)
    planes = sensor_planes(found.kinds)
    assert values[:, planes].shape == (2, 3, 102, 188)
    names = np.array(mne.channels.read_layout("Vectorview-all").names)[planes]
    assert [{name[-1] for name in plane} for plane in names] == [{"2", "3"}, {"2", "3"}, {"1"}]
    assert all(len({name[:-1] for name in site}) == 1 for site in names.T)
    notched = prepared(signals, 250, -0.5, method="vae", notch=50).subjects[0].trials.signals
    assert values[..., 75].min() == 1
    assert notched[..., 75].mean() < 0.5


@given(
    st.sampled_from(["conv", "dense"]),
    st.tuples(st.sampled_from([1, 3]), st.integers(1, 9), st.integers(5, 20)),
    st.integers(2, 7),
    st.integers(1, 4),
)
def test_any_vae_restores_its_shape_and_has_the_textbook_kl(network, shape, kernel, depth):
    inputs = torch.rand(3, *shape, generator=torch.Generator().manual_seed(0))
    vae = Vae(inputs.mean(0), VaeSettings(network=network, kernel=kernel, depth=depth, latent=2))
    means, log_variances = vae.posterior(inputs)
    assert vae.decoder(means).shape == inputs.shape
    normal = torch.distributions.Normal
    kl = torch.distributions.kl_divergence(normal(means, (log_variances / 2).exp()), normal(0, 1))
    torch.testing.assert_close(vae.losses(inputs, torch.zeros(3, 2))[1], kl.sum(1).mean())


def test_xdawn_from_sums_is_pyriemanns_from_trials(subjects, monkeypatch):
    monkeypatch.setattr(moments, "weights", lambda trials: np.ones(len(trials)))
    monkeypatch.setattr(moments, "_RIDGE", 0)
    fresh = [Trials(one.signals, one.labels) for one in subjects]
    signals, labels = (
        np.concatenate([getattr(one, a) for one in fresh]) for a in ("signals", "labels")
    )
    expected = XdawnCovariances(2).fit_transform(signals.astype(float), labels)
    filters = spatial.xdawn(moments.pooled(fresh), 2)
    found = spatial.prototype_covariances(filters.prototypes, filters.apply(signals))
    # Filters have no scale or sign of their own, and this distance ignores both.
    np.testing.assert_allclose(
        *(distance_riemann(c[1:], c[0]) for c in (found, expected)), rtol=1e-3
    )
    assert distance_riemann(spatial.centre(found), mean_riemann(found)) < 0.02


def test_pooled_logistic_regression_is_scikit_learns(subjects):
    *train, test = subjects
    rows = np.vstack([one.signals.reshape(len(one), -1) for one in train], dtype=float)
    model = LogisticRegression(C=PRIOR_VARIANCE / rows.shape[1], tol=1e-8)
    model = make_pipeline(StandardScaler(), model).fit(
        rows, np.r_[train[0].labels, train[1].labels]
    )
    np.testing.assert_allclose(
        PooledLogistic(recentre=False).fit(train).decision_function(test.unlabelled()),
        model.decision_function(test.signals.reshape(len(test), -1)),
        atol=0.02,
    )


def test_the_overview_has_mnes_evoked_response_and_scipys_spectrum():
    fields = eeg(sfreq=80)
    signals, labels = fields["X"] * 1e-6, fields["y"]
    found = overview(Cohort([Recording.from_arrays("s", signals, labels, 80, -0.1)])).arrays
    epochs = mne.EpochsArray(
        signals[labels == 1], mne.create_info(5, 80, "eeg"), tmin=-0.1, verbose=0
    )
    evoked = epochs.average().apply_baseline((None, -0.01), verbose=0)
    np.testing.assert_allclose(found["evoked"][0, 1], evoked.data, atol=1e-10)
    hertz, power = signal.periodogram(signals[labels == 1], 80)
    np.testing.assert_allclose(found["frequencies"], hertz)
    np.testing.assert_allclose(found["power"][0, 1, 0, 1:-1], power.mean((0, 1))[1:-1], rtol=1e-4)


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-3, 3)), max_size=40))
def test_auc_is_scikit_learns_and_accuracy_has_wilsons_interval(trials):
    labels, values = np.array([(0, 0), (1, 0), *trials]).T
    assert shares.auc(labels, values).value == pytest.approx(roc_auc_score(labels, values))
    is_correct = (values > 0) == labels
    wilson = stats.binomtest(is_correct.sum(), len(labels)).proportion_ci(method="wilson")
    assert shares.accuracy(is_correct).estimate()[1:] == pytest.approx(wilson, abs=2e-4)


@pytest.mark.parametrize("distance", [0, 1, 3])
def test_the_auc_interval_covers_the_truth(distance, rng):
    labels, folds, truth = np.arange(60) % 2, np.arange(60) // 20, stats.norm.cdf(distance / 2**0.5)
    samples = rng.normal(distance * labels, 1, (500, 60))
    estimates = [shares.folded_auc(labels, sample, folds).estimate() for sample in samples]
    assert np.mean([low <= truth <= high for _, low, high in estimates]) > 0.925
    assert np.mean([high - low for _, low, high in estimates]) < 0.3


def test_the_mean_of_unlike_subjects_has_students_interval():
    values = [0.5, 0.6, 0.7, 0.9]
    found = shares.over_subjects([shares.accuracy(np.arange(1000) < 1000 * v) for v in values])
    assert found[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_a_map_shows_each_pair_of_gradiometers_by_its_length():
    signals = Signals(overview(simulated(1)), "grad")
    dots = signals.sensor_maps(sample=36).data[-1]
    pairs = signals.evoked[1, :, 36].reshape(-1, 2)
    shown = np.reshape(dots.customdata, (3, -1))[1]
    np.testing.assert_allclose(np.sort(shown), np.sort(np.hypot(*pairs.T)), rtol=1e-5)


@pytest.mark.parametrize("n_folds", [2, 5])
def test_intervals_allow_for_folds_that_train_on_each_other(n_folds, rng):
    labels, folds = np.arange(100) % 2, np.arange(100) * n_folds // 100
    teaches = (folds[:, None] != folds) * (labels - 0.5)
    noises = rng.standard_normal((600, 100, 30))
    aucs = [shares.folded_auc(labels, (x * (teaches @ x)).sum(axis=1), folds) for x in noises]
    naive, crossed = (
        np.mean([low <= 0.5 <= high for _, low, high in (one.estimate(flag) for one in aucs)])
        for flag in (False, True)
    )
    assert naive < 0.9
    assert 0.925 < crossed < 0.985
