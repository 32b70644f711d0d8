"""Permutation tests and searchlights beside scikit-learn and nilearn, each with two jobs.

The peers run a stated part of the work, and their time is scaled up to the whole.
"""

import os
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from nilearn.decoding.searchlight import search_light
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.neighbors import radius_neighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import row, timed

from voxelsight.core import mvpa

N_RUNS, N_CONDITIONS, N_PERMUTATIONS = 12, 8, 1000
SHARED = Path(os.environ.get("VOXELSIGHT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def simulate(n_features, geometry=None, effect=0.15, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([rng.permutation(N_CONDITIONS) for _ in range(N_RUNS)])
    patterns = effect * rng.standard_normal((N_CONDITIONS, n_features))[labels]
    patterns += rng.standard_normal(patterns.shape)
    return mvpa.make_samples(
        patterns, labels, np.arange(N_RUNS).repeat(N_CONDITIONS), None, geometry
    )


def peer_accuracy(model, samples, labels):
    pipeline, folds = make_pipeline(StandardScaler(), model), LeaveOneGroupOut()
    return cross_val_score(pipeline, samples.patterns, labels, groups=samples.runs, cv=folds).mean()


def permutations(name, peer, n_checked, repeats):
    samples = simulate(1404)
    test, seconds = timed(lambda: mvpa.permutation_test(samples, name), repeats)
    what = f"{N_PERMUTATIONS:,} permutations, 96 x 1,404, {name}"
    if peer is None:
        return row(what, seconds)

    def refit(labellings):
        return Parallel(2)(delayed(peer_accuracy)(peer, samples, one) for one in labellings)

    refit(samples.shuffles(2, 0))  # starts the processes
    null, peer_seconds = timed(lambda: refit(samples.shuffles(n_checked, 0)))
    same = f"{np.isclose(null, test.null[:n_checked]).sum()} of {n_checked} accuracies equal"
    return row(what, seconds, "scikit-learn", peer_seconds * N_PERMUTATIONS / n_checked, same)


def searchlight(what, geometry, radius, n_checked, repeats=1):
    samples = simulate(len(geometry.places), geometry, effect=0.5)
    found, seconds = timed(lambda: mvpa.searchlight(samples, radius), repeats)
    checked = np.linspace(0, len(found.scores) - 1, n_checked).astype(int)
    graph = radius_neighbors_graph(geometry.coordinates, radius, include_self=True)[checked].tolil()
    model, folds = make_pipeline(StandardScaler(), RidgeClassifier()), LeaveOneGroupOut()
    with warnings.catch_warnings(action="ignore"):
        scores, peer = timed(
            lambda: search_light(
                samples.patterns, samples.labels, model, graph, samples.runs, cv=folds, n_jobs=2
            )
        )
    same = f"{np.isclose(scores, found.scores[checked]).sum()} of {n_checked} scores equal"
    row(what, seconds, "nilearn", peer * len(found.scores) / n_checked, same)
    return samples


def volume(millimetres):
    affine = np.diag([millimetres] * 3 + [1.0])
    return mvpa.Volume(np.arange(40_000), affine, np.zeros((40, 40, 25)))


def searchlights():
    searchlight("Surface searchlight, 10,242 vertices, 3 mm", mvpa.fsaverage([0]), 3, 400, 3)
    samples = searchlight("Volume searchlight, 40,000 voxels of 3 mm, 6 mm", volume(3), 6, 200)
    tracemalloc.start()
    _, seconds = timed(lambda: mvpa.searchlight(samples, 6, n_permutations=100))
    peak = f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB allocated at most"
    tracemalloc.stop()
    row("The same with 100 permutations", seconds, agreement=peak)
    searchlight("Volume searchlight, 40,000 voxels of 2 mm, 6 mm", volume(2), 6, 200)


def false_positives(n_sets=1000):
    def p_value(seed):
        samples = simulate(100, effect=0, seed=seed)
        return mvpa.permutation_test(samples, n_permutations=300, seed=seed).p_value

    p_values, seconds = timed(lambda: Parallel(2)(map(delayed(p_value), range(n_sets))))
    check = f"p < 0.05 in {np.mean(np.array(p_values) < 0.05):.1%}"
    row(f"{n_sets:,} sets of noise, 96 x 100, 300 permutations each", seconds, agreement=check)


def real_recordings():
    peers = {
        "SGD": SGDClassifier(random_state=0),
        "LDA": LinearDiscriminantAnalysis("lsqr", "auto"),
    }
    for block_means, kind in {True: "block means", False: "single volumes"}.items():
        preparation = mvpa.Preparation(block_means=block_means)
        samples = mvpa.open_experiment(SHARED / "haxby").samples(preparation=preparation)
        found, seconds = timed(lambda s=samples: mvpa.cross_validate(s), 2)
        for name, model in peers.items():
            accuracy, peer = timed(lambda s=samples, m=model: peer_accuracy(m, s, s.labels))
            check = f"accuracy {found.accuracy:.3f} against {accuracy:.3f}"
            row(f"Haxby subject 1, {kind}", seconds, f"scikit-learn {name}", peer, check)


def main():
    permutations("smooth-lda", None, 0, 3)
    permutations("ridge", RidgeClassifier(), 100, 3)
    permutations("sgd", SGDClassifier(random_state=0), 20, 1)
    searchlights()
    false_positives()
    if SHARED.is_dir():
        real_recordings()
