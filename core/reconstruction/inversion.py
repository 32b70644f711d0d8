"""Feature inversion, after Shen, Horikawa, Majima & Kamitani (2019)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from voxelsight.core.arrays import Floats
from voxelsight.core.reconstruction import layers
from voxelsight.core.reconstruction.interface import Examples, TrainingSettings
from voxelsight.core.reconstruction.journal import Journal
from voxelsight.core.reconstruction.ridge import WideRidge
from voxelsight.core.reconstruction.training import Learner, hold_out, train


@dataclass(frozen=True)
class Budget:
    side: int
    n_stages: int
    most_units: int
    """For each stage; larger maps are averaged down."""
    n_steps: int
    batch_size: int


BUDGETS = {"quick": Budget(64, 4, 16_384, 60, 16), "full": Budget(224, 5, 65_536, 500, 25)}
_N_HELD_OUT = 24
_N_COMPONENTS = 256
_DETAIL = {1: 0.01, 2: 0.02, 4: 0.04, 8: 0.04}  # spread of the prior, by coarsening
_PRIOR_WEIGHT, _SMOOTHNESS = 0.02, 1.0
_LEARNING_RATE = 0.1


class Inversion:
    """Decode several layers' features, correct their scale, and optimise a picture to match."""

    def __init__(self, settings: TrainingSettings) -> None:
        self._settings, self._budget = settings, BUDGETS[settings.effort]

    def fit(self, examples: Examples, journal: Journal) -> Self:
        responses, seed = examples.responses, self._settings.seed
        kept, held_out = hold_out(len(responses), _N_HELD_OUT, seed)
        self._side = examples.pictures.shape[1]
        self._responses = responses
        self._pictures = layers.as_tensor(examples.pictures, self._budget.side)
        search = journal.part("choosing the stop", 0.05, 0.5)
        search.report(0)
        canvas = self._canvas(responses[kept], self._pictures[kept], responses[held_out])
        watched = (examples.pictures[held_out], partial(canvas.levels, self._side))
        self._n_steps = train(canvas, self._budget.n_steps, seed, search, watched)
        return self

    def predict(self, responses: Floats, journal: Journal) -> Floats:
        final = journal.part("optimising the test pictures", 0.5, 1)
        final.report(0)
        canvas = self._canvas(self._responses, self._pictures, responses)
        train(canvas, self._n_steps, self._settings.seed, final)
        return canvas.levels(self._side)

    def _canvas(self, responses: Floats, pictures: Tensor, unseen: Floats) -> "_Canvas":
        batches = [
            [maps.cpu().numpy() for maps in self.features(batch)]
            for batch in pictures.split(self._budget.batch_size)
        ]
        targets = [
            decode_stage(responses, np.concatenate([batch.pop(0) for batch in batches]), unseen)
            for _ in range(self._budget.n_stages)
        ]
        return _Canvas(self, targets, pictures, self._budget.batch_size)

    def features(self, levels: Tensor) -> list[Tensor]:
        budget = self._budget
        stages = layers.stages(
            self._settings.effort, layers.resized(levels, budget.side), budget.n_stages
        )
        grids = [math.isqrt(budget.most_units // maps.shape[1]) for maps in stages]
        return [
            layers.pooled(maps, min(grid, maps.shape[-1]))
            for maps, grid in zip(stages, grids, strict=True)
        ]


def decode_stage(responses: Floats, features: Floats, unseen: Floats) -> tuple[Floats, float]:
    """Decode one layer, of shape (n, n_channels, grid, grid), for the unseen responses.

    Regression shrinks what it predicts, so each prediction is stretched until its channels vary
    over the picture as much as real features do.

    Returns
    -------
    The decoded features, and the real features' mean variance among pictures.
    """
    real = np.mean([one.std(axis=(1, 2)).mean() for one in features])
    ridge = WideRidge(responses, features)
    variance = np.mean([np.square(one - ridge.mean).mean() for one in features])
    decoded = ridge.predict(unseen)
    centre = decoded.mean(axis=(2, 3), keepdims=True)
    own = decoded.std(axis=(2, 3), keepdims=True).mean(axis=1, keepdims=True)
    return centre + (decoded - centre) * real / np.where(own > 0, own, 1), float(variance) or 1.0


class _Canvas(Learner):
    """Pictures under a Gaussian prior: the training pictures' components, plus a pyramid.

    Adam treats each number apart, so no picture depends on the others.
    """

    def __init__(
        self,
        method: Inversion,
        targets: Sequence[tuple[Floats, float]],
        pictures: Tensor,
        batch_size: int,
    ) -> None:
        self._method = method
        self._targets = [(layers.on_device(decoded), variance) for decoded, variance in targets]
        n_pictures, side = len(targets[0][0]), pictures.shape[-1]
        self._batches = torch.arange(n_pictures).split(batch_size)
        self._mean = pictures.mean(dim=0)
        deviations = (pictures - self._mean).flatten(1)
        axes = torch.linalg.eigh((deviations @ deviations.T).cpu()).eigenvectors
        self._components = layers.on_device(axes.T[-_N_COMPONENTS:]) @ deviations
        self._components /= math.sqrt(len(pictures))
        shapes = [(len(self._components),), *((3, *[-(-side // c)] * 2) for c in _DETAIL)]
        self._codes = nn.ParameterList(pictures.new_zeros(n_pictures, *shape) for shape in shapes)
        self.state = self._codes
        self.optimisers = [torch.optim.Adam(self._codes, _LEARNING_RATE)]

    def step(self) -> dict[str, Tensor]:
        self.optimisers[0].zero_grad()
        totals = torch.stack([self._backward(batch) for batch in self._batches]).sum(dim=0)
        self.optimisers[0].step()
        return dict(zip(("feature", "prior"), totals / len(self._codes[0]), strict=True))

    @torch.no_grad()
    def levels(self, side: int) -> Floats:
        return np.concatenate([layers.as_levels(self._draw(b), side) for b in self._batches])

    def _backward(self, batch: Tensor) -> Tensor:
        levels = self._draw(batch)
        errors = [
            (maps - decoded[batch]).square().mean((1, 2, 3)) / variance
            for maps, (decoded, variance) in zip(
                self._method.features(levels), self._targets, strict=True
            )
        ]
        lengths = torch.stack([code[batch].flatten(1).square().mean(1) for code in self._codes])
        outside = (levels - levels.clamp(0, 1)).abs().mean((1, 2, 3))
        prior = _PRIOR_WEIGHT * lengths.sum(0) + _SMOOTHNESS * layers.roughness(levels) + outside
        losses = torch.stack([torch.stack(errors).mean(0).sum(), prior.sum()])
        torch.autograd.backward(losses.sum())
        return losses.detach()

    def _draw(self, batch: Tensor) -> Tensor:
        weights, *pyramid = (code[batch] for code in self._codes)
        levels: Tensor = self._mean + (weights @ self._components).view(-1, *self._mean.shape)
        for code, spread in zip(pyramid, _DETAIL.values(), strict=True):
            levels = levels + spread * layers.resized(code, levels.shape[-1])
        return levels
