"""A decoder that learns through an encoder, after Beliy et al. (2019)."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.pictures import read_picture
from voxelsight.core.reconstruction import layers
from voxelsight.core.reconstruction.encoder import Encoder, fit_encoder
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

BUDGETS = {"quick": Budget(64, 32, 1, 500, 16), "full": Budget(128, 128, 4, 30_000, 64)}
_GRID, _N_EDGE_MAPS = 16, 3
_N_HELD_OUT = 64
_N_PARTS = 5
_N_PRIOR_PICTURES = 1024
_TURN, _STRETCH, _SHIFT, _BEND = 0.1, 0.07, 0.04, 0.05  # spreads; the picture spans -1 to 1
_FEATURE_WEIGHT, _SMOOTHNESS, _RECORDING_WEIGHT = 0.15, 0.1, 0.1
_LEARNING_RATE = 2e-3


class SelfSupervised:
    """Fit the encoder; then train the decoder, first to find when to stop and then on all pairs."""

    def __init__(self, settings: TrainingSettings) -> None:
        self._settings, self._budget = settings, BUDGETS[settings.effort]

    def fit(self, examples: Examples, journal: Journal) -> Self:
        seed, self._side = self._settings.seed, examples.pictures.shape[1]
        kept, held_out = hold_out(len(examples.pictures), _N_HELD_OUT, seed)
        self._material = material = _Material(examples, self._settings, journal)
        trial = _Decoder(material, kept, self._settings)
        paint = partial(trial.paint, material.inputs[held_out], self._side)
        search = journal.part("choosing the stop", 0.2, 0.6)
        n_steps = train(
            trial, self._budget.n_steps, seed, search, (examples.pictures[held_out], paint)
        )
        self._decoder = _Decoder(material, np.arange(len(examples.pictures)), self._settings)
        train(self._decoder, n_steps, seed, journal.part("training on all pairs", 0.6, 1))
        return self

    def predict(self, responses: Floats, journal: Journal) -> Floats:
        inputs = self._material.encoder.invert(layers.on_device(responses))
        return self._decoder.paint(inputs, self._side)


class _Material:
    """The encoder, and all that the decoder learns from.

    Attributes
    ----------
    inputs : tensor of shape (n_stimuli, n_features)
        Each training response, inverted by an encoder that was fitted without it.
    errors : tensor of the same shape
        How far each is from that encoder's imitation: the noise that real responses bring.
    """

    def __init__(self, examples: Examples, settings: TrainingSettings, journal: Journal) -> None:
        self._effort = settings.effort
        self.pictures = layers.as_tensor(examples.pictures, BUDGETS[settings.effort].side)
        self.grid = min(_GRID, self.pictures.shape[-1])
        self._outside = _read(
            examples.unlabelled_pictures,
            self.pictures.shape[-1],
            journal.part("reading the unlabelled pictures", 0, 0.05),
        )
        self._choose_edge_maps()
        with seeded(settings.seed):
            self._fit(examples.responses, journal.part("fitting the encoder", 0.05, 0.2))
        tested = examples.unlabelled_responses
        self.test_inputs = None if tested is None else self.encoder.invert(layers.on_device(tested))

    def maps(self, levels: Tensor) -> Tensor:
        """The encoder's fixed first layer: coarse RGB, and the network's main edge responses."""
        edges = torch.einsum("nchw,ck->nkhw", self._first_stage(levels), self._mixing)
        return torch.cat([layers.pooled(levels, self.grid), edges - self._offset], dim=1)

    def unlabelled(self, bases: Tensor) -> Tensor:
        """Warps of these training pictures; with outside pictures, those replace half."""
        levels = self.pictures[bases]
        if len(self._outside):
            drawn = self._outside[torch.randint(len(self._outside), (len(bases) // 2,))]
            levels[: len(drawn)] = drawn.to(levels) / 255
        return warp(levels)

    def _first_stage(self, levels: Tensor) -> Tensor:
        return layers.pooled(layers.stages(self._effort, levels, 1)[0], self.grid)

    def _choose_edge_maps(self) -> None:
        """Principal components of the first stage's channels, as strong in all as the colours."""
        sample = self.pictures[:256]
        channels = torch.cat([self._first_stage(batch) for batch in sample.split(32)])
        spread = (channels - channels.mean(dim=0)).transpose(0, 1).flatten(1)
        variances, axes = torch.linalg.eigh((spread @ spread.T).cpu() / spread.shape[1])
        colour_variance = float(layers.pooled(sample, self.grid).var(dim=0).mean())
        gain = math.sqrt(colour_variance / max(float(variances[-_N_EDGE_MAPS:].mean()), 1e-12))
        self._mixing = layers.on_device(gain * axes[:, -_N_EDGE_MAPS:])
        self._offset = (channels.mean((0, 2, 3)) @ self._mixing)[:, None, None] - 0.5

    def _fit(self, recorded: Floats, journal: Journal) -> None:
        responses = torch.as_tensor(recorded, dtype=torch.float32)
        maps = torch.cat([self.maps(batch).cpu() for batch in self.pictures.split(32)])
        bases = torch.randint(len(maps), (_N_PRIOR_PICTURES,))
        others = torch.cat([self.maps(self.unlabelled(batch)).cpu() for batch in bases.split(32)])
        parts = torch.randperm(len(maps)) % _N_PARTS
        inputs, errors = torch.empty(2, len(maps), maps[0].numel())
        for part in range(_N_PARTS):
            journal.report(part / (_N_PARTS + 1))
            out = parts == part
            encoder = fit_encoder(responses[~out], maps[~out], others[~out[bases]])
            inputs[out] = encoder.invert(responses[out])
            errors[out] = inputs[out] - encoder.imitate(maps[out].flatten(1))
        self.encoder: Encoder = fit_encoder(responses, maps, others).to(self.pictures.device)
        self.inputs, self.errors = layers.on_device(inputs), layers.on_device(errors)


def _read(files: Sequence[Path], side: int, journal: Journal) -> Tensor:
    pictures = np.empty((len(files), side, side, 3), np.uint8)
    for number, file in enumerate(files):
        journal.report(number / len(files))
        pictures[number] = read_picture(file, side)
    return torch.from_numpy(pictures).permute(0, 3, 1, 2)


def warp(levels: Tensor) -> Tensor:
    """Turn, stretch, shift and bend each picture a little, at random."""
    turn, across, down, right, up = torch.randn(5, len(levels))
    rows = [1 + _STRETCH * across, _TURN * turn, _SHIFT * right]
    rows += [-_TURN * turn, 1 + _STRETCH * down, _SHIFT * up]
    grid = functional.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), list(levels.shape), False)
    bend = layers.resized(_BEND * torch.randn(len(levels), 2, 4, 4), levels.shape[-1])
    places = (grid + bend.permute(0, 2, 3, 1)).clamp(-1, 1).to(levels)
    return functional.grid_sample(levels, places, align_corners=True)


class _Decoder(Learner):
    """A quarter of each batch is real pairs, and the rest is pictures sent through the encoder."""

    def __init__(self, material: _Material, pairs: Indices, settings: TrainingSettings) -> None:
        self._material, self._pairs = material, torch.from_numpy(pairs)
        budget = self._budget = BUDGETS[settings.effort]
        self._errors = material.errors[pairs] / math.sqrt(len(pairs))
        self._spread = float(material.inputs.var(dim=0).mean()) or 1.0
        with seeded(settings.seed):
            painter = layers.Painter(
                3 + _N_EDGE_MAPS, material.grid, material.pictures.shape[-1], budget.width
            )
        self.state = self._painter = layers.Averaged(painter, budget.n_steps)
        self._loss = layers.PictureLoss(settings.effort, budget.n_stages, material.pictures)
        self.optimisers = [torch.optim.Adam(painter.parameters(), _LEARNING_RATE, fused=True)]

    def step(self) -> dict[str, Tensor]:
        material, size = self._material, self._budget.batch_size
        drawn = self._pairs[torch.randint(len(self._pairs), (size,))]
        real, unlabelled = drawn[: size // 4], material.unlabelled(drawn[size // 4 :])
        noise = torch.randn(len(unlabelled), len(self._errors)).to(unlabelled) @ self._errors
        inputs = torch.cat([material.inputs[real], self._encode(unlabelled) + noise])
        made = self._painter.live(self._as_maps(inputs))
        pixel, feature = self._loss(made, torch.cat([material.pictures[real], unlabelled]))
        losses = {"pixel": pixel, "feature": feature, "roughness": layers.roughness(made).mean()}
        total = pixel + _FEATURE_WEIGHT * feature + _SMOOTHNESS * losses["roughness"]
        if material.test_inputs is not None:
            tested = material.test_inputs[torch.randint(len(material.test_inputs), (size // 4,))]
            again = self._encode(self._painter.live(self._as_maps(tested)))
            losses["test recording"] = functional.mse_loss(again, tested) / self._spread
            total = total + _RECORDING_WEIGHT * losses["test recording"]
        descend(self.optimisers[0], total)
        self._painter.follow()
        return losses

    def paint(self, inputs: Tensor, side: int) -> Floats:
        return self._painter.paint(self._as_maps(inputs), side)

    def _encode(self, levels: Tensor) -> Tensor:
        return self._material.encoder.imitate(self._material.maps(levels).flatten(1))

    def _as_maps(self, inputs: Tensor) -> Tensor:
        return inputs.reshape(len(inputs), -1, self._material.grid, self._material.grid)
