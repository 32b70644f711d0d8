"""Pretrained networks: loading them, where they run, and pictures as their input."""

import logging
from functools import lru_cache
from typing import Any

import numpy as np
import timm
import torch
from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError
from timm.data.config import resolve_model_data_config

from voxelsight.core.arrays import Picture
from voxelsight.core.devices import best_device
from voxelsight.core.errors import InputError, MissingWeightsError
from voxelsight.core.pictures import to_picture

_MEGABYTES = {"resnet18.a1_in1k": 47, "resnet50.a1_in1k": 102, "vgg16.tv_in1k": 553}


@lru_cache(maxsize=2)
@torch.inference_mode(False)  # a later caller may need gradients through it
def load_network(name: str) -> torch.nn.Module:
    """A pretrained timm network, frozen, on the best device. It is downloaded only once."""
    if ":" in name or name not in timm.list_pretrained(name):
        raise InputError(
            f"timm has no pretrained network {name!r}. Give a full name with its tag, such as "
            "resnet18.a1_in1k."
        )
    repository = timm.models.get_pretrained_cfg(name).hf_hub_id  # type: ignore[union-attr]
    cached = try_to_load_from_cache(repository, "model.safetensors") if repository else None
    overlay = {"file": cached, "custom_load": False} if isinstance(cached, str) else None
    if overlay is None:
        size = f"{_MEGABYTES[name]} MB" if name in _MEGABYTES else "its size is listed there"
        logging.getLogger(__name__).warning("Downloading huggingface.co/%s (%s).", repository, size)
    logging.getLogger("timm").setLevel(logging.ERROR)
    try:
        network = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay)
    except (EntryNotFoundError, HfHubHTTPError, OSError) as error:
        raise MissingWeightsError(
            f"The weights of {name} could not be downloaded from huggingface.co/{repository}. "
            "Check the connection, or choose another network."
        ) from error
    return network.eval().requires_grad_(False).to(best_device())


def to_batch(pictures: list[Picture]) -> torch.Tensor:
    """Pictures as levels from 0 to 1, shape (n, 3, side, side), channels last in memory."""
    return torch.from_numpy(np.stack(pictures)).to(best_device()).permute(0, 3, 1, 2) / 255


def from_batch(levels: torch.Tensor) -> list[Picture]:
    return list(to_picture(levels.detach().float().permute(0, 2, 3, 1).cpu().numpy()))


def preprocessing(network: torch.nn.Module) -> dict[str, Any]:
    """The network's ``input_size``, ``mean`` and ``std``; ImageNet's if it is not from timm."""
    return dict(resolve_model_data_config(network))  # type: ignore[no-untyped-call]


def normalised(levels: torch.Tensor, network: torch.nn.Module) -> torch.Tensor:
    """Scale levels from 0 to 1 as the network's training pictures were scaled."""
    config = preprocessing(network)
    mean, deviation = (levels.new_tensor(config[key])[:, None, None] for key in ("mean", "std"))
    return (levels - mean) / deviation
