"""The networks behind the network metrics."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.nn import functional
from torchvision import models

from voxelsight.core.arrays import Floats, group_means
from voxelsight.core.devices import best_device
from voxelsight.core.downloads import RemoteFile, download
from voxelsight.core.errors import InputError
from voxelsight.core.files import cached_while_unchanged
from voxelsight.core.networks import load_network, normalised, to_batch
from voxelsight.core.pictures import read_picture
from voxelsight.core.progress import Progress
from voxelsight.core.workspace import Workspace

if TYPE_CHECKING:
    from voxelsight.core.evaluation.network_metrics import NetworkMetric

_FIRST_SIDE = 256
_BATCH_SIZE = 10
_FROM_TIMM = {"clip": "vit_large_patch14_clip_quickgelu_224.openai", "resnet50": "resnet50.a1_in1k"}
_FROM_FILES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "alexnet": ("alexnet", models.AlexNet_Weights.IMAGENET1K_V1.url, {}),
    "inception": (
        "inception_v3",
        models.Inception_V3_Weights.IMAGENET1K_V1.url,
        {"transform_input": True, "init_weights": False},
    ),
    "effnet": ("efficientnet_b1", models.EfficientNet_B1_Weights.IMAGENET1K_V2.url, {}),
    "swav": (
        "resnet50",
        "https://dl.fbaipublicfiles.com/deepcluster/swav_800ep_pretrain.pth.tar",
        {},
    ),
}


@torch.inference_mode()
def layer_features(
    metric: "NetworkMetric",
    blocks: Sequence[Sequence[Path]],
    workspace: Workspace,
    progress: Progress,
) -> Floats:
    """The metric's features of each block of pictures, averaged within the block."""
    if metric.network in _FROM_TIMM:
        progress(0, f"Loading {metric.weights} ({metric.megabytes:,} MB from huggingface.co, once)")
        network = load_network(_FROM_TIMM[metric.network])
    else:
        url = _FROM_FILES[metric.network][1]
        remote = RemoteFile(url.rpartition("/")[2], url, metric.megabytes)
        network = _from_file(metric.network, download(remote, workspace.models, progress))
    files = [file for block in blocks for file in block]
    rows: list[Floats] = []

    def keep(module: object, inputs: object, output: torch.Tensor) -> None:
        rows.append(output.flatten(1).cpu().numpy().copy())

    with network.get_submodule(metric.layer).register_forward_hook(keep):
        for start in range(0, len(files), _BATCH_SIZE):
            progress(start / len(files), f"Running {metric.weights}")
            levels = to_batch(
                [read_picture(f, _FIRST_SIDE) for f in files[start : start + _BATCH_SIZE]]
            )
            scaled = functional.interpolate(
                levels.cpu(), metric.side, mode="bilinear", antialias=True
            )
            network(normalised(scaled.to(levels.device), network))
    groups = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    return group_means(np.vstack(rows), groups)


@cached_while_unchanged(most=1)
def _from_file(name: str, path: Path) -> torch.nn.Module:
    architecture, _, options = _FROM_FILES[name]
    network: Any = models.get_model(architecture, **options)
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
        if name == "swav":  # saved from a wrapper, with training heads and no classifier
            network.fc = torch.nn.Identity()
            tensors = {key: tensors[f"module.{key}"] for key in network.state_dict()}
        network.load_state_dict(tensors)
    except (RuntimeError, KeyError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(
            f"{path} does not hold {architecture}'s weights. Delete it and retry."
        ) from error
    return network.eval().to(best_device())  # type: ignore[no-any-return]
