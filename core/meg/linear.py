"""Linear decoders on the sensors themselves: pooled, stacked, and for each time."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from voxelsight.core.arrays import Floats
from voxelsight.core.meg import moments
from voxelsight.core.meg.trials import Trials, joined_labels

PRIOR_VARIANCE = 10
"""Of the log odds. It sets the penalty, whatever the number of features."""


class PooledLogistic:
    """L2 logistic regression on z-scored values: by subject, if ``recentre``."""

    def __init__(self, recentre: bool) -> None:
        self._recentre = recentre

    def fit(self, subjects: Sequence[Trials]) -> Self:
        self._training_scale = _scale(subjects)
        labels = joined_labels(subjects)
        features = np.empty((len(labels), subjects[0].signals[0].size), np.float32)
        starts = np.cumsum([len(subject) for subject in subjects])[:-1]
        for subject, rows in zip(subjects, np.split(features, starts), strict=True):
            means, deviations = self._scale_of(subject)
            np.subtract(_rows(subject), means, out=rows)
            rows /= deviations
        strength = PRIOR_VARIANCE / features.shape[1]
        model = LogisticRegression(C=strength, class_weight="balanced", max_iter=1000)
        model.fit(features, labels)
        self._weights, self._intercept = model.coef_[0], model.intercept_[0]
        return self

    def decision_function(self, trials: Trials) -> Floats:
        means, deviations = self._scale_of(trials)
        weights = (self._weights / deviations).astype(np.float32)
        return np.asarray(_rows(trials) @ weights - means @ weights + self._intercept, np.float64)

    def _scale_of(self, trials: Trials) -> tuple[Floats, Floats]:
        return _scale([trials]) if self._recentre else self._training_scale


class Stacking:
    """Stacked generalisation (Olivetti et al. 2014): learn how far to trust each subject's model.

    A subject's own model is silent on its trials, as a new subject has no model of its own.
    """

    def __init__(self, recentre: bool) -> None:
        self._recentre = recentre

    def fit(self, subjects: Sequence[Trials]) -> Self:
        self._experts = list(map(self._expert, subjects))
        votes = list(map(self._votes, subjects))
        for own, subject_votes in enumerate(votes):
            subject_votes[:, own] = 0
        self._model = LogisticRegression(class_weight="balanced", max_iter=1000)
        self._model.fit(np.vstack(votes), joined_labels(subjects))
        return self

    def decision_function(self, trials: Trials) -> Floats:
        return np.asarray(self._model.decision_function(self._votes(trials)))

    def _expert(self, subject: Trials) -> PooledLogistic:
        key = ("expert", self._recentre)
        return subject.remember(key, lambda: PooledLogistic(self._recentre).fit([subject]))

    def _votes(self, trials: Trials) -> Floats:
        def vote(expert: PooledLogistic) -> Floats:
            return trials.remember(expert, lambda: expert.decision_function(trials))

        return np.column_stack(list(map(vote, self._experts)))


class Sliding:
    """A linear discriminant for each time, all with the covariance of the whole window."""

    def fit(self, subjects: Sequence[Trials]) -> Self:
        sums = moments.pooled(subjects)
        first, second = sums.evoked()
        self._weights = np.linalg.solve(sums.covariance(), second - first)
        self._offsets = np.einsum("ct,ct->t", self._weights, first + second) / 2
        return self

    def decision_function(self, trials: Trials) -> Floats:
        """Shape (n_trials, n_times)."""
        return np.asarray(np.einsum("nct,ct->nt", trials.signals, self._weights) - self._offsets)


def _rows(trials: Trials) -> Floats:
    return trials.signals.reshape(len(trials), -1).astype(np.float32, copy=False)


def _scale(subjects: Sequence[Trials]) -> tuple[Floats, Floats]:
    """Each feature's mean and standard deviation over all the subjects' trials."""
    means, variances = map(np.array, zip(*map(_mean_and_variance, subjects), strict=True))
    sizes = list(map(len, subjects))
    mean = np.average(means, axis=0, weights=sizes)
    deviation = np.sqrt(np.average(variances + (means - mean) ** 2, axis=0, weights=sizes))
    return mean.astype(np.float32), np.where(deviation > 1e-12, deviation, 1).astype(np.float32)


def _mean_and_variance(trials: Trials) -> tuple[Floats, Floats]:
    def compute() -> tuple[Floats, Floats]:
        rows = _rows(trials)
        return rows.mean(axis=0, dtype=np.float64), rows.var(axis=0, dtype=np.float64)

    return trials.remember("mean and variance", compute)
