"""Simulated MEG: dipole-like sources under a helmet, in subjects who differ."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from voxelsight.core.arrays import Floats
from voxelsight.core.files import replacing
from voxelsight.core.meg.recording import SITE, Recording

# Place (x, y), latency and width in seconds, and strength for scrambled faces and for faces.
_RESPONSES = (
    ((0.0, -0.75), 0.10, 0.020, (1.0, 1.0)),
    ((0.5, -0.45), 0.17, 0.025, (0.2, 1.0)),
    ((-0.5, -0.45), 0.18, 0.025, (0.2, 0.7)),
    ((0.1, -0.2), 0.38, 0.070, (0.6, 0.3)),
)
_SIGNAL = 2.5
_SPREAD = 0.22
_N_BACKGROUND = 60
_SENSOR_NOISE = 0.7
_TESLA = {"grad": 2e-12, "mag": 1e-13}


@dataclass(frozen=True)
class Simulation:
    """Faces against scrambled faces. The defaults give subjects of DecMeg2014's size.

    Attributes
    ----------
    n_sites : int
        Each has two gradiometers and a magnetometer.
    evoked : float
        Scales the phase-locked difference between the classes; 0 removes it.
    induced : float
        The share by which faces weaken the alpha rhythm, whose phase is random.
    variation : float
        Scales how subjects differ in their sources' places, directions and latencies.
    """

    n_trials: int = 588
    n_sites: int = 102
    sfreq: float = 250.0
    tmin: float = -0.5
    n_times: int = 375
    evoked: float = 1.0
    induced: float = 0.0
    variation: float = 1.0
    seed: int = 0

    def recording(self, number: int) -> Recording:
        """One subject, in memory."""
        fields = self._fields(number)
        return Recording.from_arrays(
            f"subject{number:02}", fields.pop("X"), fields.pop("y"), **fields
        )

    def write(self, folder: Path, number: int, labelled: bool = True) -> Path:
        """Write one subject as the competition did: with ``y``, or else with ``Id``."""
        from scipy.io import savemat

        fields = self._fields(number)
        if not labelled:
            fields["Id"] = number * 1000 + np.arange(len(fields.pop("y")))
        path = folder / f"{'train' if labelled else 'test'}_subject{number:02}.mat"
        with replacing(path) as file:
            savemat(file, fields, oned_as="column")
        return path

    @cached_property
    def _sites(self) -> Floats:
        """A sunflower spiral, which covers a disc evenly."""
        turns = np.arange(self.n_sites) + 0.5
        points = np.sqrt(turns / self.n_sites) * np.exp(1j * np.pi * (3 - 5**0.5) * turns)
        return np.column_stack([points.real, points.imag])

    def _fields(self, number: int) -> dict[str, Any]:
        rng = np.random.default_rng([self.seed, number])
        labels = rng.permutation(np.arange(self.n_trials) % 2)
        times = self.tmin + np.arange(self.n_times) / self.sfreq
        n_responses = len(_RESPONSES)
        places = np.array([response[0] for response in _RESPONSES])
        places += self.variation * (rng.normal(0, 0.07, places.shape) + rng.normal(0, 0.05, 2))
        directions = np.arange(n_responses) + self.variation * rng.normal(0, 0.45, n_responses)
        background = rng.uniform(-0.9, 0.9, (_N_BACKGROUND, 2))
        background[0] = (0, -0.55)  # the alpha rhythm
        fields = self._lead_fields(
            np.vstack([places, background]),
            np.concatenate([directions, rng.uniform(0, 2 * np.pi, _N_BACKGROUND)]),
        )
        mains = np.sin(2 * np.pi * (50 * times + rng.random((self.n_trials, 1, 1))))
        sources = [self._responses(labels, times, rng), self._background(labels, times, rng), mains]
        mixing = np.column_stack([fields, rng.normal(0, 0.5, len(fields))]).astype(np.float32)
        signals = mixing @ np.concatenate(sources, axis=1, dtype=np.float32)
        for trial in signals:
            trial += _SENSOR_NOISE * rng.standard_normal(trial.shape, np.float32)
        kinds = SITE * self.n_sites
        gain = rng.lognormal(0, 0.2 * self.variation)
        signals *= np.array([[gain * _TESLA[kind]] for kind in kinds], np.float32)
        return {
            "X": signals,
            "y": labels,
            "sfreq": self.sfreq,
            "tmin": self.tmin,
            "ch_types": np.array(kinds),
            "positions": np.repeat(self._sites, len(SITE), axis=0),
            "class_names": np.array(["scrambled", "face"]),
            "simulated": 1,
        }

    def _lead_fields(self, places: Floats, directions: Floats) -> Floats:
        """A two-lobed field and its two slopes at each site, shape (n_channels, n_sources)."""
        offsets = (self._sites[:, None] - places) / _SPREAD
        axes = np.column_stack([np.cos(directions), np.sin(directions)])
        along = (offsets * axes).sum(axis=-1, keepdims=True)
        envelope = np.exp(-(offsets**2).sum(axis=-1, keepdims=True) / 2)
        sensors = np.concatenate([axes - along * offsets, along], axis=-1) * envelope
        return np.asarray(sensors.swapaxes(1, 2).reshape(-1, len(places)))

    def _responses(self, labels: Any, times: Floats, rng: np.random.Generator) -> Floats:
        delay = self.variation * rng.normal(0, 0.015)
        courses = []
        for _, latency, width, (scrambled, face) in _RESPONSES:
            strengths = (scrambled + face) / 2 + self.evoked * (face - scrambled) * (labels - 0.5)
            strengths = _SIGNAL * strengths + rng.normal(0, 0.2, len(labels))
            lags = (times - latency - delay - rng.normal(0, 0.008, (len(labels), 1))) / width
            courses.append(strengths[:, None] * (1 - lags**2 / 2) * np.exp(-(lags**2) / 2))
        return np.stack(courses, axis=1)

    def _background(self, labels: Any, times: Floats, rng: np.random.Generator) -> Floats:
        """Sources with a 1/f spectrum above 1 Hz, of which the first is the alpha rhythm."""
        from scipy.fft import irfft

        hertz = np.fft.rfftfreq(2 * len(times), 1 / self.sfreq)
        gains = np.tile((hertz >= 1) / np.sqrt(np.maximum(hertz, 1)), (_N_BACKGROUND, 1))
        gains[0] = np.exp(-((hertz - rng.normal(10, 0.5 * self.variation)) ** 2) / 2)
        gains *= len(times) / np.linalg.norm(gains, axis=1, keepdims=True)
        white = rng.standard_normal((len(labels), *gains.shape, 2), np.float32).view(np.complex64)
        courses: Floats = irfft(white[..., 0] * gains.astype(np.float32))[..., : len(times)]
        courses[:, 0] *= 3 * (1 - self.induced * labels[:, None] * (times > 0.1))
        return courses
