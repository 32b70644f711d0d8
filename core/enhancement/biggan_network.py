"""Loading pytorch-pretrained-biggan's model strictly, and making it quick to sample from."""

import pickle
from pathlib import Path
from typing import Any

import torch
from pytorch_pretrained_biggan import BigGAN, BigGANConfig, truncated_noise_sample
from pytorch_pretrained_biggan.convert_tf_to_pytorch import BigGAN128, BigGAN256, BigGAN512
from pytorch_pretrained_biggan.model import GenBlock
from torch import Tensor, nn
from torch.nn import functional

from voxelsight.core.arrays import Picture
from voxelsight.core.devices import best_device, has_fast_bfloat16
from voxelsight.core.errors import ComputationError, InputError, listing
from voxelsight.core.files import cached_while_unchanged
from voxelsight.core.networks import from_batch


@torch.inference_mode()
def generate(
    checkpoint: Path, truncation: float, index: int, seed: int, count: int
) -> list[Picture]:
    """Draw pictures of the class with this index."""
    model, device = load_for_sampling(checkpoint, truncation), best_device()
    noise = truncated_noise_sample(count, model.config.z_dim, truncation, seed)
    labels = functional.one_hot(torch.full((count,), index), model.config.num_classes).float()
    size = 1 if device.type == "cpu" else count  # on a CPU, one picture at a time is quicker
    latents, labels = torch.from_numpy(noise).to(device), labels.to(device)
    parts = [slice(start, start + size) for start in range(0, count, size)]
    output = torch.cat([model(latents[part], labels[part], truncation) for part in parts])
    if not output.isfinite().all():
        raise ComputationError(f"{checkpoint} gives pixels that are not finite. Download it again.")
    return from_batch((output + 1) / 2)


def load_strictly(checkpoint: Path) -> Any:
    """The package's model in evaluation mode, with every tensor taken from the checkpoint.

    The architecture is told from the tensors, so no ``config.json`` is needed.
    """
    wrong = "Expected BigGAN-deep weights for pytorch-pretrained-biggan; download them again."
    try:
        tensors = torch.load(checkpoint, map_location="cpu", weights_only=True)
        width = len(tensors["generator.bn.weight"])
    except (RuntimeError, EOFError, pickle.UnpicklingError, LookupError, TypeError) as error:
        raise InputError(f"{checkpoint} is cut off, or is another kind of file. {wrong}") from error
    n_blocks = sum(key.endswith(".conv_0.bias") for key in tensors)
    released = {len(config.layers): config for config in (BigGAN128, BigGAN256, BigGAN512)}
    config = {**released.get(n_blocks, BigGAN256).to_dict(), "channel_width": width}
    with torch.device("meta"):
        model = BigGAN(BigGANConfig.from_dict(config))
    shapes = [
        {(key, value.shape) for key, value in part.items()}
        for part in (tensors, model.state_dict())
    ]
    if misfits := sorted({key for key, _ in shapes[0] ^ shapes[1]}):
        raise InputError(
            f"{checkpoint} does not fit BigGAN-deep: {listing(misfits, 3)} are missing, extra or "
            f"of the wrong shape. {wrong}"
        )
    model.load_state_dict(tensors, strict=True, assign=True)
    return model.float().eval().requires_grad_(False)


@cached_while_unchanged(most=1)
def load_for_sampling(checkpoint: Path, truncation: float) -> Any:
    """The same function of noise and class, with all that is constant worked out once."""
    model = load_strictly(checkpoint)
    for module in model.modules():
        if hasattr(module, "weight_orig"):
            nn.utils.remove_spectral_norm(module)
    generator = model.generator
    for position, layer in enumerate(generator.layers):
        if isinstance(layer, GenBlock):
            generator.layers[position] = _Block(layer, truncation)
        else:
            generator.layers[position] = _Attention(layer)
    generator.bn, generator.relu = _NormAndRectify(generator.bn, truncation), nn.Identity()
    last = generator.conv_to_rgb  # computes 128 channels, of which three are the picture
    last.weight, last.bias = (nn.Parameter(part[:3].clone()) for part in (last.weight, last.bias))
    return model.requires_grad_(False).to(best_device(), memory_format=torch.channels_last)


def statistics_at(rows: Tensor, truncation: float) -> Tensor:
    """Interpolate batch-norm statistics that were stored for evenly spaced truncations.

    The package swaps the two weights, and so is right only on some of the stored rows.
    """
    position = round(truncation * (len(rows) - 1), 9)
    below = min(int(position), len(rows) - 2)
    return torch.lerp(rows[below], rows[below + 1], position - below)


class _NormAndRectify(nn.Module):
    """Batch norm as one scale and one shift, then ReLU."""

    mean: Tensor
    gain: Tensor

    def __init__(self, norm: Any, truncation: float) -> None:
        super().__init__()
        self.norm = norm
        self.register_buffer("mean", statistics_at(norm.running_means, truncation))
        self.register_buffer(
            "gain", (statistics_at(norm.running_vars, truncation) + norm.eps).rsqrt()
        )

    def forward(self, x: Tensor, _: float = 0, condition: Tensor | None = None) -> Tensor:
        scale, shift = (part[..., None, None] for part in self.affine(condition))
        return torch.addcmul(shift, x, scale).relu_()

    def affine(self, condition: Tensor | None) -> tuple[Tensor, Tensor]:
        if condition is None:
            weight, bias = self.norm.weight, self.norm.bias
        else:
            weight, bias = 1 + self.norm.scale(condition), self.norm.offset(condition)
        scale = weight * self.gain
        return scale, bias - self.mean * scale


class _Block(GenBlock):  # type: ignore[misc]
    """A generator block that doubles the size and convolves in one transposed convolution."""

    def __init__(self, block: Any, truncation: float) -> None:
        nn.Module.__init__(self)
        self.up_sample = block.up_sample
        self.norms: Any = nn.ModuleList(
            _NormAndRectify(getattr(block, f"bn_{n}"), truncation) for n in range(4)
        )
        self.convolutions = nn.ModuleList(getattr(block, f"conv_{n}") for n in range(4))
        if block.up_sample:
            self.convolutions[1] = _after_doubling(block.conv_1)

    def forward(self, x: Tensor, condition: Tensor, truncation: float) -> Tensor:
        out = self.norms[0](x, condition=condition)
        affines = [norm.affine(condition) for norm in self.norms[1:]]
        # Only these well-scaled branches lose precision; the sum that carries the picture does not.
        with torch.autocast(x.device.type, torch.bfloat16, enabled=has_fast_bfloat16(x.device)):
            for convolution, (scale, shift) in zip(self.convolutions[:3], affines, strict=True):
                out = _convolve_and_scale(convolution, out, scale, shift).relu_()
            out = self.convolutions[3](out)
        skip = x[:, : out.shape[1]]
        if not self.up_sample:
            return torch.add(skip, out)
        doubled: Tensor = out.float()
        doubled.view(*skip.shape[:3], 2, -1, 2).add_(skip[:, :, :, None, :, None])
        return doubled


def _convolve_and_scale(convolution: Any, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """For a single picture, the scale and the shift go into the convolution's own weights."""
    if len(x) > 1:
        return torch.addcmul(shift[..., None, None], convolution(x), scale[..., None, None])
    bias = convolution.bias * scale[0] + shift[0]
    if convolution.transposed:
        weight = convolution.weight * scale.view(1, -1, 1, 1)
        return functional.conv_transpose2d(x, weight, bias, convolution.stride, convolution.padding)
    weight = convolution.weight * scale.view(-1, 1, 1, 1)
    return functional.conv2d(x, weight, bias, padding=convolution.padding)


class _Attention(nn.Module):
    """The package's self-attention, keeping channels last."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        layer = self.layer
        pooled = (layer.maxpool(part(x)) for part in (layer.snconv1x1_phi, layer.snconv1x1_g))
        queries, keys, values = (part.flatten(2).mT for part in (layer.snconv1x1_theta(x), *pooled))
        attended = (queries @ keys.mT).softmax(dim=-1) @ values
        return torch.addcmul(
            x, layer.gamma, layer.snconv1x1_o_conv(attended.mT.unflatten(2, x.shape[2:]))
        )


def _after_doubling(convolution: Any) -> nn.ConvTranspose2d:
    """Nearest-neighbour doubling and then a 3 x 3 convolution, in four ninths of the work."""
    flipped = convolution.weight.flip(2, 3).transpose(0, 1)
    merged = nn.ConvTranspose2d(
        flipped.shape[0], flipped.shape[1], kernel_size=4, stride=2, padding=1, device="meta"
    )
    shifted = [functional.pad(flipped, (x, 1 - x, y, 1 - y)) for x in (0, 1) for y in (0, 1)]
    merged.weight, merged.bias = nn.Parameter(torch.stack(shifted).sum(dim=0)), convolution.bias
    return merged
