"""Gatys, Ecker & Bethge (2016): one picture's content in another's style."""

from collections.abc import Callable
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
N_COARSE_STEPS, N_FINE_STEPS = 20, 30


def transfer_style(
    content: Picture, style: Picture, network_name: str, progress: Progress = silent
) -> Picture:
    """Minimise `style_loss` with L-BFGS, first at half the size and then at full size."""
    network = load_network(network_name)
    pair = to_batch([content, style])
    bfloat16 = has_fast_bfloat16(pair.device)
    start = _match_colours(pair[:1], pair[1:])
    n_steps, n_done = N_COARSE_STEPS + N_FINE_STEPS, 0

    def stepped() -> None:
        nonlocal n_done
        n_done += 1
        progress(min(n_done / n_steps, 1), "Transferring style")

    if N_COARSE_STEPS:
        half, small = (
            functional.interpolate(x, scale_factor=0.5, mode="area") for x in (pair, start)
        )
        change = (
            _minimise(style_loss(network, half, bfloat16), small, N_COARSE_STEPS, stepped) - small
        )
        start = start + functional.interpolate(change, size=start.shape[-2:], mode="bicubic")
    return from_batch(_minimise(style_loss(network, pair, bfloat16), start, N_FINE_STEPS, stepped))[
        0
    ]


def style_loss(
    network: nn.Module, pair: Tensor, bfloat16: bool = False
) -> Callable[[Tensor], Tensor]:
    """The loss of a picture, given the content and the style picture as a batch of two.

    It is the squared error of the content layer, plus `STYLE_WEIGHT` times the mean squared
    error of the style layers' Gram matrices. Each error is relative to its targets' size.
    """

    def measure(levels: Tensor) -> tuple[Tensor, list[Tensor]]:
        inputs = normalised(levels, network).contiguous(memory_format=torch.channels_last)
        with torch.autocast(levels.device.type, torch.bfloat16, enabled=bfloat16):
            content, styles = _layers(network, inputs)
            grams = [_Gram.apply(layer.flatten(2).mT) for layer in styles]
        return content.float(), grams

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


def _minimise(
    loss: Callable[[Tensor], Tensor], start: Tensor, n_steps: int, stepped: Callable[[], None]
) -> Tensor:
    """Return the best picture that L-BFGS visits."""
    levels = start.contiguous().clone().requires_grad_()
    optimiser = torch.optim.LBFGS(
        [levels], max_iter=n_steps, max_eval=n_steps, tolerance_grad=0, tolerance_change=0
    )
    lowest, best = torch.inf, start

    def evaluate() -> Tensor:
        nonlocal lowest, best
        optimiser.zero_grad()
        shown = levels + (levels.clamp(0, 1) - levels).detach()
        value = loss(shown) * levels.numel()
        if not value.isfinite():
            raise ComputationError("Style transfer's loss is not finite. Choose another network.")
        if value < lowest:
            lowest, best = value.item(), shown.detach()
        value.backward()  # type: ignore[no-untyped-call]
        stepped()
        return value.detach()

    optimiser.step(evaluate)  # type: ignore[no-untyped-call]
    return best
