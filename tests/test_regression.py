import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import per_unit_loop, scikit_learn, simulate_recordings, sparse_with_pinv
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator

from voxelsight.core.arrays import centred, standardise
from voxelsight.core.decoding import FeatureDecoder
from voxelsight.core.decoding.spectrum import Spectrum
from voxelsight.core.errors import InputError


def least_norm(train, target, test):
    return test @ np.linalg.lstsq(train, target, rcond=1e-6)[0]


@pytest.mark.parametrize("alpha", [0, 30.0])
@pytest.mark.parametrize(
    ("n_trials", "n_selected", "n_units", "smoothing"),
    [(300, 120, 40, 0), (300, 120, 40, 2), (300, 20, 3, 0), (60, 120, 5, 0), (300, 400, 5, 0)],
)
def test_predictions_match_scikit_learn(alpha, n_trials, n_selected, n_units, smoothing):
    train, features, test = simulate_recordings(n_trials, 400, n_units, smoothing=smoothing)
    decoder = (
        FeatureDecoder("ridge", n_selected, alpha) if alpha else FeatureDecoder("lr", n_selected)
    )
    expected = per_unit_loop(train, features, test, n_selected, scikit_learn(alpha))
    np.testing.assert_allclose(decoder.fit(train, features).predict(test), expected, atol=1e-3)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("n_selected", [90, 200])
def test_collinear_voxels_give_the_minimum_norm_solution(rng, precision, n_selected):
    train, features, test = simulate_recordings(300, 50, 20)
    mixing = np.hstack([np.eye(50), 3 * np.eye(50), rng.standard_normal((50, 100))])
    train, test = (train @ mixing).astype(precision), (test @ mixing).astype(precision)
    predicted = FeatureDecoder("lr", n_selected).fit(train, features).predict(test)
    expected = per_unit_loop(
        train.astype(float), features, test.astype(float), n_selected, least_norm
    )
    np.testing.assert_allclose(predicted, expected, atol=1e-3)


@pytest.mark.parametrize("method", ["lr", "slr", "ridge"])
def test_constant_voxels_and_units_do_no_harm(method):
    train, features, test = simulate_recordings(120, 30, 3)
    expected = FeatureDecoder(method, 20).fit(train, features[:, :2]).predict(test)
    features[:, 2] = 0.1
    train, test = np.c_[train, np.full((120, 5), 0.3)], np.c_[test, np.full((100, 5), 9.0)]
    predicted = FeatureDecoder(method, 20).fit(train, features).predict(test)
    np.testing.assert_allclose(predicted, np.c_[expected, np.full(100, 0.1)], atol=1e-4)


@pytest.mark.parametrize(("n_trials", "smoothing"), [(400, 0), (400, 1), (60, 0)])
def test_sparse_regression_matches_the_reference_equations(n_trials, smoothing):
    train, features, test = simulate_recordings(n_trials, 600, 5, smoothing=smoothing)
    predicted = FeatureDecoder("slr", 120).fit(train, features).predict(test)
    expected = per_unit_loop(train, features, test, 120, sparse_with_pinv)
    for ours, theirs in zip(predicted.T, expected.T, strict=True):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.999
        assert ours.std() == pytest.approx(theirs.std(), rel=0.01)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_sparse_regression_finds_planted_voxels_in_worker_processes(rng, noise):
    voxels = rng.standard_normal((200, 60))
    voxels[:, 59] = voxels[:, 58]
    features = voxels[:, :40] - 2 * voxels[:, 10:50] + noise * rng.standard_normal((200, 40))
    weights = FeatureDecoder("slr", None).fit(voxels, features).coef_
    found = [np.flatnonzero(np.abs(row) > 0.1).tolist() for row in weights]
    assert found == [[unit, unit + 10] for unit in range(40)]


@pytest.mark.parametrize("n_voxels", [10, 80])
def test_generalised_cross_validation_matches_the_hat_matrix(rng, n_voxels):
    inputs, targets = (centred(rng.standard_normal((30, n)))[0] for n in (n_voxels, 2))
    spectrum = Spectrum(inputs)
    penalty = spectrum.penalties[14]
    hat = inputs @ np.linalg.solve(inputs.T @ inputs + penalty * np.eye(n_voxels), inputs.T)
    expected = ((targets - hat @ targets) ** 2).sum(axis=0) / (1 - np.trace(hat) / 29) ** 2
    np.testing.assert_allclose(spectrum.unexplained(targets)[14], expected)
    np.testing.assert_allclose(
        spectrum.weights(targets, 5), Ridge(5).fit(inputs, targets).coef_, atol=1e-9
    )


@pytest.mark.parametrize("n_selected", [None, 100])
def test_the_chosen_penalty_grows_with_noise_and_predicts_well(rng, n_selected):
    voxels, weights = rng.standard_normal((500, 300)), rng.standard_normal((300, 30))
    weights[40:] = 0
    penalties = []
    for noise in (1, 15):
        features = voxels @ weights + noise * rng.standard_normal((500, 30))

        def fitted(alpha, features=features):
            decoder = FeatureDecoder("ridge", n_selected, alpha).fit(voxels[:300], features[:300])
            return np.mean((decoder.predict(voxels[300:]) - features[300:]) ** 2), decoder.alpha_

        error, penalty = fitted(None)
        assert error < 1.15 * min(fitted(alpha)[0] for alpha in np.logspace(0, 4, 9))
        penalties.append(penalty)
    assert penalties[1] > 10 * penalties[0]


@given(st.integers(0, 1000), st.sampled_from(["lr", "ridge"]), st.integers(2, 30))
def test_units_of_measurement_do_not_matter(seed, method, n_selected):
    train, features, test = simulate_recordings(40, 25, 3, seed)
    scales = np.random.default_rng(seed).uniform(1e-3, 1e3, 25)
    plain = FeatureDecoder(method, n_selected).fit(train, features).predict(test)
    rescaled = FeatureDecoder(method, n_selected).fit(train * scales + 500, 7 * features + 2)
    np.testing.assert_allclose(rescaled.predict(test * scales + 500), 7 * plain + 2, atol=0.01)


def test_z_scores_use_one_degree_of_freedom():
    np.testing.assert_allclose(standardise(np.array([[1.0], [2], [3]]))[0].ravel(), [-1, 0, 1])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "decoder", [FeatureDecoder("lr"), FeatureDecoder("ridge", 2), FeatureDecoder("slr", n_iter=8)]
)
def test_it_is_a_scikit_learn_regressor(decoder):
    assert {result["status"] for result in check_estimator(decoder)} <= {"passed", "skipped"}


@pytest.mark.parametrize("settings", [{"method": "svm"}, {"n_voxels": 0}, {"alpha": -1}])
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=list(settings)[-1]):
        FeatureDecoder(**settings).fit(np.eye(3), np.eye(3))
