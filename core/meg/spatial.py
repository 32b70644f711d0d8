"""xDAWN filters, and the covariances that they give, for the methods that share them."""

from dataclasses import dataclass

import numpy as np
from pyriemann.geometry.covariance import covariances_EP
from pyriemann.geometry.mean import mean_riemann
from pyriemann.spatialfilters import Xdawn
from scipy.linalg import eigh

from voxelsight.core.arrays import Floats
from voxelsight.core.meg.moments import Moments

_SHRINKAGE = 1e-3
_MEAN_TOLERANCE = 0.1  # on the last step taken; what is left is some twenty times smaller


@dataclass(frozen=True)
class Filters:
    """Spatial filters whose outputs have unit variance on the training trials.

    Attributes
    ----------
    weights : array, shape (2, n_filters, n_channels)
        For each class, the filters that best bring out its evoked response, best first.
    prototypes : array, shape (2, n_filters, n_times)
        Each class's evoked response through its own filters.
    """

    weights: Floats
    prototypes: Floats

    def apply(self, signals: Floats) -> Floats:
        """Shape (n_trials, 2, n_filters, n_times)."""
        flat = self.weights.reshape(-1, signals.shape[1]).astype(np.float32) @ signals
        return flat.reshape(len(signals), *self.prototypes.shape).astype(np.float64)


def xdawn(moments: Moments, n_filters: int) -> Filters:
    """pyRiemann's xDAWN (Rivet et al. 2009), from sums instead of from all the trials."""
    covariance, evoked = moments.covariance(), moments.evoked()
    model = Xdawn(n_filters, baseline_cov=covariance).fit(evoked, np.arange(2))
    weights = _standardised(model.filters_, covariance).reshape(2, n_filters, -1)
    return Filters(weights, weights @ evoked)


def joint_xdawn(moments: Moments, n_filters: int) -> Floats:
    """The filters that best bring out both classes at once, shape (n_filters, n_channels)."""
    covariance, evoked = moments.covariance(), np.hstack(list(moments.evoked()))
    last = len(covariance) - 1
    wanted = (last - n_filters + 1, last)
    vectors = eigh(evoked @ evoked.T, covariance, subset_by_index=wanted)[1]
    return _standardised(vectors.T[::-1], covariance)


def prototype_covariances(prototypes: Floats, filtered: Floats) -> Floats:
    """Covariances of each filtered trial below the prototypes, shape (n_trials, 4 k, 4 k)."""
    rows = prototypes.reshape(-1, prototypes.shape[-1])
    trials = filtered.reshape(len(filtered), *rows.shape)
    matrices: Floats = covariances_EP(trials, rows, estimator="scm")
    return matrices


def shrunk(matrices: Floats) -> Floats:
    """Positive definite, even where filters coincide or a trial is flat."""
    size = matrices.shape[-1]
    levels = np.trace(matrices, axis1=1, axis2=2) / size
    ridged: Floats = matrices + _SHRINKAGE * levels[:, None, None] * np.eye(size)
    return ridged


def centre(matrices: Floats) -> Floats:
    """The Riemannian mean, to well within its sampling error."""
    mean: Floats = mean_riemann(matrices, tol=_MEAN_TOLERANCE)
    return mean


def _standardised(filters: Floats, covariance: Floats) -> Floats:
    """Unit variance, and a sign that does not depend on the eigensolver."""
    patterns = filters @ covariance / np.sqrt(np.diag(covariance))
    signs = np.sign(patterns[np.arange(len(filters)), np.abs(patterns).argmax(axis=1)])
    deviations = np.sqrt(np.einsum("fc,fc->f", filters @ covariance, filters))
    return np.asarray(filters * (signs / deviations)[:, None])
