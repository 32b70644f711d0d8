"""Features of pictures from any timm network."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from voxelsight.core.arrays import Floats, Picture, group_means
from voxelsight.core.errors import InputError
from voxelsight.core.features.space import Features, FeatureSpace
from voxelsight.core.networks import load_network, normalised, preprocessing, to_batch
from voxelsight.core.pictures import PictureFiles, read_picture, resize
from voxelsight.core.progress import Progress, silent

_UNITS_PER_STAGE = 1000
_BATCH_SIZE = 16


def network_features(name: str, pictures: PictureFiles, progress: Progress = silent) -> Features:
    """One row a name; the pictures of a block or category are averaged.

    The layers are ``stage1``, ``stage2`` and so on, each averaged over a grid that leaves
    about 1,000 units; ``embedding``, the classifier's input; and ``logits``.
    """
    files = [file for group in pictures.values() for file in group]
    side = _input_side(name)

    def read(batch: Sequence[Path]) -> list[Picture]:
        return [read_picture(file, side) for file in batch]

    rows = []
    with ThreadPoolExecutor(1) as reader:
        upcoming = reader.submit(read, files[:_BATCH_SIZE])
        for stop in range(_BATCH_SIZE, len(files) + _BATCH_SIZE, _BATCH_SIZE):
            progress((stop - _BATCH_SIZE) / len(files), f"Features of {len(files):,} pictures")
            batch, upcoming = (
                upcoming.result(),
                reader.submit(read, files[stop : stop + _BATCH_SIZE]),
            )
            space, values = picture_features(name, batch)
            rows.append(values)
    groups = np.repeat(np.arange(len(pictures)), [len(group) for group in pictures.values()])
    return Features(space, list(pictures), group_means(np.vstack(rows), groups))


@torch.inference_mode()
def picture_features(name: str, pictures: Sequence[Picture]) -> tuple[FeatureSpace, Floats]:
    """Features of one batch, shape (n_pictures, n_units)."""
    network: Any = load_network(name)
    if not hasattr(network, "forward_intermediates"):
        raise InputError(f"timm gives no access to the inner layers of {name}. Choose another.")
    side = _input_side(name)
    levels = to_batch([resize(picture, side) for picture in pictures])
    last, stages = network.forward_intermediates(normalised(levels, network))
    layers = {f"stage{number}": _pooled(stage) for number, stage in enumerate(stages, 1)}
    layers["embedding"] = network.forward_head(last, pre_logits=True).flatten(1)
    if network.num_classes:
        layers["logits"] = network.forward_head(last)
    widths = {layer: values.shape[1] for layer, values in layers.items()}
    space = FeatureSpace(f"{name} at {side} px", widths)
    return space, torch.cat(list(layers.values()), dim=1).cpu().numpy()


def _input_side(name: str) -> int:
    return int(preprocessing(load_network(name))["input_size"][-1])


def _pooled(stage: torch.Tensor) -> torch.Tensor:
    grid = max(round(math.sqrt(_UNITS_PER_STAGE / stage.shape[1])), 1)
    pooled = stage.cpu() if stage.is_mps else stage  # MPS pools only by whole factors
    pooled = torch.nn.functional.adaptive_avg_pool2d(pooled, min(grid, stage.shape[-1]))
    return pooled.flatten(1).to(stage.device)
