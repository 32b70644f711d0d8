import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mvpa_data import design, grid, noisy_samples
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from voxelsight.core.errors import InputError
from voxelsight.core.mvpa import (
    Preparation,
    Selection,
    cross_validate,
    make_samples,
    open_experiment,
    permutation_test,
)
from voxelsight.core.mvpa.analysis import estimate
from voxelsight.core.mvpa.classification import PermutationTest
from voxelsight.core.mvpa.learners import SmoothLda, Split
from voxelsight.core.mvpa.neighbours import smoother, touching

PEERS = {
    "ridge": RidgeClassifier(),
    "lda": LinearDiscriminantAnalysis("lsqr", shrinkage="auto"),
    "logistic": LogisticRegression(max_iter=1000),
    "sgd": SGDClassifier(random_state=0),
    "sgd-l1": SGDClassifier(penalty="l1", alpha=0.01, random_state=0),
}


def by_run(score, samples, *steps, labels=None, **options):
    labels = samples.labels if labels is None else labels
    folds = {"groups": samples.runs, "cv": LeaveOneGroupOut()}
    return score(make_pipeline(*steps), samples.patterns, labels, **folds, **options)


@pytest.mark.parametrize(("n_features", "n_conditions"), [(8, 3), (90, 3), (90, 2)])
@pytest.mark.parametrize("model", PEERS)
def test_models_predict_and_weigh_as_scikit_learn(rng, model, n_features, n_conditions):
    samples = noisy_samples(rng, n_features, n_conditions=n_conditions, block=4)
    found = cross_validate(samples, model)
    expected = by_run(cross_val_predict, samples, StandardScaler(), PEERS[model])
    np.testing.assert_array_equal(found.predictions, expected)
    weights = [
        PEERS[model]
        .fit(StandardScaler().fit_transform(samples.patterns[rows]), samples.labels[rows])
        .coef_
        for rows in (samples.runs != run for run in samples.tested)
    ]
    mean = np.atleast_2d(np.mean(weights, axis=0))
    slack = 0.02 if model == "logistic" else 1e-7  # L-BFGS stops at a tolerance
    np.testing.assert_allclose(found.weights[-len(mean) :], mean, atol=slack * np.abs(mean).max())


@pytest.mark.parametrize(
    ("ours", "peer"),
    [
        ("mlp", MLPClassifier((128,), max_iter=500, random_state=0)),
        (KNeighborsClassifier(3),) * 2,
        (SVC(kernel="linear"),) * 2,
    ],
)
def test_any_classifier_runs_and_has_no_map_unless_one_a_condition(rng, ours, peer):
    samples = noisy_samples(rng, n_runs=2, block=4)
    found = cross_validate(samples, ours)
    expected = by_run(cross_val_predict, samples, StandardScaler(), peer)
    np.testing.assert_array_equal(found.predictions, expected)
    assert found.weights is None


@pytest.mark.parametrize("shape", [(2, 2, 3), (5, 5, 4)])
def test_smooth_lda_is_lda_on_its_transformed_samples(rng, shape):
    graph = touching(grid(shape))
    labels, _ = design(rng, n_runs=5, block=3)
    rows = rng.standard_normal((65, graph.shape[0]))
    rows += 0.2 * rows @ graph
    train, test = np.split(rows - rows[:45].mean(axis=0), [45])
    ours = SmoothLda(Split(train, test, np.arange(45) // 3, 3, graph))
    mixing = smoother(graph, train).toarray()
    assert np.ptp(mixing - np.eye(len(mixing))) > 0.1
    damped = (train + train.reshape(15, 3, -1).mean(axis=1).repeat(3, axis=0)) / 2 @ mixing
    means = np.array([damped[labels == label].mean(axis=0) for label in range(3)])
    identity = np.eye(len(mixing)) * np.mean(damped**2)
    within = np.cov((damped - means[labels]).T, bias=True)
    weights = np.linalg.solve((1 - ours.shrinkage) * within + ours.shrinkage * identity, means.T).T
    fit = ours.fit(labels[::3])
    np.testing.assert_allclose(fit.weights, weights @ mixing, atol=1e-9)
    scores = test @ mixing @ weights.T - np.sum(weights * means, axis=1) / 2
    np.testing.assert_array_equal(fit.predictions, scores.argmax(axis=1))


@pytest.mark.parametrize(
    ("ours", "peer", "selection"),
    [
        ("ridge", RidgeClassifier(), Selection()),
        (RidgeClassifier(50), RidgeClassifier(50), Selection(standardise=False)),
        ("ridge", RidgeClassifier(), Selection(min_variance=4, n_features=7)),
        ("sgd", PEERS["sgd"], Selection()),
    ],
)
def test_the_null_is_what_refitting_in_scikit_learn_gives(rng, ours, peer, selection):
    full = noisy_samples(rng, 60, block=3)
    kept = rng.random(len(full.labels)) < 0.8  # blocks and conditions of unequal size
    samples = make_samples(full.patterns[kept], full.labels[kept], full.runs[kept])
    steps = [VarianceThreshold(selection.min_variance)]
    steps += [StandardScaler()] * selection.standardise
    steps += [SelectKBest(k=selection.n_features or "all"), peer]
    expected = [
        by_run(cross_val_score, samples, *steps, labels=labels, scoring="balanced_accuracy").mean()
        for labels in np.vstack([samples.labelling, samples.shuffles(4, 0)])[:, samples.blocks]
    ]
    test = permutation_test(samples, ours, selection, 4)
    np.testing.assert_allclose([test.observed, *test.null], expected)
    found = cross_validate(samples, ours, selection)
    assert found.balanced_accuracy == pytest.approx(expected[0])
    assert found.accuracy == pytest.approx(by_run(cross_val_score, samples, *steps).mean())


def test_the_default_models_null_is_what_refitting_it_gives(rng):
    samples = noisy_samples(rng, 210, geometry=grid(), block=3)
    refitted = [
        cross_validate(
            make_samples(samples.patterns, labels, samples.runs, geometry=grid())
        ).accuracy
        for labels in samples.shuffles(5, 3)[:, samples.blocks]
    ]
    np.testing.assert_allclose(permutation_test(samples, n_permutations=5, seed=3).null, refitted)


@given(st.integers(2, 5), st.integers(2, 5), st.integers(1, 3), st.integers(0, 99))
def test_shuffles_keep_blocks_whole_and_within_their_run(n_runs, n_conditions, block, seed):
    shape = {"n_runs": n_runs, "n_conditions": n_conditions, "block": block}
    samples = noisy_samples(np.random.default_rng(seed), 2, **shape)
    shuffles = samples.shuffles(30, seed)
    assert (np.sort(shuffles.reshape(30, n_runs, n_conditions)) == np.arange(n_conditions)).all()
    assert len(np.unique(shuffles, axis=0)) > 1
    np.testing.assert_array_equal(samples.shuffles(7, seed), shuffles[:7])


def test_the_null_does_not_depend_on_how_the_work_is_split(rng, monkeypatch):
    samples = noisy_samples(rng)
    whole = permutation_test(samples, n_permutations=40).null
    monkeypatch.setattr("voxelsight.core.mvpa.classification._SHUFFLES_A_PART", {True: 7})
    np.testing.assert_array_equal(permutation_test(samples, n_permutations=40).null, whole)


def test_p_counts_ties_and_the_observation_itself():
    assert PermutationTest(0.1 + 0.2, np.array([0.1, 0.3, 0.5, 0.2])).p_value == 3 / 5
    assert PermutationTest(0.9, np.zeros(999)).p_value == 1 / 1000


def test_a_permutation_test_reports_its_progress(rng):
    """User report 24."""
    shares = []
    samples = noisy_samples(rng, effect=2, n_runs=8)
    test = permutation_test(samples, progress=lambda share, step: shares.append(share))
    assert test.p_value == 1 / 1001
    assert shares == sorted(shares) and len(shares) > 8 and shares[-1] == 1


def test_pure_noise_is_significant_one_time_in_twenty(rng):
    shape = {"n_runs": 3, "n_conditions": 8, "block": 10}
    p_values = []
    for seed in range(1000):
        labels, runs = design(rng, **shape)
        drift = rng.standard_normal((len(labels), 6)).cumsum(axis=0)  # neighbours are alike
        samples = make_samples(drift + 2 * rng.standard_normal(drift.shape), labels, runs)
        p_values.append(permutation_test(samples, "ridge", None, 100, seed).p_value)
    assert 0.03 <= np.mean(np.array(p_values) < 0.05) <= 0.07


@pytest.mark.parametrize("model", ["smooth-lda", "ridge", "lda"])
def test_selection_among_many_features_stays_at_chance_on_noise(rng, model):
    samples = noisy_samples(rng, 3000, effect=0, n_runs=20, n_conditions=4)
    assert cross_validate(samples, model, Selection(n_features=20)).accuracy < 0.4
    leaked = SelectKBest(k=20).fit_transform(samples.patterns, samples.labels)
    assert cross_validate(make_samples(leaked, samples.labels, samples.runs), model).accuracy > 0.6


@pytest.mark.parametrize("n_runs", [5, 12])
def test_on_noise_the_interval_covers_chance(rng, n_runs):
    sets = [noisy_samples(rng, effect=0, n_runs=n_runs, n_conditions=4) for _ in range(150)]
    found = [estimate(one, cross_validate(one, "ridge").predictions) for one in sets]
    assert np.mean([low <= 0.25 <= high for _, low, high in found]) >= 0.93
    assert np.median([high - low for _, low, high in found]) < 2.6 / np.sqrt(4 * n_runs)


def test_a_perfect_score_keeps_its_doubt_however_many_volumes_a_block_has(rng):
    short, long = (noisy_samples(rng, n_runs=6, block=block) for block in (1, 9))
    assert estimate(short, short.labels) == estimate(long, long.labels)
    assert estimate(short, short.labels).low == pytest.approx(9 / (9 + 1.96**2), abs=1e-3)


def test_a_runs_labels_do_not_reach_its_own_predictions(rng):
    samples = noisy_samples(rng, 210, geometry=grid(), block=3)
    is_first = samples.runs == 0
    labels = np.where(is_first, (samples.labels + 1) % 3, samples.labels)
    changed = make_samples(samples.patterns, labels, samples.runs, geometry=grid())
    before, after = (
        cross_validate(one, selection=Selection(n_features=50)) for one in (samples, changed)
    )
    np.testing.assert_array_equal(before.predictions[is_first], after.predictions[is_first])
    assert (before.predictions != after.predictions).any()


def test_the_activation_pattern_ignores_a_voxel_that_only_cancels_noise(rng):
    labels, runs = design(rng, 10, 2, 40)
    noise = 2 * rng.standard_normal(len(labels))
    patterns = np.column_stack([2 * labels + noise, noise + 0.1 * rng.standard_normal(len(labels))])
    found = cross_validate(make_samples(patterns, labels, runs), "ridge")
    assert found.weights[1, 1] < -0.7 * found.weights[1, 0] < 0
    assert abs(found.activations[1, 1]) < 0.25 * found.activations[1, 0]


@pytest.mark.parametrize(
    ("patterns", "labels", "runs", "message"),
    [
        (np.eye(4), "aba", "1122", r"\(4, 4\), with 3 labels and 4 runs"),
        (np.eye(4), "abab", "1111", "at least two runs"),
        (np.eye(4), "aaaa", "1122", "only condition is 'a'"),
        (np.eye(4), "aabb", "1122", "Only run 1 has a"),
        (np.full((4, 4), np.nan), "abab", "1122", "missing or infinite"),
        (np.ones((4, 4)), "abab", "1122", "No feature has a variance"),
    ],
)
def test_designs_that_cannot_be_tested_are_refused(patterns, labels, runs, message):
    with pytest.raises(InputError, match=message):
        cross_validate(make_samples(patterns, list(labels), list(runs)))


def test_accuracy_on_the_real_recordings(shared_data):
    volumes = open_experiment(shared_data / "haxby").samples()
    assert cross_validate(volumes).accuracy >= 0.885
    rows = volumes.block_starts
    means = volumes.patterns.reshape(96, 9, -1).mean(axis=1)
    blocks = make_samples(means, volumes.labels[rows], volumes.runs[rows], None, volumes.geometry)
    test = permutation_test(blocks, n_permutations=200)
    assert test.observed >= 0.95
    assert test.null.mean() == pytest.approx(1 / 8, abs=0.01)
    with_rest = open_experiment(shared_data / "haxby-slice")
    one_slice = with_rest.samples(preparation=Preparation(block_means=True))
    assert one_slice.patterns.shape == (96, 530)
    assert cross_validate(one_slice).accuracy > 0.85
