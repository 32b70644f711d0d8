"""A generator from voxels to pictures, after Shen, Dwivedi, Majima, Horikawa & Kamitani (2019)."""

import math
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from voxelsight.core.arrays import Floats, standardise
from voxelsight.core.decoding.regression import voxel_emphasis
from voxelsight.core.decoding.spectrum import Spectrum
from voxelsight.core.reconstruction import layers
from voxelsight.core.reconstruction.interface import Examples, TrainingSettings
from voxelsight.core.reconstruction.journal import Journal
from voxelsight.core.reconstruction.training import (
    Budget,
    Learner,
    descend,
    hold_out,
    seeded,
    train,
)

BUDGETS = {"quick": Budget(64, 32, 2, 300, 16), "full": Budget(256, 128, 4, 20_000, 32)}
_GRID, _N_HIDDEN_MAPS = 16, 5
_N_HELD_OUT = 64
_FEATURE_WEIGHT, _ADVERSARIAL_WEIGHT = 0.3, 0.02
_LEARNING_RATE = 2e-3


class EndToEnd:
    """Train on part of the pairs to find when to stop, then on all of them for that long."""

    def __init__(self, settings: TrainingSettings) -> None:
        self._settings = settings

    def fit(self, examples: Examples, journal: Journal) -> Self:
        responses, settings = examples.responses, self._settings
        budget, self._side = BUDGETS[settings.effort], examples.pictures.shape[1]
        kept, held_out = hold_out(len(responses), _N_HELD_OUT, settings.seed)
        pictures = layers.as_tensor(examples.pictures, budget.side)
        trial = _Contest(responses[kept], pictures[kept], settings)
        watched = (
            examples.pictures[held_out],
            partial(trial.paint, responses[held_out], self._side),
        )
        search = journal.part("choosing the stop", 0, 0.5)
        n_steps = train(trial, budget.n_steps, settings.seed, search, watched)
        self._contest = _Contest(responses, pictures, settings)
        train(self._contest, n_steps, settings.seed, journal.part("training on all pairs", 0.5, 1))
        return self

    def predict(self, responses: Floats, journal: Journal) -> Floats:
        return self._contest.paint(responses, self._side)


class _Generator(nn.Module):
    """A dense layer to coarse maps, then the painter. Its RGB maps start as ridge regression's."""

    def __init__(self, inputs: Tensor, coarse: Tensor, side: int, width: int) -> None:
        super().__init__()
        self.grid = coarse.shape[-1]
        self.dense = nn.Linear(inputs.shape[1], (3 + _N_HIDDEN_MAPS) * self.grid**2)
        self.painter = layers.Painter(3 + _N_HIDDEN_MAPS, self.grid, side, width)
        pixels = coarse.flatten(1)
        with torch.no_grad():
            self.dense.weight *= 0.1
            self.dense.weight[: pixels.shape[1]] = (
                (pixels - pixels.mean(0)).T @ inputs / len(inputs)
            )
            self.dense.bias[: pixels.shape[1]] = pixels.mean(0)

    def forward(self, inputs: Tensor) -> Tensor:
        levels: Tensor = self.painter(self.dense(inputs).unflatten(1, (-1, self.grid, self.grid)))
        return levels


def _discriminator(width: int) -> nn.Module:
    widths = [3, width // 2, width, width * 2]
    steps = [
        nn.Sequential(nn.Conv2d(n_in, n_out, 3, 2, 1), nn.LeakyReLU(0.2))
        for n_in, n_out in pairwise(widths)
    ]
    return nn.Sequential(*steps, nn.Conv2d(widths[-1], 1, 3, padding=1))


class _Contest(Learner):
    """The generator against a discriminator of patches.

    With few pairs a generator learns them by heart. So noise is added to the voxels, as much as
    would turn a linear generator into ridge regression at its cross-validated penalty.
    """

    def __init__(self, responses: Floats, pictures: Tensor, settings: TrainingSettings) -> None:
        budget = self._budget = BUDGETS[settings.effort]
        coarse = layers.pooled(pictures, min(_GRID, pictures.shape[-1])).cpu()
        pixels = (coarse - coarse.mean(dim=0)).flatten(1).double().numpy()
        voxels, self._voxel_mean, scales = standardise(responses)
        emphasis = voxel_emphasis(voxels, pixels)
        spectrum = Spectrum(voxels * emphasis)
        noise = spectrum.best_penalty(pixels) / len(voxels)
        directions, variances = spectrum.principal_axes()
        spreads = np.sqrt(variances + noise)
        self._projection = directions / spreads * (emphasis / scales)[:, None]
        self._noise = layers.on_device(math.sqrt(noise) / spreads)
        self._inputs, self._pictures = self._project(responses), pictures
        with seeded(settings.seed):
            generator = _Generator(self._inputs.cpu(), coarse, pictures.shape[-1], budget.width)
            self._discriminator = _discriminator(budget.width).to(pictures.device)
        self._generator = layers.Averaged(generator, budget.n_steps)
        self._loss = layers.PictureLoss(settings.effort, budget.n_stages, pictures)
        self.state = nn.ModuleList([self._generator, self._discriminator])
        groups: list[dict[str, Any]] = [
            {"params": generator.painter.parameters()},
            {"params": generator.dense.parameters(), "lr": _LEARNING_RATE / len(spreads)},
        ]
        self.optimisers = [
            torch.optim.Adam(groups, _LEARNING_RATE, fused=True),
            torch.optim.Adam(self._discriminator.parameters(), _LEARNING_RATE / 4, (0.5, 0.99)),
        ]

    def step(self) -> dict[str, Tensor]:
        batch = torch.randint(len(self._inputs), (self._budget.batch_size,))
        inputs, truths = self._inputs[batch], self._pictures[batch]
        made = self._generator.live(inputs + self._noise * torch.randn(inputs.shape).to(inputs))
        pixel, feature = self._loss(made, truths)
        adversarial = softplus(-self._discriminator(made - 0.5)).mean()
        total = pixel + _FEATURE_WEIGHT * feature + _ADVERSARIAL_WEIGHT * adversarial
        descend(self.optimisers[0], total)
        self._generator.follow()
        real, fake = self._discriminator(torch.cat([truths, made.detach()]) - 0.5).chunk(2)
        judging = softplus(-real).mean() + softplus(fake).mean()
        descend(self.optimisers[1], judging)
        return {
            "pixel": pixel,
            "feature": feature,
            "adversarial": adversarial,
            "discriminator": judging,
        }

    def paint(self, responses: Floats, side: int) -> Floats:
        return self._generator.paint(self._project(responses), side)

    def _project(self, responses: Floats) -> Tensor:
        return layers.on_device((responses - self._voxel_mean) @ self._projection)
