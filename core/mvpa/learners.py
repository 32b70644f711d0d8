"""Classifiers bound to one fold, which do once all that does not depend on the labels."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.mvpa.lda import ledoit_wolf, smaller_gram
from voxelsight.core.mvpa.samples import one_hot

SHRINKAGES = (0.3, 0.99)
"""The least and the greatest share of the identity in smooth LDA's covariance."""

WITHIN_BLOCK = 0.5
"""The share of a training sample's departure from its block's mean that smooth LDA keeps."""


@dataclass(frozen=True)
class Split:
    """One fold's features. No test label is in it.

    Attributes
    ----------
    train, test : arrays of shape (n_train, n_features) and (n_test, n_features)
        Both less the training mean.
    blocks : array of shape (n_train,)
        Rising from 0.
    graph : sparse array of shape (n_features, n_features), or None
        Which features touch.
    """

    train: Floats
    test: Floats
    blocks: Indices
    n_conditions: int
    graph: Any = None

    def block_sums(self, rows: Floats) -> Floats:
        starts = np.flatnonzero(np.diff(self.blocks, prepend=-1))
        return rows if len(starts) == len(rows) else np.add.reduceat(rows, starts)


class Fit(NamedTuple):
    """Test predictions, and weights of shape (n_conditions, n_features) if the model is linear."""

    predictions: Indices
    weights: Floats | None
    converged: bool = True


class Learner(Protocol):
    def predict(self, labellings: Indices) -> Indices:
        """From block labels, (n_labellings, n_blocks), to predictions, (n_labellings, n_test)."""

    def fit(self, labels: Indices) -> Fit:
        """Learn one labelling of the blocks."""


class Ridge:
    """Least squares on class indicators with a penalty, as scikit-learn's RidgeClassifier.

    Scores are linear in the labels, so one matrix serves every labelling.
    """

    def __init__(self, alpha: float, split: Split) -> None:
        self._split = split
        self._block_weights = _block_weights(split, split.train, smaller_gram(split.train), alpha)
        self._hat = self._block_weights(split.test) + np.bincount(split.blocks) / len(split.train)

    def predict(self, labellings: Indices) -> Indices:
        scores = np.tensordot(self._hat, one_hot(labellings, self._split.n_conditions), 1)
        winners: Indices = scores.argmax(axis=1).T
        return winners

    def fit(self, labels: Indices) -> Fit:
        targets = 2 * np.eye(self._split.n_conditions)[labels] - 1
        return Fit(self.predict(labels[None])[0], self._block_weights.of(targets))


class SmoothLda:
    """Shrinkage LDA that prefers smooth weights, and distrusts noise that lasts a whole block.

    With B the inverse of the shrunk total scatter, M the class means and N their counts, the
    weights are B M' (I - N M B M')^-1. B needs no labels, so a labelling costs one small solve.
    Conditions are taken to be equally likely.
    """

    def __init__(self, split: Split) -> None:
        self._split = split
        self._sizes = np.bincount(split.blocks)
        train, test, self._smoother = split.train, split.test, None
        if split.graph is not None and split.graph.nnz:
            from voxelsight.core.mvpa.neighbours import smoother

            self._smoother = smoother(split.graph, train)
            train, test = train @ self._smoother, test @ self._smoother
        sums = split.block_sums(train)
        if len(sums) < len(train):
            train = WITHIN_BLOCK * train
            train += ((1 - WITHIN_BLOCK) * sums / self._sizes[:, None])[split.blocks]
        gram = smaller_gram(train)
        self.shrinkage = float(np.clip(ledoit_wolf(train, gram, self._sizes), *SHRINKAGES))
        penalty = gram.trace() / train.shape[1] * self.shrinkage / (1 - self.shrinkage)
        self._block_weights = _block_weights(split, train, gram, penalty)
        self._among_blocks, self._hat = self._block_weights(sums), self._block_weights(test)

    def predict(self, labellings: Indices) -> Indices:
        mixtures, offsets = self._discriminants(labellings)
        winners: Indices = (np.tensordot(self._hat, mixtures, (1, 1)) - offsets).argmax(axis=2).T
        return winners

    def fit(self, labels: Indices) -> Fit:
        weights = self._block_weights.of(self._discriminants(labels[None])[0][0])
        weights *= len(self._split.train) / (1 - self.shrinkage)
        if self._smoother is not None:
            weights = weights @ self._smoother
        return Fit(self.predict(labels[None])[0], weights)

    def _discriminants(self, labellings: Indices) -> tuple[Floats, Floats]:
        """Each class's mixture of the blocks' weights, and its offset, for each labelling."""
        identity = np.eye(self._split.n_conditions)
        members = identity[labellings]
        counts = self._sizes @ members
        averaging = members / counts[:, None]
        among_means = np.tensordot(averaging, self._among_blocks, (1, 0)) @ averaging
        within = np.linalg.inv(identity - counts[:, :, None] * among_means)
        return averaging @ within, np.einsum("pij,pji->pi", among_means, within) / 2


class _BlockWeights(NamedTuple):
    """Ridge weights for each block's indicator: ``basis.T @ loadings``, or just ``loadings``."""

    loadings: Floats
    basis: Floats | None

    def __call__(self, rows: Floats) -> Floats:
        return (rows if self.basis is None else rows @ self.basis.T) @ self.loadings

    def of(self, targets: Floats) -> Floats:
        """From targets of shape (n_blocks, n_targets) to weights, (n_targets, n_features)."""
        weights = (self.loadings @ targets).T
        return weights if self.basis is None else weights @ self.basis


def _block_weights(split: Split, train: Floats, gram: Floats, penalty: float) -> _BlockWeights:
    is_wide = train.shape[1] > len(train)
    if is_wide:  # centring leaves one direction empty; filling it keeps the solve well posed
        gram += gram.trace() / gram.size
        members = np.equal.outer(split.blocks, np.arange(split.blocks[-1] + 1))
        right = members - members.mean(axis=0)
    else:
        right = split.block_sums(train).T
    gram.flat[:: len(gram) + 1] += penalty
    return _BlockWeights(np.linalg.solve(gram, right), train if is_wide else None)


class Refitted:
    """Any scikit-learn classifier, fitted anew for each labelling.

    Parameters
    ----------
    rotate : bool
        The model is linear and indifferent to rotations, as under an L2 penalty. It then learns
        the same in the span of the training samples, which has far fewer dimensions.
    """

    def __init__(self, make: Callable[[], Any], rotate: bool, split: Split) -> None:
        self._make, self._split = make, split
        self._train, self._test, self._axes = split.train, split.test, None
        if rotate and split.train.shape[1] > len(split.train):
            spreads, vectors = np.linalg.eigh(split.train @ split.train.T)
            used = spreads > spreads[-1] * 1e-12
            self._axes = vectors[:, used] / np.sqrt(spreads[used])
            self._train = np.ascontiguousarray(self._axes * spreads[used])
            self._test = split.test @ split.train.T @ self._axes

    def predict(self, labellings: Indices) -> Indices:
        return np.array([self._fitted(labels)[0].predict(self._test) for labels in labellings])

    def fit(self, labels: Indices) -> Fit:
        model, converged = self._fitted(labels)
        weights = getattr(model, "coef_", None)
        n_rows = 1 if self._split.n_conditions == 2 else self._split.n_conditions
        is_pairwise = hasattr(model, "decision_function_shape") and n_rows > 1
        if weights is None or is_pairwise or np.size(weights) != n_rows * self._train.shape[1]:
            return Fit(model.predict(self._test), None, converged)
        weights = np.reshape(weights, (n_rows, -1))
        if self._axes is not None:
            weights = weights @ self._axes.T @ self._split.train
        both = np.vstack([-weights, weights]) if n_rows == 1 else weights
        return Fit(model.predict(self._test), both, converged)

    def _fitted(self, labels: Indices) -> tuple[Any, bool]:
        from sklearn.exceptions import ConvergenceWarning

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            model = self._make().fit(self._train, labels[self._split.blocks].astype(int))
        return model, not any(one.category is ConvergenceWarning for one in caught)
