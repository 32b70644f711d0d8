"""A classifier in the neighbourhood of every voxel or vertex."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.errors import InputError
from voxelsight.core.mvpa.classification import DIGITS, p_values, true_and_shuffled, way_to_refit
from voxelsight.core.mvpa.folds import Fold, Problem, pose
from voxelsight.core.mvpa.geometry import Surface
from voxelsight.core.mvpa.models import Model, ridge_penalty
from voxelsight.core.mvpa.samples import Samples
from voxelsight.core.mvpa.settings import Selection
from voxelsight.core.mvpa.spheres import CHOLESKY_WIDTH, ridge_scores
from voxelsight.core.parallel import run_parts
from voxelsight.core.progress import Progress, silent

ALPHA = 0.05
_VALUES_A_PART = 12_000_000
_MEMBERS_A_PART = 16_000
_REFITTED_CENTRES_A_PART = 32
_SOLVES_WORTH_A_PROCESS = 50_000


@dataclass(frozen=True, eq=False)
class Searchlight:
    """The outcome of `searchlight`.

    Attributes
    ----------
    scores : array of shape (n_features,)
        Each neighbourhood's balanced accuracy, as a mean over the tested runs.
    maxima : array of shape (n_permutations,)
        The whole map's highest score under each shuffle.
    sizes : array of shape (n_features,)
        The number of features in each neighbourhood.
    """

    scores: Floats
    maxima: Floats
    sizes: Indices
    radius: float

    @property
    def p_values(self) -> Floats:
        """Each score's p, corrected for the whole map by the permutation maximum."""
        return p_values(self.scores, self.maxima)

    @property
    def threshold(self) -> float | None:
        """Scores above this have a corrected p of at most 0.05. It takes 19 permutations."""
        rank = int(ALPHA * (len(self.maxima) + 1) + 1e-9)
        return float(np.sort(self.maxima)[-rank]) if rank else None


def searchlight(
    samples: Samples,
    radius: float | None = None,
    model: Model = "ridge",
    selection: Selection | None = None,
    n_permutations: int = 0,
    seed: int = 0,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Searchlight:
    """Cross-validate, leaving out one run at a time, around every feature.

    Parameters
    ----------
    radius : float, optional
        In millimetres; by default 6 in a volume, and 3 on the inflated surface.
    model : str or scikit-learn classifier
        Ridge is solved for many neighbourhoods at once. Others are fitted one by one, which is
        hundreds of times slower.
    n_permutations : int
        Shuffles of blocks within runs, each shared by the whole map.
    scheduler : str, optional
        A Dask scheduler's address. The result does not depend on it.
    """
    from voxelsight.core.mvpa.neighbours import compact_order, within

    if samples.geometry is None or samples.regions is not None:
        raise InputError(
            "A searchlight needs voxels or vertices with known places. Give the mask of an HDF5 "
            "file, or x, y and z in voxels.csv, and use no atlas."
        )
    if radius is None:
        radius = 3.0 if isinstance(samples.geometry, Surface) else 6.0
    if not radius > 0:
        raise InputError(f"The radius is {radius:g} mm. Give one above 0.")
    labellings = true_and_shuffled(samples, n_permutations, seed)
    problem = pose(samples, model, selection, seed)
    graph, order = within(samples.geometry, radius), compact_order(samples.geometry)
    sizes = np.diff(graph.indptr)
    members = np.full((len(sizes), sizes.max()), -1, np.int32)
    members[np.arange(sizes.max()) < sizes[:, None]] = graph.indices
    alpha = None if problem.selection.n_features else ridge_penalty(model)
    is_quick = alpha is not None
    fitting = _VALUES_A_PART // (members.shape[1] * len(samples.labels) + len(labellings))
    step = max(min(fitting, _MEMBERS_A_PART // members.shape[1]), 16)
    step = step if is_quick else _REFITTED_CENTRES_A_PART
    n_fits = len(order) * len(samples.tested)
    locally: Literal["serial", "threads", "processes"] = way_to_refit(n_fits * len(labellings))
    if is_quick:  # the solver of wide neighbourhoods holds the interpreter lock
        is_wide = members.shape[1] >= CHOLESKY_WIDTH and n_fits > _SOLVES_WORTH_A_PROCESS
        locally = "processes" if is_wide else "threads"
    found = run_parts(
        partial(_summarise, problem, labellings, alpha),
        [members[order[start : start + step]] for start in range(0, len(order), step)],
        progress,
        "Searchlight",
        scheduler,
        locally,
    )
    scores = np.empty(len(order))
    scores[order] = np.concatenate([observed for observed, _ in found])
    return Searchlight(scores, np.max([maxima for _, maxima in found], axis=0), sizes, radius)


def _summarise(
    problem: Problem, labellings: Indices, alpha: float | None, members: Indices
) -> tuple[Floats, Floats]:
    """Some neighbourhoods' true scores, and their highest under each shuffle."""
    if alpha is not None:
        scores = ridge_scores(problem, alpha, labellings, members)
    else:
        scores = np.array([_refitted(problem, labellings, row[row >= 0]) for row in members])
    scores = scores.round(DIGITS)
    return scores[:, 0].copy(), scores[:, 1:].max(axis=0)


def _refitted(problem: Problem, labellings: Indices, features: Indices) -> Floats:
    samples = replace(problem.samples, patterns=problem.samples.patterns[:, features])
    graph = None if problem.graph is None else problem.graph[features][:, features]
    local = replace(problem, samples=samples, graph=graph)
    chance = np.full(len(labellings), 1 / len(samples.conditions))
    folds = (Fold(local, run) for run in samples.tested)
    scores: Floats = np.mean(
        [chance if f.is_empty else f.scores(labellings) for f in folds], axis=0
    )
    return scores
