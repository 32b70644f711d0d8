"""The study's two phases: train a VAE without labels, then NuSVC on its latent means."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import NuSVC

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.devices import best_device
from voxelsight.core.errors import ComputationError
from voxelsight.core.meg.settings import VaeSettings
from voxelsight.core.meg.trials import Trials, interleaved, joined_labels
from voxelsight.core.meg.vae_network import Vae, divergences
from voxelsight.core.progress import Progress, silent

_BATCH = 64
_LEARNING_RATE = 1e-3
_CURVE_POINTS = 200
_SHOWN_TRIALS = 2000
_SEARCH_TRIALS = 1500
_SEARCH_FOLDS = 3


def sensor_planes(kinds: Sequence[str]) -> Indices:
    """Channel numbers by sensor type and site, shape (3, n_sites); or one plane with them all.

    A Vectorview's channels run site by site, so a plain reshape to (3, 102) would mix the types.
    """
    grads, mags = (np.flatnonzero(np.array(kinds) == kind) for kind in ("grad", "mag"))
    if len(grads) == 2 * len(mags) and len(kinds) == 3 * len(mags):
        return np.stack([grads[0::2], grads[1::2], mags])
    return np.argsort(kinds, kind="stable")[None]


class Autoencoder:
    """A VAE with its training.

    Attributes
    ----------
    curves : array, shape (n_steps, 3)
        The BCE for one value, the KL divergence for one trial, and the KL term's weight.
    """

    def __init__(self, kinds: Sequence[str], settings: VaeSettings, seed: int) -> None:
        self._planes, self._settings, self._seed = sensor_planes(kinds), settings, seed

    def fit(self, subjects: Sequence[Trials], progress: Progress = silent) -> Self:
        settings, rng = self._settings, np.random.default_rng(self._seed)
        trials = [trial for subject in subjects for trial in subject.signals]
        total = np.sum([one.signals.sum(axis=0, dtype=np.float32) for one in subjects], axis=0)
        typical = self._inputs(total[None] / len(trials))[0]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self._seed)
            self._network = Vae(typical, settings).to(best_device())
        optimiser = torch.optim.Adam(self._network.parameters(), _LEARNING_RATE, fused=True)
        n_counted = typical.numel() if settings.loss == "sum" else 1
        self.curves = np.empty((settings.steps, 3))
        for step in range(settings.steps):
            progress(step / settings.steps, "Training the VAE")
            chosen = rng.choice(len(trials), min(_BATCH, len(trials)), replace=False)
            inputs = self._inputs(np.stack([trials[number] for number in chosen]))
            noise = inputs.new_tensor(rng.standard_normal((len(chosen), settings.latent)))
            weight = settings.beta * min((step + 1) / max(settings.warm_up * settings.steps, 1), 1)
            error, divergence = self._network.losses(inputs, noise)
            self.curves[step] = error.item(), divergence.item(), weight
            if not np.isfinite(self.curves[step]).all():
                raise ComputationError("The VAE's loss is not finite. Try a smaller network.")
            optimiser.zero_grad()
            (n_counted * error + weight * divergence).backward()
            optimiser.step()
        return self

    def encode(self, trials: Trials) -> Trials:
        """The trials as their latent means, shape (n_trials, 1, latent)."""
        return Trials(self._posterior(trials.signals)[0][:, None], trials.labels)

    def diagnose(self, subjects: Sequence[Trials]) -> dict[str, NDArray[Any]]:
        """The training curves, and the posteriors of an even sample of labelled trials."""
        stride = -(-sum(map(len, subjects)) // _SHOWN_TRIALS)
        shown = [one.only(np.arange(0, len(one), stride)) for one in subjects]
        posteriors = [self._posterior(one.signals) for one in shown]
        means, kl = (np.vstack(parts) for parts in zip(*posteriors, strict=True))
        numbered = np.column_stack([np.arange(len(self.curves)) + 1, self.curves])
        stretches = np.array_split(numbered, min(_CURVE_POINTS, len(numbered)))
        return {
            "vae_curves": np.array([stretch.mean(axis=0) for stretch in stretches]),
            "vae_kl": kl.mean(axis=0),
            "vae_latents": means,
            "vae_labels": joined_labels(shown),
        }

    @torch.no_grad()
    def _posterior(self, signals: Floats) -> tuple[Floats, Floats]:
        """Each trial's means, and KL divergence by dimension."""
        batches = np.split(signals, range(_BATCH, len(signals), _BATCH))
        posteriors = [self._network.posterior(self._inputs(batch)) for batch in batches]
        means, log_variances = (torch.cat(parts).cpu() for parts in zip(*posteriors, strict=True))
        return means.numpy(), divergences(means, log_variances).numpy()

    def _inputs(self, signals: Floats) -> torch.Tensor:
        planes = torch.from_numpy(signals.take(self._planes, axis=1))
        return planes.to(best_device(), torch.float32, memory_format=torch.channels_last)


class LatentClassifier:
    """NuSVC on standardised latent means. ``chosen`` is what its grid search found."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def fit(self, subjects: Sequence[Trials]) -> Self:
        self._scaler = StandardScaler()
        latents = np.vstack([subject.signals[:, 0] for subject in subjects], dtype=np.float64)
        latents, labels = self._scaler.fit_transform(latents), joined_labels(subjects)
        owners = np.repeat(np.arange(len(subjects)), list(map(len, subjects)))
        some = interleaved(labels, _SEARCH_TRIALS)[0]
        if len(subjects) >= _SEARCH_FOLDS:
            splits = StratifiedGroupKFold(_SEARCH_FOLDS).split(some, labels[some], owners[some])
        else:
            splits = StratifiedKFold(_SEARCH_FOLDS).split(some, labels[some])
        folds = list(splits)
        # Nu cannot exceed twice the smaller class's share in any set that is fitted.
        shares = [labels.mean(), *(labels[some][train].mean() for train, _ in folds)]
        most = 2 * min(*shares, 1 - max(shares))
        grid = {
            "nu": [most * share for share in (0.5, 0.7, 0.9)],
            "gamma": [scale / latents.shape[1] for scale in (0.2, 1)],
        }
        model = NuSVC(random_state=self._seed)
        search = GridSearchCV(
            model, grid, scoring="balanced_accuracy", cv=folds, refit=False, error_score="raise"
        )
        try:
            self.chosen = search.fit(latents[some], labels[some]).best_params_
            self._model = model.set_params(**self.chosen).fit(latents, labels)
        except ValueError as error:
            raise ComputationError(
                "NuSVC found no solution, as happens when all trials have the same latent means. "
                "Sum the VAE's loss (--vae-loss sum), or give it more latent dimensions."
            ) from error
        return self

    def decision_function(self, trials: Trials) -> Floats:
        latents = self._scaler.transform(trials.signals[:, 0].astype(np.float64))
        return np.asarray(self._model.decision_function(latents))


class VaeDecoder:
    """Both phases on the training trials alone."""

    def __init__(self, kinds: Sequence[str], settings: VaeSettings, seed: int) -> None:
        self.autoencoder = Autoencoder(kinds, settings, seed)
        self._classifier = LatentClassifier(seed)

    def fit(self, subjects: Sequence[Trials]) -> Self:
        self.autoencoder.fit(subjects)
        self.chosen = self._classifier.fit(list(map(self.autoencoder.encode, subjects))).chosen
        return self

    def decision_function(self, trials: Trials) -> Floats:
        return self._classifier.decision_function(self.autoencoder.encode(trials))
