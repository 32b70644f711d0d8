"""Whether discarding phase can explain the VAE study's 52%, on simulated subjects.

One classifier is given the same trials with and without phase. A second set, whose classes
differ only in the strength of a rhythm, shows that the methods without phase are not just weak.
"""

from dataclasses import replace

import numpy as np
from timing import row, timed

from voxelsight.core.meg import CURED_VAE, Cohort, MegSettings, Simulation, decode

N_SUBJECTS = 8
EVOKED = Simulation(n_trials=200, n_sites=16, evoked=1.5, variation=0.7)
INDUCED = replace(EVOKED, evoked=0, induced=0.6)
STEPS = {"steps": 200}


def with_random_phases(recording, rng):
    """The same amplitude spectra, so exactly the same input to the study's VAE."""
    spectra = np.fft.rfft(recording.read())
    spectra[..., 1:] *= np.exp(2j * np.pi * rng.random((len(spectra), 1, spectra.shape[-1] - 1)))
    signals = np.fft.irfft(spectra, recording.n_times)
    return replace(recording, read=lambda: signals)


def main():
    rng = np.random.default_rng(0)
    evoked, induced = (
        [simulation.recording(number) for number in range(N_SUBJECTS)]
        for simulation in (EVOKED, INDUCED)
    )
    scrambled = [with_random_phases(recording, rng) for recording in evoked]
    cured = CURED_VAE.but(**STEPS)
    for name, recordings, settings in (
        ("evoked", evoked, MegSettings()),
        ("evoked", evoked, MegSettings("logistic")),
        ("evoked, random phases", scrambled, MegSettings()),
        ("evoked, random phases", scrambled, MegSettings("logistic")),
        ("evoked", evoked, MegSettings("spectrum")),
        ("evoked", evoked, MegSettings("vae", vae=STEPS)),
        ("evoked", evoked, MegSettings("vae", vae=cured.but(domain="frequency"))),
        ("evoked", evoked, MegSettings("vae", vae={"domain": "time", **STEPS})),
        ("evoked", evoked, MegSettings("vae", vae=cured)),
        ("induced", induced, MegSettings("spectrum")),
    ):
        found, seconds = timed(lambda r=recordings, s=settings: decode(Cohort(r), s))
        kl = f", KL {found.info['vae']['kl']:.2g}" if "vae" in found.info else ""
        what = f"Simulated, {name}: `{settings.title}`"
        row(what, seconds, agreement=f"accuracy {found.accuracy}{kl}")


if __name__ == "__main__":
    main()
