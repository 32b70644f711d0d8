"""Pictures as tensors, and the network parts that the trained methods share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from voxelsight.core.arrays import Floats
from voxelsight.core.devices import best_device
from voxelsight.core.networks import load_network, normalised

NETWORKS = {"quick": "resnet18.a1_in1k", "full": "vgg16.tv_in1k"}
_MIN_NETWORK_SIDE = 32


def on_device(array: Floats | Tensor) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32).to(best_device())


def as_tensor(pictures: Floats, most_side: int) -> Tensor:
    """From (n, side, side, 3) to (n, 3, side, side), scaled down if larger than ``most_side``."""
    levels = torch.as_tensor(pictures, dtype=torch.float32).permute(0, 3, 1, 2)
    return on_device(resized(levels, min(levels.shape[-1], most_side), antialias=True))


def as_levels(pictures: Tensor, side: int) -> Floats:
    return resized(pictures.detach().cpu(), side).permute(0, 2, 3, 1).numpy()


def resized(maps: Tensor, side: int, antialias: bool = False) -> Tensor:
    if maps.shape[-1] == side:
        return maps
    return functional.interpolate(maps, side, mode="bilinear", antialias=antialias)


def pooled(maps: Tensor, side: int) -> Tensor:
    """Average down to a grid. MPS pools only by whole factors, so first stretch to one."""
    factor = -(-maps.shape[-1] // side)
    return functional.avg_pool2d(resized(maps, factor * side), factor)


def stages(effort: str, levels: Tensor, n_stages: int) -> list[Tensor]:
    """The first feature maps of the effort's pretrained network."""
    network: Any = load_network(NETWORKS[effort])
    inputs = normalised(resized(levels, max(levels.shape[-1], _MIN_NETWORK_SIDE)), network)
    found: list[Tensor] = network.forward_intermediates(
        inputs.contiguous(memory_format=torch.channels_last),
        indices=list(range(n_stages)),
        stop_early=True,
        intermediates_only=True,
    )
    return found


def roughness(levels: Tensor) -> Tensor:
    """Total variation: each picture's mean absolute step between neighbouring pixels."""
    return levels.diff(dim=2).abs().mean((1, 2, 3)) + levels.diff(dim=3).abs().mean((1, 2, 3))


class PictureLoss:
    """Squared errors in pixels and in features, as shares of their variance among pictures."""

    def __init__(self, effort: str, n_stages: int, pictures: Tensor) -> None:
        self._effort, self._n_stages = effort, n_stages
        sample = pictures[:64]
        self._variances = [
            float(maps.var(dim=0).mean()) or 1.0
            for maps in (sample, *stages(effort, sample, n_stages))
        ]

    def __call__(self, levels: Tensor, truths: Tensor) -> tuple[Tensor, Tensor]:
        made, wanted = ([x, *stages(self._effort, x, self._n_stages)] for x in (levels, truths))
        pixel, *feature = (
            functional.mse_loss(one, other) / variance
            for one, other, variance in zip(made, wanted, self._variances, strict=True)
        )
        return pixel, torch.stack(feature).mean()


def convolution(n_in: int, n_out: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(n_in, n_out, 3, stride, 1), nn.GroupNorm(4, n_out), nn.SiLU())


class Painter(nn.Module):
    """From coarse maps, whose first three channels are RGB, to a picture of ``side`` pixels.

    A small U-Net sees the whole of the maps, and up-convolutions then add detail to their RGB.
    """

    def __init__(self, n_channels: int, grid: int, side: int, width: int) -> None:
        super().__init__()
        self.side = side
        n_doublings = round(np.log2(side / grid))
        self.sides: Sequence[int] = [side // 2**n for n in reversed(range(n_doublings))]
        widths = [max(width // 2**n, 8) for n in range(n_doublings + 1)]
        self.entry = nn.Conv2d(n_channels, width, 3, padding=1)
        self.places = nn.Parameter(torch.zeros(width, grid, grid))
        self.down = nn.ModuleList(convolution(width * n, width * 2, 2) for n in (1, 2))
        self.up = nn.ModuleList(convolution(width * 2, width * n) for n in (2, 1))
        self.middle = convolution(width, width)
        self.finer = nn.ModuleList(map(convolution, widths, widths[1:]))
        self.exit = nn.Conv2d(widths[-1], 3, 3, padding=1)
        nn.init.zeros_(self.exit.weight)
        nn.init.zeros_(self.exit.get_parameter("bias"))

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.contiguous(memory_format=torch.channels_last)
        hidden, skipped = self.entry(maps - 0.5) + self.places, []
        for layer in self.down:
            skipped.append(hidden)
            hidden = layer(hidden)
        for layer, skip in zip(self.up, reversed(skipped), strict=True):
            hidden = resized(layer(hidden), skip.shape[-1]) + skip
        hidden = self.middle(hidden)
        for layer, side in zip(self.finer, self.sides, strict=True):
            hidden = layer(resized(hidden, side))
        detail: Tensor = resized(self.exit(hidden), self.side)
        return resized(maps[:, :3], self.side) + detail


class Averaged(nn.Module):
    """A network in training, and the running average of its weights, which is steadier."""

    def __init__(self, network: nn.Module, n_steps: int) -> None:
        super().__init__()
        rule = torch.optim.swa_utils.get_ema_multi_avg_fn(1 - min(15 / n_steps, 1))
        self.live = network.to(best_device())
        self.steady = torch.optim.swa_utils.AveragedModel(self.live, multi_avg_fn=rule)

    def follow(self) -> None:
        self.steady.update_parameters(self.live)

    @torch.no_grad()
    def paint(self, inputs: Tensor, side: int) -> Floats:
        return np.concatenate([as_levels(self.steady(part), side) for part in inputs.split(64)])
