"""The two steps with which Barachant won DecMeg2014: a generic model, then relabelling."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.tangentspace import tangent_space
from sklearn.linear_model import ElasticNet
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from voxelsight.core.arrays import Floats
from voxelsight.core.meg import moments, spatial
from voxelsight.core.meg.trials import Trials, joined_labels

_N_FILTERS = 4
_MOST_ROUNDS = 10


class WinnerDecoder:
    """An elastic net on tangent vectors under every training subject's own xDAWN filters.

    With ``recentre``, a test subject's scores are taken about their mean.
    """

    def __init__(self, recentre: bool) -> None:
        self._recentre = recentre

    def fit(self, subjects: Sequence[Trials]) -> Self:
        self._views = list(map(_View.of, subjects))
        net = ElasticNet(alpha=0.005, l1_ratio=0.95, precompute=True, tol=1e-3, max_iter=10_000)
        features = np.vstack(list(map(self._features, subjects)), dtype=np.float64)
        self._model = make_pipeline(StandardScaler(copy=False), net)
        self._model.fit(features, joined_labels(subjects))
        return self

    def decision_function(self, trials: Trials) -> Floats:
        predicted: Floats = self._model.predict(self._features(trials))
        return predicted - (predicted.mean() if self._recentre else 0.5)

    def _features(self, trials: Trials) -> Floats:
        return np.hstack([view.vectors(trials) for view in self._views])


class _View:
    """One subject's filters and prototypes, and the tangent space at its mean covariance."""

    def __init__(self, subject: Trials) -> None:
        self._filters = _filters(moments.own_moments(subject))
        self._reference = spatial.centre(_matrices(self._filters, subject))

    @staticmethod
    def of(subject: Trials) -> "_View":
        return subject.remember("view", lambda: _View(subject))

    def vectors(self, trials: Trials) -> Floats:
        def compute() -> Floats:
            vectors = tangent_space(_matrices(self._filters, trials), self._reference)
            return np.asarray(vectors, np.float32)

        return trials.remember(self, compute)


def relabel(trials: Trials, scores: Floats) -> tuple[Floats, bool]:
    """Refit filters to the predicted labels and give each trial its nearest class mean, in turn.

    Returns
    -------
    scores : array, shape (n_trials,)
        The squared Riemannian distance to class 0, less that to class 1.
    is_complete : bool
        False if it had to stop because all trials were in one class.
    """
    for _ in range(_MOST_ROUNDS):
        labels = (scores > 0).astype(int)
        if labels.min() == labels.max():
            return scores, False
        matrices = _matrices(_filters(moments.labelled_as(trials, labels)), trials)
        first, second = (
            distance_riemann(matrices, spatial.centre(matrices[labels == label]), squared=True)
            for label in (0, 1)
        )
        scores = first - second
        if np.array_equal(scores > 0, labels):
            break
    return scores, True


def _filters(sums: moments.Moments) -> spatial.Filters:
    return spatial.xdawn(sums, min(_N_FILTERS, max(len(sums.products) // 2, 1)))


def _matrices(filters: spatial.Filters, trials: Trials) -> Floats:
    filtered = filters.apply(trials.signals)
    return spatial.shrunk(spatial.prototype_covariances(filters.prototypes, filtered))
