"""A linear encoder from feature maps to voxels with receptive fields, and its inverse."""

from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor

_N_PLACES, _RADIUS = 7, 0.08  # receptive fields across the picture, and their share of it
_FAINTEST = 0.02
_SIGNAL_TO_NOISE = torch.tensor([0.01, 0.03, 0.1, 0.3, 1, 3, 10])
_INDEPENDENT_NOISE = 0.7
_DOUBT = 2.0  # fitted weights overstate what the voxels tell


@dataclass(frozen=True)
class Encoder:
    """Attributes are in flattened maps and standardised voxels.

    Attributes
    ----------
    gain : tensor of shape (n_voxels, n_features)
        Gives the likeliest maps for a response, less their mean.
    round_trip : tensor of shape (n_features, n_features)
        Encoding and then that inversion, as one matrix.
    """

    voxel_mean: Tensor
    voxel_scale: Tensor
    map_mean: Tensor
    gain: Tensor
    round_trip: Tensor

    def invert(self, responses: Tensor) -> Tensor:
        """The likeliest maps, flattened."""
        return self.map_mean + (responses - self.voxel_mean) / self.voxel_scale @ self.gain

    def imitate(self, maps: Tensor) -> Tensor:
        """What `invert` would give for the noiseless response to these flattened maps."""
        return self.map_mean + (maps - self.map_mean) @ self.round_trip

    def to(self, device: torch.device) -> "Encoder":
        return Encoder(*(tensor.to(device) for tensor in vars(self).values()))


def fit_encoder(responses: Tensor, maps: Tensor, others: Tensor) -> Encoder:
    """Fit on responses (n, n_voxels) and maps (n, n_channels, grid, grid), on the CPU.

    ``others`` are maps without responses. With ``maps`` they give the prior for the inverse.
    """
    scale, mean = torch.std_mean(responses, dim=0)
    scale = torch.where(responses.amax(0) > responses.amin(0), scale, torch.inf)
    voxels, map_mean = (responses - mean) / scale, maps.mean(dim=0).flatten()
    features = maps.flatten(1) - map_mean
    weights, leverage = receptive_fields(voxels, features, _windows(*maps.shape[1:3]))
    residuals = (voxels - features @ weights) / (1 - leverage).clamp(min=0.05).sqrt()
    precise = _over_noise(weights, residuals) / _DOUBT
    deviations = torch.cat([features, others.flatten(1) - map_mean])
    prior = deviations.T @ deviations / len(deviations)
    information = weights @ precise.T
    posterior = torch.linalg.solve(torch.eye(len(prior)) + prior @ information, prior)
    return Encoder(mean, scale, map_mean, precise.T @ posterior, information @ posterior)


def receptive_fields(voxels: Tensor, features: Tensor, windows: Tensor) -> tuple[Tensor, Tensor]:
    """Bayesian ridge, averaged over windows and signal strengths by each voxel's evidence.

    Under a window, a feature's weight has a prior variance in proportion to the window's value.

    Returns
    -------
    weights : tensor of shape (n_features, n_voxels)
    leverage : tensor of shape (n_voxels,)
        The share of each voxel's degrees of freedom that its fit used.
    """
    n_free, totals = len(voxels) - 1, voxels.square().sum(dim=0).clamp(min=1e-12)
    fits, evidence = [], []
    for window in windows:
        inside = (window > _FAINTEST).nonzero()[:, 0]
        emphasis = window[inside].sqrt()
        emphasis /= (features[:, inside] * emphasis).norm().clamp(min=1e-6) / len(voxels) ** 0.5
        axes, lengths, directions = torch.linalg.svd(features[:, inside] * emphasis, False)
        along = axes.T @ voxels
        strengths = _SIGNAL_TO_NOISE[:, None] * lengths.square()
        left = (totals - (strengths / (1 + strengths)) @ along.square()).clamp(min=1e-6 * totals)
        evidence.append(-(n_free * left.log() + strengths.log1p().sum(1, keepdim=True)) / 2)
        fits.append((inside, emphasis[:, None] * directions.T * lengths, along, strengths))
    weights = voxels.new_zeros(features.shape[1], voxels.shape[1])
    leverage = voxels.new_zeros(voxels.shape[1])
    for (inside, basis, along, strengths), shares in zip(fits, _shares(evidence), strict=True):
        weights[inside] += basis @ (along * ((_SIGNAL_TO_NOISE / (1 + strengths.T)) @ shares))
        leverage += (strengths / (1 + strengths)).sum(dim=1) @ shares / n_free
    return weights, leverage


def _shares(evidence: list[Tensor]) -> Tensor:
    """Each voxel's posterior over the models, under a prior that all voxels estimate together."""
    logs = torch.cat(evidence)
    shares = logs.softmax(dim=0)
    for _ in range(10):
        shares = (logs + (shares.mean(dim=1, keepdim=True) + 1e-6).log()).softmax(dim=0)
    return shares.view(len(evidence), -1, shares.shape[1])


def _windows(n_channels: int, grid: int) -> Tensor:
    """One flat window, and Gaussian ones that tile the picture. Shape (n_windows, n_features)."""
    cells, places = ((torch.arange(n) + 0.5) / n for n in (grid, _N_PLACES))
    bumps = torch.exp(-((cells - places[:, None]) ** 2) / (2 * _RADIUS**2))
    tiles = [torch.outer(down, across) for down, across in product(bumps, bumps)]
    return torch.stack([torch.ones(grid, grid), *tiles]).flatten(1).repeat(1, n_channels)


def _over_noise(weights: Tensor, residuals: Tensor) -> Tensor:
    """Divide by the residuals' covariance, shrunk towards its diagonal (Woodbury's identity)."""
    spread = residuals.square().mean(dim=0).sqrt().clamp(min=0.1)
    shared, scaled = residuals / spread / len(residuals) ** 0.5, weights / spread
    ridge = _INDEPENDENT_NOISE / (1 - _INDEPENDENT_NOISE) * torch.eye(len(shared))
    explained: Tensor = scaled @ shared.T @ torch.linalg.solve(shared @ shared.T + ridge, shared)
    return (scaled - explained) / spread / _INDEPENDENT_NOISE
