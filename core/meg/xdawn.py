"""The default decoder: xDAWN covariances in the tangent space, and the filtered waveforms.

Several small models vote, because which number of filters is best differs between subjects, and
choosing one on a few hundred trials costs more than it gains.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pyriemann.geometry.tangentspace import tangent_space
from scipy.ndimage import gaussian_filter1d
from scipy.signal.windows import tukey
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

from voxelsight.core.arrays import Floats
from voxelsight.core.meg import moments, spatial
from voxelsight.core.meg.trials import Trials, interleaved, joined_labels

_FILTER_COUNTS = (1, 2, 4)
_SMOOTHING_SECONDS = 0.055
_KERNEL_TRIALS = 1200


class XdawnDecoder:
    """The mean of the log odds from the covariances and from the waveforms.

    Parameters
    ----------
    sfreq : float
        Of the prepared trials, in Hz.
    recentre : bool
        Take each subject about its own mean, including the unlabelled test subject.
    """

    def __init__(self, sfreq: float, recentre: bool) -> None:
        self._smoothing = _SMOOTHING_SECONDS * sfreq
        self._recentre = recentre

    def fit(self, subjects: Sequence[Trials]) -> Self:
        n_channels = subjects[0].signals.shape[1]
        counts = [n for n in _FILTER_COUNTS if n == 1 or 2 * n <= n_channels]
        self._parts = (
            _Covariances(counts, self._smoothing, self._recentre).fit(subjects),
            _Waveforms(counts[-1], self._smoothing, self._recentre).fit(subjects),
        )
        return self

    def decision_function(self, trials: Trials) -> Floats:
        covariances, waveforms = (part.decision_function(trials) for part in self._parts)
        return (covariances + waveforms) / 2


class _Covariances:
    """One logistic regression in the tangent space for each number of filters."""

    def __init__(self, counts: list[int], smoothing: float, recentre: bool) -> None:
        self._counts, self._smoothing, self._recentre = counts, smoothing, recentre

    def fit(self, subjects: Sequence[Trials]) -> Self:
        sums = moments.pooled(subjects)
        self._filters = spatial.xdawn(sums, self._counts[-1])
        sample = np.concatenate([self._filters.apply(one.signals[:100]) for one in subjects])
        self._flattening = _flattening(sample)
        evoked = self._filters.prototypes @ self._flattening
        # Wiener gains keep the prototypes where they exceed two standard errors of an average.
        power = gaussian_filter1d(evoked**2, self._smoothing)
        self._prototypes = evoked * power / (power + 4 / sums.totals[:, None, None])
        matrices = list(map(self._matrices, subjects))
        self._models = []
        for count in self._counts:
            blocks = [self._block(own, count) for own in matrices]
            reference = None if self._recentre else spatial.centre(np.concatenate(blocks))
            vectors = np.vstack([_tangent_vectors(block, reference) for block in blocks])
            model = LogisticRegression(class_weight="balanced", max_iter=1000)
            self._models.append((count, reference, model.fit(vectors, joined_labels(subjects))))
        return self

    def decision_function(self, trials: Trials) -> Floats:
        matrices = self._matrices(trials)
        votes = [
            model.decision_function(_tangent_vectors(self._block(matrices, count), reference))
            for count, reference, model in self._models
        ]
        return np.asarray(np.mean(votes, axis=0))

    def _matrices(self, trials: Trials) -> Floats:
        signals = self._filters.apply(trials.signals) @ self._flattening
        return spatial.prototype_covariances(self._prototypes, signals)

    def _block(self, matrices: Floats, count: int) -> Floats:
        """The covariances that the best ``count`` filters of each class alone would give."""
        rows = np.flatnonzero(np.arange(matrices.shape[-1]) % self._counts[-1] < count)
        return spatial.shrunk(matrices[:, rows[:, None], rows])


class _Waveforms:
    """Gaussian-kernel ridge regression on the filtered trials, weighted by the evoked power."""

    def __init__(self, n_filters: int, smoothing: float, recentre: bool) -> None:
        self._n_filters, self._smoothing, self._recentre = n_filters, smoothing, recentre

    def fit(self, subjects: Sequence[Trials]) -> Self:
        sums = moments.pooled(subjects)
        self._filters = spatial.joint_xdawn(sums, self._n_filters).astype(np.float32)
        power = ((self._filters @ sums.evoked()) ** 2).mean(axis=0)
        self._emphasis = np.sqrt(gaussian_filter1d(power, self._smoothing)).astype(np.float32)
        shapes = np.vstack([self._shapes(subject) for subject in subjects])
        labels = joined_labels(subjects)
        balance = (len(labels) / 2 / np.bincount(labels))[labels]
        targets = 4 * labels - 2.0  # near p = 1/2, the log odds are 4p - 2
        # Models on interleaved parts, averaged, keep the cost linear in the number of trials.
        self._models = [
            KernelRidge(alpha=2, kernel="rbf", gamma=1).fit(
                shapes[part], targets[part], balance[part]
            )
            for part in interleaved(labels, _KERNEL_TRIALS)
        ]
        return self

    def decision_function(self, trials: Trials) -> Floats:
        shapes = self._shapes(trials)
        return np.asarray(np.mean([model.predict(shapes) for model in self._models], axis=0))

    def _shapes(self, trials: Trials) -> Floats:
        rows = (self._filters @ trials.signals * self._emphasis).reshape(len(trials), -1)
        if self._recentre:
            rows -= np.average(rows, axis=0, weights=moments.weights(trials))
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        return np.asarray(rows / np.where(lengths > 0, lengths, 1), np.float64)


def _tangent_vectors(matrices: Floats, reference: Floats | None) -> Floats:
    at = spatial.centre(matrices) if reference is None else reference
    return np.asarray(tangent_space(matrices, at))


def _flattening(signals: Floats) -> Floats:
    """A filter over time, as a matrix, that goes halfway to making the spectrum flat."""
    n_times = signals.shape[-1]
    rows = signals.reshape(-1, n_times)
    rows = rows[rows.any(axis=1)]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    power = (np.abs(np.fft.rfft(rows * tukey(n_times, 0.2))) ** 2).mean(axis=0)
    gains = (power + 0.05 * power.max()) ** -0.25
    gains /= np.sqrt(np.average(gains**2, weights=power))
    return np.fft.irfft(np.fft.rfft(np.eye(n_times)) * gains, n_times)
