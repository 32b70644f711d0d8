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
from voxelsight.core.errors import ComputationError, InputError
from voxelsight.core.networks import (
    from_batch,
    has_fast_bfloat16,
    load_network,
    normalised,
    to_batch,
)
from voxelsight.core.progress import Progress, silent

STYLE_WEIGHT = 10.0
N_STEPS = 44
# The picture is optimised as a sum over these coarsenings, with these weights, and with colour
# scaled down against brightness. L-BFGS then needs about half the steps that pixels do.
_PYRAMID = {1: 1.0, 2: 1.0, 4: 0.7, 8: 0.4, 16: 0.3}
_CHROMA = 0.6


def transfer_style(
    content: Picture, style: Picture, network_name: str, progress: Progress = silent
) -> Picture:
    """Minimise `style_loss` with L-BFGS, and return the best picture that it visits."""
    pair = to_batch([content, style])
    precision = torch.bfloat16 if has_fast_bfloat16(pair.device) else torch.float32
    loss = style_loss(_prepared(network_name, precision), pair)
    best = start = _match_colours(pair[:1], pair[1:])
    side = len(content)
    changes = [
        start.new_zeros(1, 3, side // step, side // step).requires_grad_() for step in _PYRAMID
    ]
    optimiser = torch.optim.LBFGS(
        changes, max_iter=N_STEPS, max_eval=N_STEPS, tolerance_grad=0, tolerance_change=0
    )
    losses: list[float] = []

    def evaluate() -> Tensor:
        nonlocal best
        optimiser.zero_grad()
        levels = _changed(start, changes)
        value = loss(levels) * levels.numel()
        if not value.isfinite():
            raise ComputationError("Style transfer's loss is not finite. Choose another network.")
        losses.append(value.item())
        if losses[-1] == min(losses):
            best = levels.detach()
        value.backward()  # type: ignore[no-untyped-call]
        progress(len(losses) / N_STEPS, "Transferring style")
        return value.detach()

    optimiser.step(evaluate)  # type: ignore[no-untyped-call]
    return from_batch(best)[0]


@lru_cache(maxsize=1)
def _prepared(name: str, precision: torch.dtype) -> nn.Module:
    """A copy in this precision and channels last, without VGG's large classifier."""
    network: Any = load_network(name)
    unused = {id(network.pre_logits): nn.Identity()} if isinstance(network, VGG) else {}
    return deepcopy(network, unused).to(precision, memory_format=torch.channels_last)  # type: ignore[no-any-return]


def _changed(start: Tensor, changes: list[Tensor]) -> Tensor:
    """Add the pyramid to the start. Clamping to 0..1 lets gradients through."""
    enlarged = [
        weight * functional.interpolate(change, start.shape[-2:], mode="bilinear")
        for change, weight in zip(changes, _PYRAMID.values(), strict=True)
    ]
    total = torch.stack(enlarged).sum(dim=0)
    levels = start + torch.lerp(total.mean(dim=1, keepdim=True), total, _CHROMA)
    return levels + (levels.clamp(0, 1) - levels).detach()


def style_loss(network: nn.Module, pair: Tensor) -> Callable[[Tensor], Tensor]:
    """The loss of a picture, given the content and the style picture as a batch of two.

    It is the squared error of the content layer, plus `STYLE_WEIGHT` times the mean squared
    error of the style layers' Gram matrices. Each error is relative to its targets' size.
    """

    def measure(levels: Tensor) -> tuple[Tensor, list[Tensor]]:
        precision = next(network.parameters()).dtype
        inputs = normalised(levels, network).to(precision, memory_format=torch.channels_last)
        content, styles = _layers(network, inputs)
        return content.float(), [
            _Gram.apply(layer.permute(0, 2, 3, 1).flatten(1, 2)) for layer in styles
        ]

    contents, targets = measure(pair)
    content_size = contents[0].square().sum()
    gram_sizes = [gram.square().sum() / 2 for gram in targets]

    def loss(levels: Tensor) -> Tensor:
        content, grams = measure(levels)
        errors = [
            (gram[0] - target[1]).square().sum() / size
            for gram, target, size in zip(grams, targets, gram_sizes, strict=True)
        ]
        content_error = (content[0] - contents[0]).square().sum() / content_size
        return content_error + STYLE_WEIGHT * torch.stack(errors).mean()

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
