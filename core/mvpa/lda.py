"""Ledoit-Wolf LDA without a features x features matrix."""

from typing import Self

import numpy as np

from voxelsight.core.arrays import Floats, Indices, centred
from voxelsight.core.errors import InputError


class ShrinkageLda:
    """The model of scikit-learn's ``LinearDiscriminantAnalysis("lsqr", shrinkage="auto")``.

    Each class's correlations are shrunk by Ledoit and Wolf's rule. The pooled covariance is then
    a diagonal plus a low rank, which Woodbury's identity inverts for any number of features.
    """

    def fit(self, patterns: Floats, labels: Indices) -> Self:
        """Learn labels that count from 0."""
        priors = np.bincount(labels) / len(labels)
        means, factors, diagonal = [], [], np.zeros(patterns.shape[1])
        for label, prior in enumerate(priors):
            residuals, mean = centred(patterns[labels == label])
            variances = np.mean(residuals**2, axis=0)
            share_varying = np.mean(variances > 0)
            variances[variances == 0] = 1
            scores = residuals / np.sqrt(variances)
            shrinkage = ledoit_wolf(scores, smaller_gram(scores))
            diagonal += prior * shrinkage * share_varying * variances
            factors.append(residuals * np.sqrt(prior * (1 - shrinkage) / len(residuals)))
            means.append(mean)
        factor, centres = np.vstack(factors), np.array(means)
        if factor.shape[1] < len(factor) - len(priors):
            covariance = factor.T @ factor + np.diag(diagonal)
            self.coef_ = np.linalg.lstsq(covariance, centres.T)[0].T
        elif diagonal.min() > 1e-12:
            scaled = factor / diagonal
            inner = np.eye(len(factor)) + scaled @ factor.T
            self.coef_ = centres / diagonal - np.linalg.solve(inner, scaled @ centres.T).T @ scaled
        else:
            raise InputError(
                "Shrinkage LDA needs at least three training samples of a condition. "
                "Choose another model."
            )
        self.intercept_ = np.log(priors) - np.sum(self.coef_ * centres, axis=1) / 2
        if len(priors) == 2:
            self.coef_, self.intercept_ = np.diff(self.coef_, axis=0), np.diff(self.intercept_)
        return self

    def predict(self, patterns: Floats) -> Indices:
        scores = patterns @ self.coef_.T + self.intercept_
        winners: Indices = scores.argmax(axis=1) if len(self.coef_) > 1 else 1 * (scores[:, 0] > 0)
        return winners


def smaller_gram(rows: Floats) -> Floats:
    """The products of all pairs of rows or of columns, whichever are fewer."""
    return rows @ rows.T if rows.shape[1] > len(rows) else rows.T @ rows


def ledoit_wolf(rows: Floats, gram: Floats, block_sizes: Indices | None = None) -> float:
    """Ledoit and Wolf's shrinkage for centred rows, of which blocks are independent."""
    n_rows, n_features = rows.shape
    if block_sizes is None or len(block_sizes) == n_rows:
        own, n_pairs = np.sum(np.einsum("ij,ij->i", rows, rows) ** 2), n_rows
    else:
        blocks = np.split(rows, np.cumsum(block_sizes)[:-1])
        own = sum(np.sum(smaller_gram(block) ** 2) for block in blocks)
        n_pairs = int(np.sum(block_sizes**2))
    squared = np.vdot(gram, gram)
    distance = squared - gram.trace() ** 2 / n_features
    noise = own - squared * n_pairs / n_rows**2
    return float(np.clip(noise / distance, 0, 1)) if distance > 0 else 0.0
