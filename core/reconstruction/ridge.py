"""Ridge regression from voxels to very many targets, such as pixels or feature maps."""

from typing import Self

import numpy as np

from voxelsight.core.arrays import Floats
from voxelsight.core.decoding.regression import FeatureDecoder
from voxelsight.core.reconstruction.interface import Examples, TrainingSettings
from voxelsight.core.reconstruction.journal import Journal

_RANK_TOLERANCE = 1e-6


class WideRidge:
    """Predicts the targets' principal components, which gives the same values with less work.

    It holds one copy of the targets and no weight for each voxel and target. The penalty and the
    voxel weights come from these trials alone.

    Parameters
    ----------
    responses : array of shape (n_stimuli, n_voxels)
    targets : array of shape (n_stimuli, ...)
    """

    def __init__(self, responses: Floats, targets: Floats) -> None:
        self.mean = targets.mean(axis=0, dtype=np.float64).astype(np.float32)
        self._deviations = (targets - self.mean).reshape(len(targets), -1)
        products = self._deviations @ self._deviations.T
        variances, axes = np.linalg.eigh(products.astype(np.float64))
        kept = variances >= _RANK_TOLERANCE * variances[-1]
        lengths = np.sqrt(np.maximum(variances[kept], _RANK_TOLERANCE))
        self._mixtures = (axes[:, kept] / lengths).T
        self._decoder = FeatureDecoder("ridge", n_voxels=None, weight_voxels=True)
        self._decoder.fit(responses, axes[:, kept] * lengths)

    def predict(self, responses: Floats) -> Floats:
        shares = (self._decoder.predict(responses) @ self._mixtures).astype(np.float32)
        return np.asarray(self.mean + (shares @ self._deviations).reshape(-1, *self.mean.shape))


class RidgeReconstructor:
    """Ridge regression from voxels to pixels."""

    def __init__(self, settings: TrainingSettings | None = None) -> None:
        """It has no settings."""

    def fit(self, examples: Examples, journal: Journal) -> Self:
        journal.progress(0, "Fitting ridge from voxels to pixels")
        self._ridge = WideRidge(examples.responses, examples.pictures)
        return self

    def predict(self, responses: Floats, journal: Journal) -> Floats:
        return self._ridge.predict(responses)
