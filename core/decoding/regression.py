"""The regression from voxels to feature units."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from voxelsight.core.arrays import Floats, centred, standardise
from voxelsight.core.decoding.per_unit import held_out_errors, select_voxels, solve_units
from voxelsight.core.decoding.sparse import solve_sparse_units
from voxelsight.core.decoding.spectrum import Spectrum
from voxelsight.core.errors import InputError, check_option
from voxelsight.core.progress import Progress, silent

METHODS = ("lr", "slr", "ridge")
_N_TUNING_UNITS = 24
_N_TUNING_TRIALS = 200
_N_TUNING_PARTS = 5
_RELATIVE_PENALTIES = (0.01, 0.1, 0.3, 1, 3, 10, 100)


class FeatureDecoder(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predict each feature unit from the voxels that correlate best with it.

    Voxels are z-scored on the training trials, as in Horikawa & Kamitani (2017).

    Parameters
    ----------
    method : {"lr", "slr", "ridge"}, default="ridge"
        Least squares (minimum-norm where voxels are collinear or outnumber the trials),
        sparse linear regression, or ridge.
    n_voxels : int or None, default=500
        Voxels to select for each unit. None uses all.
    alpha : float or None, default=None
        For ridge only: the penalty on the weights of z-scored voxels. None chooses it on
        the training trials: by generalised cross-validation with all voxels, and otherwise on
        held-out trials, with the selection redone without them.
    weight_voxels : bool, default=False
        With ridge on all voxels, shrink a voxel less the better the targets predict it.
    n_iter : int, default=200
        Steps of sparse regression.
    random_state : int, default=0
        Seeds the choice of trials and units on which ``alpha`` is tuned.

    Attributes
    ----------
    coef_ : array of shape (n_units, n_features_in_)
        Weights of the z-scored voxels.
    alpha_ : float
        The penalty used; 0 except for ridge.
    """

    def __init__(
        self,
        method: str = "ridge",
        n_voxels: int | None = 500,
        alpha: float | None = None,
        weight_voxels: bool = False,
        n_iter: int = 200,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.n_voxels = n_voxels
        self.alpha = alpha
        self.weight_voxels = weight_voxels
        self.n_iter = n_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, progress: Progress = silent) -> Self:
        """Fit on ``X`` of shape (n_trials, n_voxels) and ``y`` of shape (n_trials, n_units)."""
        method = self._check_settings()
        responses, features = validate_data(
            self, X, y, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        self._is_single_unit = features.ndim == 1
        voxels, self.voxel_mean_, self.voxel_scale_ = standardise(responses)
        targets, self.intercept_ = centred(features.reshape(len(features), -1))
        n_selected = min(self.n_voxels or voxels.shape[1], voxels.shape[1])
        self.alpha_ = 0.0
        if n_selected == voxels.shape[1] and method != "slr":
            self.coef_ = self._fit_all_voxels(voxels, targets, method)
            return self
        selected, moments = select_voxels(voxels, targets, n_selected)
        if method == "slr":
            weights = solve_sparse_units(voxels, targets, selected, self.n_iter, progress)
        else:
            if method == "ridge":
                given = self.alpha
                self.alpha_ = self._tune(voxels, targets, n_selected) if given is None else given
            weights = solve_units(voxels, targets, selected, moments, self.alpha_)
        self.coef_ = np.zeros((targets.shape[1], voxels.shape[1]))
        np.put_along_axis(self.coef_, selected, weights, axis=1)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predict features, shape (n_trials, n_units)."""
        check_is_fitted(self)
        voxels = (validate_data(self, X, reset=False) - self.voxel_mean_) / self.voxel_scale_
        predicted: Floats = voxels @ self.coef_.T + self.intercept_
        return predicted[:, 0] if self._is_single_unit else predicted

    def _check_settings(self) -> str:
        method = check_option("method", self.method, METHODS)
        for name in ("n_voxels", "n_iter"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"{name} is {value}. Give 1 or more.")
        if self.alpha is not None and not 0 <= self.alpha < np.inf:
            raise InputError(f"alpha is {self.alpha}. Give 0 or more.")
        if self.weight_voxels and (method != "ridge" or self.n_voxels is not None):
            raise InputError("weight_voxels needs method='ridge' and n_voxels=None.")
        return method

    def _fit_all_voxels(self, voxels: Floats, targets: Floats, method: str) -> Floats:
        emphasis = voxel_emphasis(voxels, targets) if self.weight_voxels else np.ones(1)
        spectrum = Spectrum(voxels * emphasis)
        if method == "ridge":
            self.alpha_ = spectrum.best_penalty(targets) if self.alpha is None else self.alpha
        return spectrum.weights(targets, self.alpha_) * emphasis

    def _tune(self, voxels: Floats, targets: Floats, n_selected: int) -> float:
        rng = np.random.default_rng(self.random_state)
        units = rng.permutation(np.flatnonzero(targets.any(axis=0)))[:_N_TUNING_UNITS]
        penalties = [share * len(voxels) for share in _RELATIVE_PENALTIES]
        if not len(units):
            return penalties[-1]
        # Repeats of a stimulus have the same features, and are held out together.
        _, stimuli = np.unique(targets[:, units], axis=0, return_inverse=True)
        parts = rng.permutation(stimuli.max() + 1)[stimuli] % _N_TUNING_PARTS
        sample = standardise(targets[:, units])[0]
        errors, n_held_out = np.zeros(len(penalties)), 0
        for part in np.unique(parts):
            held_out = np.flatnonzero(parts == part)
            errors += held_out_errors(voxels, sample, held_out, n_selected, penalties)
            n_held_out += len(held_out)
            if n_held_out >= _N_TUNING_TRIALS:
                break
        return penalties[int(np.nanargmin(errors))]


def voxel_emphasis(voxels: Floats, targets: Floats) -> Floats:
    """The root of each voxel's cross-validated R² under an encoding model, plus a floor."""
    return np.asarray(np.sqrt(np.maximum(Spectrum(targets).explained(voxels) + 0.1, 0.01)))
