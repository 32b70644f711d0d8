"""What the analyses return. Each is plain facts and arrays, the same in memory and when stored."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxelsight.core.evaluation.intervals import Estimate
from voxelsight.core.meg.settings import MegSettings, VaeSettings
from voxelsight.core.tables import to_csv

_COLLAPSED_NATS = 0.1
_ACTIVE_VARIANCE = 0.01


@dataclass(frozen=True)
class Findings:
    """``info`` holds JSON values, among them ``simulated`` and ``notes``."""

    info: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]

    @cached_property
    def settings(self) -> MegSettings:
        return MegSettings(**self.info["settings"])

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(simulated=True) if self.info["simulated"] else table


class Decoding(Findings):
    """A cross-validated decoding.

    ``arrays`` has each tested trial's ``subject``, ``trial``, ``fold``, ``label`` and ``score``.
    """

    @property
    def accuracy(self) -> Estimate:
        """The mean over subjects."""
        return estimate(self.info, "accuracy")

    @property
    def auc(self) -> Estimate:
        return estimate(self.info, "auc")

    def explanation(self) -> list[str]:
        """What the scores are, and everything that helped to reach them."""
        info, (start, stop) = self.info, self.info["window"]
        return [
            f"Decoding {' against '.join(info['classes'][::-1])}, {info['evaluation']}, from "
            f"{start:.2f} to {stop:.2f} s. The mean's interval is over {info['intervals_over']}.",
            *(f"Uses unlabelled test trials. {use}" for use in info["uses_unlabelled_test_trials"]),
            *([info["vae"]["verdict"]] if "vae" in info else []),
        ]

    def subjects_table(self) -> pd.DataFrame:
        rows = [
            {
                "method": self.info["title"],
                "evaluation": self.info["evaluation"],
                "subject": subject["name"],
                "n_trials": subject["n_trials"],
                **{
                    f"{name}{suffix}": value
                    for name in ("accuracy", "auc")
                    for suffix, value in zip(
                        ("", "_low", "_high"), estimate(subject, name), strict=True
                    )
                },
                "uses_unlabelled_test_trials": " ".join(self.info["uses_unlabelled_test_trials"]),
            }
            for subject in self.info["subjects"]
        ]
        return self._marked(pd.DataFrame(rows))

    def trials_table(self) -> pd.DataFrame:
        """Trials are numbered from 0, as in their files. A score above 0 means the second class."""
        names = np.array([subject["name"] for subject in self.info["subjects"]])
        classes = np.array(self.info["classes"])
        columns = {
            "subject": names[self.arrays["subject"]],
            "trial": self.arrays["trial"],
            "fold": self.arrays["fold"],
            "true": classes[self.arrays["label"]],
            "predicted": classes[(self.arrays["score"] > 0).astype(int)],
            "score": self.arrays["score"],
        }
        return self._marked(pd.DataFrame(columns))


class Timecourse(Findings):
    """``arrays``: ``times``, ``by_subject`` AUC, and ``auc`` as mean, low and high at each time."""

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.arrays["auc"], columns=["auc", "auc_low", "auc_high"])
        table.insert(0, "time", self.arrays["times"].round(6))
        return self._marked(table)


class Submission(Findings):
    """``arrays``: the ``id`` and ``prediction`` of each unlabelled trial, as text."""

    def to_csv(self) -> bytes:
        """The competition's format, whose header starts without a byte order mark."""
        table = pd.DataFrame({"Id": self.arrays["id"], "Prediction": self.arrays["prediction"]})
        if table["Prediction"].str.fullmatch(r"-?\d+").all():
            table["Prediction"] = table["Prediction"].astype(int)
        return to_csv(self._marked(table)).removeprefix(codecs.BOM_UTF8)


class Overview(Findings):
    """The signals, by subject and class.

    ``arrays``: ``evoked`` (n_subjects, 2, n_channels, n_times) at ``times``; ``power``
    (n_subjects, 2, n_kinds, n_bins) at ``frequencies``; and ``positions``, NaN where unknown.
    """


def estimate(facts: Mapping[str, Any], name: str) -> Estimate:
    return Estimate(facts[name], *facts[f"{name}_interval"])


def gaps(decodings: Sequence[Decoding]) -> list[tuple[Decoding, Decoding]]:
    """The pairs that differ only in their evaluation: within subjects, and across them."""
    found = {decoding.settings: decoding for decoding in decodings}
    pairs = [
        (found.get(settings.but(evaluation="within", relabel=False)), across)
        for settings, across in found.items()
        if settings.evaluation == "across"
    ]
    return [(within, across) for within, across in pairs if within]


def vae_facts(arrays: Mapping[str, NDArray[Any]], settings: VaeSettings) -> dict[str, Any]:
    """Whether the posterior collapsed to the prior, and what to do about it.

    A dimension is active if its mean varies by over 0.01 between trials (Burda et al. 2016).
    """
    kl = float(arrays["vae_kl"].sum())
    n_active = int((arrays["vae_latents"].var(axis=0) > _ACTIVE_VARIANCE).sum())
    is_collapsed = kl < _COLLAPSED_NATS or not n_active
    state = (
        f"KL is {kl:.2g} nats a trial, and {n_active} of {settings.latent} dimensions are active"
    )
    cures = [
        cure
        for cure, is_untried in {
            "sum the BCE over a trial instead of averaging it": settings.loss == "mean",
            "lower the KL term's weight (beta)": settings.beta >= 1,
            "warm that weight up": not settings.warm_up,
            "use the fully connected network": settings.network == "conv",
            "use time-domain input, which keeps the phase": settings.domain == "frequency",
        }.items()
        if is_untried
    ] or ["train for more steps"]
    collapsed = (
        f"The VAE collapsed: {state}, so the decoder ignores the trial, and NuSVC works on "
        f"what little variation is left. To cure it, {'; '.join(cures)}."
    )
    return {
        "kl": kl,
        "n_active": n_active,
        "collapsed": is_collapsed,
        "verdict": collapsed if is_collapsed else f"The VAE did not collapse: {state}.",
    }
