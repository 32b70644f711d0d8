from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mvpa_data import design, grid, noisy_samples
from nilearn.decoding.searchlight import search_light
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.neighbors import radius_neighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from voxelsight.core.errors import InputError
from voxelsight.core.mvpa import (
    Points,
    Selection,
    fsaverage,
    make_samples,
    permutation_test,
    searchlight,
)
from voxelsight.core.mvpa.geometry import N_VERTICES
from voxelsight.core.mvpa.neighbours import within
from voxelsight.core.mvpa.searchlights import Searchlight


def patch(n_vertices):
    left = fsaverage([0])
    distances = np.linalg.norm(left.coordinates - left.coordinates[0], axis=1)
    return left.keep(np.sort(np.argsort(distances)[:n_vertices]))


@pytest.mark.filterwarnings("ignore:Use a custom estimator")
@pytest.mark.parametrize(
    ("model", "peer", "n_vertices"),
    [("ridge", RidgeClassifier(), 30), ("sgd", SGDClassifier(random_state=0), 8)],
)
def test_a_surface_map_of_several_conditions_is_nilearns(rng, model, peer, n_vertices):
    """User report 25."""
    surface = patch(n_vertices)
    samples = noisy_samples(rng, n_vertices, 0.8, surface, n_conditions=4, block=2)
    graph = radius_neighbors_graph(surface.coordinates, 3, include_self=True).tolil()
    estimator, folds = make_pipeline(StandardScaler(), peer), LeaveOneGroupOut()
    expected = search_light(
        samples.patterns, samples.labels, estimator, graph, samples.runs, cv=folds, n_jobs=1
    )
    np.testing.assert_allclose(searchlight(samples, model=model).scores, expected)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 99),
    radius=st.sampled_from([3, 4.3, 9]),
    n_runs=st.sampled_from([3, 14]),
    selection=st.sampled_from(
        [Selection(), Selection(standardise=False), Selection(min_variance=3)]
    ),
)
def test_batched_spheres_score_as_each_alone_does(seed, radius, n_runs, selection):
    rng, volume = np.random.default_rng(seed), grid((4, 4, 4))
    full = noisy_samples(rng, 64, n_runs=n_runs, block=3)
    kept = (rng.random(len(full.labels)) < 0.7) | (np.arange(len(full.labels)) % 3 == 0)
    samples = make_samples(full.patterns[kept], full.labels[kept], full.runs[kept], None, volume)
    samples.patterns[:, 5] = 7
    found = searchlight(samples, radius, "ridge", selection, 3, seed)
    alone = []
    for row in within(volume, radius).toarray():
        sphere = replace(samples, patterns=samples.patterns[:, row > 0], geometry=None)
        alone.append(permutation_test(sphere, "ridge", selection, 3, seed))
    np.testing.assert_allclose(found.scores, [test.observed for test in alone])
    np.testing.assert_allclose(found.maxima, np.max([test.null for test in alone], axis=0))


def test_a_planted_patch_is_found_where_it_was_planted(rng):
    volume = grid((12, 12, 8))
    labels, runs = design(rng, 10, 4)
    distances = np.linalg.norm(volume.voxels - (3, 8, 4), axis=1)
    patterns = rng.standard_normal((len(labels), len(distances)))
    patterns += 1.5 * rng.standard_normal((4, len(distances)))[labels] * (distances <= 1.5)
    found = searchlight(make_samples(patterns, labels, runs, geometry=volume), 3, n_permutations=99)
    is_found = found.p_values <= 0.05
    np.testing.assert_array_equal(is_found, found.scores > found.threshold)
    assert is_found[distances <= 1].all()
    assert not is_found[distances > 2.5].any()


def test_noise_maps_rarely_have_anything_above_the_threshold(rng):
    maps = [
        searchlight(
            noisy_samples(rng, 27, 0, grid((3, 3, 3)), n_conditions=6), 3, n_permutations=39
        )
        for _ in range(150)
    ]
    assert 0 < np.mean([(one.scores > one.threshold).any() for one in maps]) < 0.09


def test_voxels_without_signal_score_chance_under_every_shuffle(rng):
    labels, runs = design(rng, 6, 4)
    samples = make_samples(np.zeros((24, 8)), labels, runs, geometry=grid((2, 2, 2)))
    for model in ("ridge", "lda"):
        found = searchlight(samples, 3, model, n_permutations=5)
        assert {*found.scores, *found.maxima} == {0.25}


def test_too_few_permutations_give_no_threshold():
    assert Searchlight(np.ones(1), np.arange(18), np.ones(1), 6).threshold is None
    assert Searchlight(np.ones(1), np.arange(19), np.ones(1), 6).threshold == 18


def test_neighbourhoods_are_whole_spheres_and_stay_in_their_hemisphere():
    rounded = np.diag([3.0000002, 3, 2.9999998, 1])
    assert np.diff(within(grid((5, 5, 5), rounded), 6).indptr).max() == 33
    centres, members = within(fsaverage(), 4).nonzero()
    np.testing.assert_array_equal(centres // N_VERTICES, members // N_VERTICES)


def test_a_searchlight_needs_places_and_a_sane_radius(rng):
    with pytest.raises(InputError, match="known places"):
        searchlight(noisy_samples(rng))
    in_metres = Points(rng.random((1200, 3)) / 10)
    with pytest.raises(InputError, match=r"1,200 features.*limit is 1,000"):
        searchlight(noisy_samples(rng, 1200, geometry=in_metres))
