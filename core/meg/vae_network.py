"""The variational autoencoder (Kingma and Welling 2014), convolutional or fully connected."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod

import torch
from torch import Tensor, nn

from voxelsight.core.meg.settings import VaeSettings

_FIRST_WIDTH, _MOST_WIDTH, _DENSE_WIDTH = 16, 128, 256
_INPUT_GAIN = 4
_FIRST_LOG_VARIANCE, _LOG_VARIANCE_LIMIT = -4, 15


class Vae(nn.Module):
    """For inputs from 0 to 1, shaped (sensor types, sites, bins or samples) as is ``typical``.

    Both networks work on the difference from that mean input, and posteriors start narrow, so
    that a collapse comes from the loss and not from a slow start.
    """

    typical: Tensor

    def __init__(self, typical: Tensor, settings: VaeSettings) -> None:
        super().__init__()
        self.register_buffer("typical", typical)
        build = _convolutional if settings.network == "conv" else _dense
        self.encoder, self.decoder = build(tuple(typical.shape), settings)

    def posterior(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Means and log variances, each of shape (n_trials, latent)."""
        means, log_variances = self.encoder(_INPUT_GAIN * (inputs - self.typical)).chunk(2, dim=1)
        log_variances = log_variances + _FIRST_LOG_VARIANCE
        return means, log_variances.clamp(-_LOG_VARIANCE_LIMIT, _LOG_VARIANCE_LIMIT)

    def losses(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The BCE for one value, and the KL divergence for one trial; both in nats."""
        means, log_variances = self.posterior(inputs)
        logits = self.decoder(means + noise * (log_variances / 2).exp())
        logits = logits + self.typical.logit(eps=1e-3)
        error = nn.functional.binary_cross_entropy_with_logits(logits, inputs)
        return error, divergences(means, log_variances).sum(dim=1).mean()


def divergences(means: Tensor, log_variances: Tensor) -> Tensor:
    """KL divergence of each latent dimension's posterior from the standard normal."""
    return (means**2 + log_variances.expm1() - log_variances) / 2


def _convolutional(shape: tuple[int, ...], settings: VaeSettings) -> tuple[nn.Module, nn.Module]:
    kernel, padding = settings.kernel, settings.kernel // 2
    widths = [shape[0], *(min(_FIRST_WIDTH << n, _MOST_WIDTH) for n in range(settings.depth))]
    sides = torch.tensor(shape[1:])
    down: list[nn.Module] = []
    up: list[nn.Module] = []
    for before, after in pairwise(widths):
        spans = sides + 2 * padding - kernel
        sides, lost = spans // 2 + 1, (spans % 2).tolist()
        down += [nn.Conv2d(before, after, kernel, 2, padding), nn.ReLU()]
        up = [nn.ReLU(), nn.ConvTranspose2d(after, before, kernel, 2, padding, tuple(lost)), *up]
    inner = (widths[-1], *sides.tolist())
    return (
        nn.Sequential(*down, nn.Flatten(), nn.Linear(prod(inner), 2 * settings.latent)),
        nn.Sequential(nn.Linear(settings.latent, prod(inner)), nn.Unflatten(1, inner), *up),
    )


def _dense(shape: tuple[int, ...], settings: VaeSettings) -> tuple[nn.Module, nn.Module]:
    def stack(first: int, last: int) -> Sequence[nn.Module]:
        widths = [first, *[_DENSE_WIDTH] * (settings.depth - 1), last]
        return [part for pair in pairwise(widths) for part in (nn.ReLU(), nn.Linear(*pair))][1:]

    return (
        nn.Sequential(nn.Flatten(), *stack(prod(shape), 2 * settings.latent)),
        nn.Sequential(*stack(settings.latent, prod(shape)), nn.Unflatten(1, shape)),
    )
