"""From voxels to a similarity with every candidate category."""

from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from voxelsight.core.arrays import Floats, Indices, centred, group_means, standardise
from voxelsight.core.decoding.projection import Projection
from voxelsight.core.decoding.regression import FeatureDecoder
from voxelsight.core.decoding.settings import Regressor
from voxelsight.core.decoding.spectrum import Spectrum
from voxelsight.core.errors import ComputationError, InputError
from voxelsight.core.features.space import Features
from voxelsight.core.progress import Progress, silent


class CategoryDecoder:
    """Predict features, and correlate them with category means from the same feature space.

    Parameters
    ----------
    regressor : Regressor
    centre : bool, default=True
        Average repeated training trials, weight each layer by how well the training trials
        predict it, and compare features about their training mean, along their main axes.
        False is the paper's comparison of raw features.

    Attributes
    ----------
    space_ : FeatureSpace
        What the decoder was trained on. Candidates from another space are refused.
    projection_ : Projection
    """

    def __init__(self, regressor: Regressor, centre: bool = True) -> None:
        self.regressor = regressor
        self.centre = centre

    def fit(self, responses: Floats, features: Features, progress: Progress = silent) -> Self:
        """Fit on one row of responses and one row of features a trial."""
        if features.values.shape[1] < 3:
            raise InputError(f"{features.space} has too few units to correlate. Add a layer.")
        self.space_ = features.space
        values = features.values
        self._weights: Floats = np.ones(1)
        self.projection_ = Projection.none(values.shape[1])
        if self.centre:
            stimuli, _ = pd.factorize(np.asarray(features.names))
            responses = group_means(responses, stimuli)
            values, origin = centred(values[np.unique(stimuli, return_index=True)[1]])
            self._weights = _layer_weights(responses, values, self.space_.layer_of_units())
            values *= self._weights
            self.projection_ = Projection.fit(values, origin, self._weights)
        if isinstance(self.regressor, FeatureDecoder):
            self.regressor.fit(responses, values, progress)
        else:
            self.regressor.fit(responses, values)
        return self

    def predict(self, responses: Floats) -> Floats:
        """Decoded features, shape (n_trials, n_units)."""
        predicted = self.regressor.predict(responses) / self._weights + self.projection_.origin
        if not np.isfinite(predicted).all():
            raise ComputationError("The decoder gave values that are not finite. Try ridge.")
        return np.asarray(predicted, np.float32)

    def similarity(self, predicted: Floats, candidates: Features) -> Floats:
        """Pearson's r of each prediction with each candidate, shape (n_trials, n_candidates)."""
        self.space_.require(candidates.space)
        return self.projection_.correlate(self.projection_(predicted), candidates.values)


def _layer_weights(responses: Floats, features: Floats, layer_of_units: Indices) -> Floats:
    """Give each layer a variance in proportion to its cross-validated R², plus a floor."""
    variances = np.einsum("ij,ij->j", features, features) / len(features)
    totals = np.bincount(layer_of_units, variances)
    totals[totals == 0] = 1
    shares = np.ones(len(totals))
    if len(totals) > 1:
        balanced = features / np.sqrt(totals)[layer_of_units]
        explained = Spectrum(standardise(responses)[0]).explained(balanced)
        shares = np.maximum(np.bincount(layer_of_units, explained * variances) / totals, 0) + 0.01
    return np.asarray(np.sqrt(shares / totals)[layer_of_units])


def fit_sharpness(similarity: Floats, truths: Indices) -> float:
    """The factor with which a softmax of the similarities best predicts the truths."""

    def loss(log_sharpness: float) -> float:
        log_shares = log_softmax(np.exp(log_sharpness) * similarity, axis=1)
        return -float(log_shares[np.arange(len(truths)), truths].mean())

    best = minimize_scalar(loss, bounds=(-5, 7), method="bounded", options={"xatol": 0.01})
    return float(np.exp(best.x))
