"""One left-out run, with everything that is learnt kept to the other runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from voxelsight.core.arrays import Floats, Indices, centred
from voxelsight.core.errors import InputError
from voxelsight.core.mvpa.learners import Learner, Split
from voxelsight.core.mvpa.models import Model, is_smooth_lda, learner_for
from voxelsight.core.mvpa.samples import Samples, recall_weights
from voxelsight.core.mvpa.settings import Selection

_VALUES_AT_ONCE = 200_000


@dataclass(frozen=True)
class Problem:
    """All that a worker needs to run any fold."""

    samples: Samples
    learner: Callable[[Split], Learner]
    selection: Selection
    graph: Any = None


def pose(samples: Samples, model: Model, selection: Selection | None, seed: int) -> Problem:
    graph = None
    if is_smooth_lda(model) and samples.geometry is not None and samples.regions is None:
        from voxelsight.core.mvpa.neighbours import touching

        graph = touching(samples.geometry)
    bare = replace(samples, geometry=None, regions=None)
    return Problem(bare, learner_for(model, seed), selection or Selection(), graph)


class FoldResult(NamedTuple):
    """Maps are of shape (n_conditions, n_features), or None unless the model is linear."""

    predictions: Indices
    weights: Floats | None
    activations: Floats | None
    converged: bool


class Fold:
    def __init__(self, problem: Problem, run: int) -> None:
        samples, self._problem = problem.samples, problem
        is_tested = samples.runs == run
        train, means = centred(samples.patterns[~is_tested])
        test = samples.patterns[is_tested] - means
        variances = np.einsum("ij,ij->j", train, train) / len(train)
        self._kept = np.flatnonzero(variances > problem.selection.min_variance)
        if problem.selection.standardise:
            scales = np.sqrt(np.where(variances > 0, variances, 1))
            train /= scales
            test /= scales
        self._test_blocks = samples.blocks[is_tested]
        self._train_blocks, blocks = np.unique(samples.blocks[~is_tested], return_inverse=True)
        whole = Split(train, test, blocks, len(samples.conditions), problem.graph)
        self._split = _columns(whole, self._kept)

    @property
    def is_empty(self) -> bool:
        return not len(self._kept)

    def fit(self) -> FoldResult:
        """Learn the true labels."""
        self._require_features()
        labels = self._problem.samples.labelling[0, self._train_blocks]
        chosen = self._anova()(labels)
        split = _columns(self._split, chosen)
        fit = self._problem.learner(split).fit(labels)
        if fit.weights is None:
            return FoldResult(fit.predictions, None, None, fit.converged)
        weights, activations = np.zeros(
            (2, split.n_conditions, self._problem.samples.patterns.shape[1])
        )
        weights[:, self._kept[chosen]] = fit.weights
        scores = fit.weights @ split.train.T
        spreads = scores.std(axis=1, keepdims=True)
        scores /= np.where(spreads > 0, spreads, 1)
        activations[:, self._kept] = scores @ self._split.train / len(split.train)
        return FoldResult(fit.predictions, weights, activations, fit.converged)

    def scores(self, labellings: Indices) -> Floats:
        """Balanced accuracy under each labelling of the blocks, shape (n_labellings,)."""
        self._require_features()
        taught, split = labellings[:, self._train_blocks], self._split
        if self._selects:
            choose = self._anova()
            predicted = [
                self._problem.learner(_columns(split, choose(labels))).predict(labels[None])
                for labels in taught
            ]
        else:
            learner = self._problem.learner(split)
            widest = max(taught.shape[1], len(split.test)) * split.n_conditions
            step = max(_VALUES_AT_ONCE // widest, 8)
            predicted = [
                learner.predict(taught[at : at + step]) for at in range(0, len(taught), step)
            ]
        truths = labellings[:, self._test_blocks]
        scores: Floats = np.sum((np.vstack(predicted) == truths) * recall_weights(truths), axis=1)
        return scores

    @property
    def _selects(self) -> bool:
        return (self._problem.selection.n_features or len(self._kept)) < len(self._kept)

    def _anova(self) -> Callable[[Indices], Indices]:
        """The function from training labels to the features of largest F."""
        split, n_wanted = self._split, self._problem.selection.n_features
        if not n_wanted or not self._selects:
            return lambda labels: np.arange(len(self._kept))
        sizes = np.bincount(split.blocks)
        sums = split.block_sums(split.train) / np.linalg.norm(split.train, axis=0)

        def choose(labels: Indices) -> Indices:
            members = np.eye(split.n_conditions)[labels].T
            explained = (1 / (members @ sizes)) @ (members @ sums) ** 2  # rises with F
            return np.sort(np.argpartition(explained, -n_wanted)[-n_wanted:])

        return choose

    def _require_features(self) -> None:
        if self.is_empty:
            raise InputError(
                f"No feature has a variance above {self._problem.selection.min_variance:g} in the "
                "training runs. Lower the variance threshold, or check the mask."
            )


def _columns(split: Split, chosen: Indices) -> Split:
    if len(chosen) == split.train.shape[1]:
        return split
    graph = None if split.graph is None else split.graph[chosen][:, chosen]
    train, test = (rows.take(chosen, axis=1) for rows in (split.train, split.test))
    return replace(split, train=train, test=test, graph=graph)
