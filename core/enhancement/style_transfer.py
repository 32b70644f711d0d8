"""Gatys, Ecker & Bethge (2016): one picture's content in another's style."""

from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache
from typing import Any

import torch
from timm.models.vgg import VGG
from torch import Tensor, nn
from torch.nn import functional

from voxelsight.core.arrays import Picture
from voxelsight.core.devices import has_fast_bfloat16
from voxelsight.core.enhancement.lbfgs import minimise
from voxelsight.core.errors import InputError
from voxelsight.core.networks import (
    from_batch,
    load_network,
    normalised,
    to_batch,
)

STYLE_WEIGHT = 10.0
N_STEPS = 44
# The picture is optimised as a sum over these coarsenings, with these weights, and with colour
# scaled down against brightness. L-BFGS then needs about half the steps that pixels do.
_PYRAMID = {1: 1.0, 2: 1.0, 4: 0.7, 8: 0.4, 16: 0.3}
_CHROMA = 0.6


def transfer_style(
    contents: list[Picture], styles: list[Picture], network_name: str
) -> list[Picture]:
    """Minimise `style_loss` for each pair of pictures. All must be of one size."""
    content, style = to_batch(contents), to_batch(styles)
    precision = torch.bfloat16 if has_fast_bfloat16(content.device) else torch.float32
    loss = style_loss(_prepared(network_name, precision), content, style)
    start = _match_colours(content, style)
    unchanged = start.new_zeros(len(start), sum(_level_sizes(start)))
    changes = minimise(
        lambda changes: loss(_changed(start, changes)) * start[0].numel(),
        unchanged,
        N_STEPS,
    )
    return from_batch(_changed(start, changes))


@lru_cache(maxsize=1)
def _prepared(name: str, precision: torch.dtype) -> nn.Module:
    """A copy in this precision and channels last, without VGG's large classifier."""
    network: Any = load_network(name)
    unused = {id(network.pre_logits): nn.Identity()} if isinstance(network, VGG) else {}
    return deepcopy(network, unused).to(precision, memory_format=torch.channels_last)  # type: ignore[no-any-return]


def _level_sizes(pictures: Tensor) -> list[int]:
    return [3 * (pictures.shape[-1] // coarsening) ** 2 for coarsening in _PYRAMID]


def _changed(start: Tensor, changes: Tensor) -> Tensor:
    """Add each picture's flattened pyramid to it. Clamping to 0..1 lets gradients through."""
    side = start.shape[-1]
    parts = torch.split(changes, _level_sizes(start), dim=1)
    enlarged = [
        functional.interpolate(
            weight * part.reshape(len(start), 3, side // coarsening, -1), side, mode="bilinear"
        )
        for part, (coarsening, weight) in zip(parts, _PYRAMID.items(), strict=True)
    ]
    total = torch.stack(enlarged).sum(dim=0)
    levels = start + torch.lerp(total.mean(dim=1, keepdim=True), total, _CHROMA)
    return levels + (levels.clamp(0, 1) - levels).detach()


def style_loss(network: nn.Module, content: Tensor, style: Tensor) -> Callable[[Tensor], Tensor]:
    """A function that gives the loss of each picture in a batch.

    It is the squared error of the content layer, plus `STYLE_WEIGHT` times the mean squared
    error of the style layers' Gram matrices. Each error is relative to its targets' size.
    """

    def measure(levels: Tensor) -> tuple[Tensor, list[Tensor]]:
        precision = next(network.parameters()).dtype
        inputs = normalised(levels, network).to(precision, memory_format=torch.channels_last)
        features, styles = _layers(network, inputs)
        return features.float(), [
            _Gram.apply(layer.permute(0, 2, 3, 1).flatten(1, 2)) for layer in styles
        ]

    def energy(values: Tensor) -> Tensor:
        return values.square().flatten(1).sum(dim=1)

    (wanted, own_grams), (_, wanted_grams) = measure(content), measure(style)
    content_size = energy(wanted)
    gram_sizes = [
        (energy(own) + energy(other)) / 2
        for own, other in zip(own_grams, wanted_grams, strict=True)
    ]

    def loss(levels: Tensor) -> Tensor:
        features, grams = measure(levels)
        errors = [
            energy(gram - target) / size
            for gram, target, size in zip(grams, wanted_grams, gram_sizes, strict=True)
        ]
        return energy(features - wanted) / content_size + STYLE_WEIGHT * torch.stack(errors).mean(
            dim=0
        )

    return loss


def _layers(network: Any, inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
    """For VGG, Gatys's conv4_2 and conv1_1 to conv5_1; for others, the first four stages."""
    if not isinstance(network, VGG):
        if not hasattr(network, "forward_intermediates"):
            raise InputError("timm gives no access to this network's inner layers. Use a VGG.")
        stages = network.forward_intermediates(
            inputs, indices=[0, 1, 2, 3], stop_early=True, intermediates_only=True
        )
        return stages[2], stages
    blocks: list[list[Tensor]] = [[]]
    for layer in network.features:
        inputs = layer(inputs)
        if isinstance(layer, nn.MaxPool2d):
            blocks.append([])
        elif isinstance(layer, nn.ReLU):
            blocks[-1].append(inputs)
            if len(blocks) == 5:
                break
    return blocks[3][1], [block[0] for block in blocks]


class _Gram(torch.autograd.Function):
    """Mean outer product of (n, positions, channels). By symmetry its gradient is one product."""

    @staticmethod
    def forward(context: Any, features: Tensor) -> Tensor:
        context.save_for_backward(features)
        return (features.mT @ features).float() / features.shape[1]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (features,) = context.saved_tensors
        return features @ ((gradient + gradient.mT) / features.shape[1]).to(features.dtype)  # type: ignore[no-any-return]


def _match_colours(content: Tensor, style: Tensor) -> Tensor:
    """Give each channel of the content the style's mean and spread."""
    (spread, mean), (style_spread, style_mean) = (
        torch.std_mean(picture, dim=(2, 3), keepdim=True) for picture in (content, style)
    )
    return (content - mean) * (style_spread / (spread + 1e-3)).clamp(0.5, 1.5) + style_mean
