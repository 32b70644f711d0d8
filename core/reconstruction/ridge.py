"""Ridge regression from voxels to pixels."""

from typing import Self

import numpy as np

from voxelsight.core.arrays import Floats
from voxelsight.core.progress import Progress, silent

_RANK_TOLERANCE = 1e-6


class RidgeReconstructor:
    """Predict the pictures' principal components, which gives the same pixels with less work.

    The penalty and the voxel weights come from the training trials alone.
    """

    version = 1
    max_side = 128

    def fit(self, responses: Floats, pictures: Floats, progress: Progress = silent) -> Self:
        """Fit on responses (n_stimuli, n_voxels) and levels (n_stimuli, side, side, 3)."""
        from voxelsight.core.decoding.regression import FeatureDecoder

        progress(0, "Fitting ridge from voxels to pixels")
        self._mean = pictures.mean(axis=0)
        pixels = (pictures - self._mean).reshape(len(pictures), -1)
        variances, axes = np.linalg.eigh((pixels @ pixels.T).astype(np.float64))
        kept = variances >= _RANK_TOLERANCE * variances[-1]
        lengths = np.sqrt(np.maximum(variances[kept], _RANK_TOLERANCE))
        self._components = (axes[:, kept] / lengths).T.astype(np.float32) @ pixels
        self._ridge = FeatureDecoder("ridge", n_voxels=None, weight_voxels=True)
        self._ridge.fit(responses, axes[:, kept] * lengths)
        return self

    def predict(self, responses: Floats) -> Floats:
        pixels = self._ridge.predict(responses).astype(np.float32) @ self._components
        return np.asarray(self._mean + pixels.reshape(-1, *self._mean.shape))
