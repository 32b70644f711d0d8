"""Leave-one-run-out classification, and its permutation test."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import InputError
from voxelsight.core.mvpa.folds import Fold, Problem, pose
from voxelsight.core.mvpa.models import Model, is_closed_form
from voxelsight.core.mvpa.samples import Samples
from voxelsight.core.mvpa.settings import DEFAULT_MODEL, MAX_PERMUTATIONS, Selection
from voxelsight.core.parallel import run_parts
from voxelsight.core.progress import Progress, silent

TIE = 1e-9
"""Accuracies this close are equal but for rounding."""

DIGITS = 12

_SHUFFLES_A_PART = {True: 5000, False: 50}  # by whether one fit serves them all
_FITS_WORTH_A_PROCESS = 300


@dataclass(frozen=True, eq=False)
class Classification:
    """The outcome of `cross_validate`.

    Attributes
    ----------
    predictions : array of shape (n_samples,)
        Positions in the conditions; -1 for a sample that was never tested.
    confusions : array of shape (n_folds, n_conditions, n_conditions)
        Counts by true and predicted condition.
    weights, activations : arrays of shape (n_conditions, n_features), or None
        For linear models, the means over folds of each condition's weights, and of each
        feature's covariance with its standardised score (Haufe et al. 2014).
    n_unconverged : int
        Folds in which the optimiser stopped at its limit.
    """

    predictions: Indices
    confusions: Indices
    weights: Floats | None
    activations: Floats | None
    n_unconverged: int

    @property
    def by_run(self) -> Floats:
        shares: Floats = self.confusions.trace(axis1=1, axis2=2) / self.confusions.sum(axis=(1, 2))
        return shares

    @property
    def accuracy(self) -> float:
        """The mean over the tested runs of the share classified correctly."""
        return float(self.by_run.mean())

    @property
    def balanced_accuracy(self) -> float:
        """The same with each run's conditions weighted equally, so chance is 1 / n_conditions."""
        hits, totals = self.confusions.diagonal(axis1=1, axis2=2), self.confusions.sum(axis=2)
        return float(np.mean(hits / np.maximum(totals, 1), axis=1, where=totals > 0).mean())


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """Balanced accuracy with the true labels, and under each shuffle."""

    observed: float
    null: Floats

    @property
    def p_value(self) -> float:
        return float(p_values(np.array(self.observed), self.null))


def cross_validate(
    samples: Samples,
    model: Model = DEFAULT_MODEL,
    selection: Selection | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Classification:
    """Test each run on a model of the others.

    Parameters
    ----------
    model : str or scikit-learn classifier
        A classifier is cloned for each fold, and given ``seed`` unless it has its own.
    selection : Selection, optional
        By default, features are standardised and constant ones dropped.
    """
    problem = pose(samples, model, selection, seed)
    folds = run_parts(lambda run: Fold(problem, run).fit(), samples.tested, progress, "Classifying")
    n_conditions = len(samples.conditions)
    predictions = np.full(len(samples.labels), -1)
    confusions = np.zeros((len(folds), n_conditions, n_conditions), int)
    for run, fold, counts in zip(samples.tested, folds, confusions, strict=True):
        predictions[samples.runs == run] = fold.predictions
        np.add.at(counts, (samples.labels[samples.runs == run], fold.predictions), 1)
    maps = [(f.weights, f.activations) for f in folds if f.weights is not None]
    weights, activations = np.mean(np.array(maps), axis=0) if maps else (None, None)
    n_unconverged = sum(not fold.converged for fold in folds)
    return Classification(predictions, confusions, weights, activations, n_unconverged)


def permutation_test(
    samples: Samples,
    model: Model = DEFAULT_MODEL,
    selection: Selection | None = None,
    n_permutations: int = 1000,
    seed: int = 0,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> PermutationTest:
    """Repeat `cross_validate`, selection included, with blocks shuffled within runs.

    Parameters
    ----------
    scheduler : str, optional
        A Dask scheduler's address. The result does not depend on it.
    """
    labellings = true_and_shuffled(samples, n_permutations, seed)
    problem = pose(samples, model, selection, seed)
    is_quick = is_closed_form(model) and not problem.selection.n_features
    step = _SHUFFLES_A_PART[is_quick]
    parts = [
        (run, labellings[start : start + step])
        for run in samples.tested
        for start in range(0, len(labellings), step)
    ]
    locally = way_to_refit(0 if is_quick else len(labellings) * len(samples.tested))
    found = run_parts(partial(_scores, problem), parts, progress, "Permuting", scheduler, locally)
    scores = np.concatenate(found).reshape(len(samples.tested), -1).mean(axis=0).round(DIGITS)
    return PermutationTest(float(scores[0]), scores[1:])


def p_values(observed: Floats, null: Floats) -> Floats:
    """(b + 1) / (n + 1), where b of the n null values are at least the observed one."""
    n_as_high = len(null) - np.searchsorted(np.sort(null), observed - TIE)
    shares: Floats = (n_as_high + 1) / (len(null) + 1)
    return shares


def true_and_shuffled(samples: Samples, n_permutations: int, seed: int) -> Indices:
    if not 0 <= n_permutations <= MAX_PERMUTATIONS:
        raise InputError(f"Ask for 0 to {MAX_PERMUTATIONS:,} permutations, not {n_permutations:,}.")
    return np.vstack([samples.labelling.astype(np.uint8), samples.shuffles(n_permutations, seed)])


def way_to_refit(n_fits: int) -> Literal["serial", "processes"]:
    return "processes" if n_fits >= _FITS_WORTH_A_PROCESS else "serial"


def _scores(problem: Problem, part: tuple[int, Indices]) -> Floats:
    run, labellings = part
    return Fold(problem, run).scores(labellings)
