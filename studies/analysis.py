"""A study's results: means, paired tests, agreement, and how metrics track the raters."""

from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from voxelsight.studies.agreement import intraclass_correlations, krippendorff_alpha
from voxelsight.studies.catalogue import Study
from voxelsight.studies.design import TOP_RATING, Design, Task
from voxelsight.studies.intervals import (
    Estimate,
    estimate_difference,
    estimate_mean,
    holm,
    picture_means,
)
from voxelsight.studies.naming import SCORING_VERSION
from voxelsight.studies.records import Records

_LEAST_PICTURES_TO_CORRELATE = 5
_FEW_RATERS = 5


@dataclass(frozen=True)
class Measure:
    """One way to score a task. ``column`` holds its scores in `Records.judgments`."""

    key: str
    label: str
    task: Task
    column: str = "score"

    @property
    def is_share(self) -> bool:
        return self.task != "similarity"

    @property
    def top(self) -> int:
        return 1 if self.is_share else TOP_RATING


@dataclass(frozen=True)
class Difference:
    """``version`` less ``baseline``. ``p_holm`` allows for every pair of the measure."""

    version: str
    baseline: str
    estimate: Estimate
    p_holm: float | None


@dataclass(frozen=True)
class Correlation:
    """Spearman's rho, over one version's pictures, of a metric with the raters' mean score."""

    version: str
    metric: str
    rho: float
    low: float
    high: float
    n_pictures: int


@dataclass(frozen=True)
class VersionResult:
    """How one version fared.

    Attributes
    ----------
    estimate : Estimate, optional
        Absent if every answer was "cannot tell".
    by_decoding : dict
        The mean over stimuli whose category was decoded ``right``, and ``wrong``.
    agreement : dict
        Krippendorff's ``alpha`` and the six intraclass correlations.
    """

    estimate: Estimate | None
    cannot_tell: float
    by_decoding: dict[str, Estimate]
    agreement: dict[str, float | None]


@dataclass(frozen=True)
class Outcome:
    """The results of one measure. ``pictures`` has a row for each version of each stimulus."""

    measure: Measure
    chance: float | None
    versions: dict[str, VersionResult]
    differences: list[Difference]
    correlations: list[Correlation]
    pictures: pd.DataFrame


def measures(design: Design) -> list[Measure]:
    naming = [
        Measure("naming", "Naming, strict", "naming"),
        Measure("naming_lenient", "Naming, lenient", "naming", "lenient_score"),
    ]
    every = [
        *(naming if design.naming == "typed" else [Measure("naming", "Naming", "naming")]),
        Measure("identification", "Identification", "identification"),
        Measure("similarity", "Similarity", "similarity"),
    ]
    return [measure for measure in every if measure.task in design.tasks]


def counted(records: Records, *, pilots: bool = False) -> pd.DataFrame:
    """The test judgments of the included raters, or of the included pilots instead."""
    rows = records.judgments
    return rows[(rows["role"] == "test") & rows["included"] & (rows["pilot"] == pilots)]


def analyse(study: Study, judgments: pd.DataFrame, measure: Measure) -> Outcome:
    """Analyse the `counted` judgments. A version that nobody has judged is left out."""
    asked = judgments.loc[
        judgments["task"] == measure.task,
        ["rater", "stimulus", "version", "cannot_tell", measure.column],
    ].astype({"stimulus": "category", "version": "category"})
    scores = asked.rename(columns={measure.column: "score"}).dropna(subset="score")
    unsure = asked.groupby("version", observed=True)["cannot_tell"].mean()
    names = [name for name in study.material.versions if name in unsure.index]
    pairs = [
        (version, baseline, estimate)
        for baseline, version in combinations(names, 2)
        if (estimate := estimate_difference(scores, version, baseline))
    ]
    adjusted = holm([estimate.p_value for _, _, estimate in pairs])
    pictures = picture_means(scores, measure.top, measure.is_share)
    pictures = pictures.astype({"stimulus": object, "version": object})
    return Outcome(
        measure=measure,
        chance=study.design.chance(measure.task),
        versions={n: _describe(study, scores, n, measure, float(unsure[n])) for n in names},
        differences=[Difference(*pair, p) for pair, p in zip(pairs, adjusted, strict=True)],
        correlations=[found for name in names for found in _correlate(study, pictures, name)],
        pictures=pictures,
    )


def analyse_all(records: Records, *, pilots: bool = False) -> list[Outcome]:
    study, judgments = records.study, counted(records, pilots=pilots)
    return [analyse(study, judgments, measure) for measure in measures(study.design)]


def cautions(records: Records, *, pilots: bool = False) -> list[str]:
    """What a reader must know before quoting the results."""
    judgments, raters = counted(records, pilots=pilots), records.raters
    raters = raters[raters["pilot"] == pilots]
    heard = raters[raters["rater"].isin(judgments["rater"].unique())]
    counts = {
        "Raters left out by a rule or a ruling": (~raters["included"]).sum(),
        "Unfinished raters whose answers so far are counted": (heard["status"] != "finished").sum(),
        "Doubtful names, counted as wrong until reviewed": len(
            judgments.loc[judgments["grade"] == "doubtful", ["category", "text"]].drop_duplicates()
        ),
    }
    notes = ["These are the pilot runs only."] if pilots else []
    notes += [f"{what}: {count:,}." for what, count in counts.items() if count]
    if 0 < len(heard) < _FEW_RATERS:
        notes.append(f"With fewer than {_FEW_RATERS} raters, intervals and tests are only rough.")
    if not records.study.design.counterbalanced and len(records.study.material.versions) > 1:
        notes.append("Without counterbalancing, version is confounded with order and side.")
    return notes


def report(records: Records, outcomes: list[Outcome], *, pilots: bool = False) -> dict[str, Any]:
    """Every result, as JSON takes it."""
    study, judgments = records.study, counted(records, pilots=pilots)
    return {
        "title": study.design.title,
        "simulated": study.material.simulated,
        "pilots": pilots,
        "n_raters": int(judgments["rater"].nunique()),
        "n_withdrawn": records.summary.n_withdrawn,
        "origins": {name: version.origin for name, version in study.material.versions.items()},
        "scoring_version": SCORING_VERSION,
        "cautions": cautions(records, pilots=pilots),
        "measures": {outcome.measure.key: _as_json(outcome) for outcome in outcomes},
    }


def _as_json(outcome: Outcome) -> dict[str, Any]:
    pictures = outcome.pictures.astype(object).where(outcome.pictures.notna(), None)
    return {
        "label": outcome.measure.label,
        "chance": outcome.chance,
        "versions": {name: asdict(result) for name, result in outcome.versions.items()},
        "differences": [asdict(d) | {"p_value": d.estimate.p_value} for d in outcome.differences],
        "correlations": [asdict(correlation) for correlation in outcome.correlations],
        "pictures": pictures.to_dict("records"),
    }


def _describe(
    study: Study, scores: pd.DataFrame, version: str, measure: Measure, cannot_tell: float
) -> VersionResult:
    own = scores[scores["version"] == version]
    decoded = study.material.versions[version].decoded_correctly
    subsets = {
        label: own[own["stimulus"].isin([name for name in decoded if decoded[name] == is_right])]
        for label, is_right in (("right", True), ("wrong", False))
    }
    stimuli = own["stimulus"].cat.codes
    return VersionResult(
        estimate=estimate_mean(own, version, measure.top, measure.is_share),
        cannot_tell=cannot_tell,
        by_decoding={
            label: estimate
            for label, subset in subsets.items()
            if (estimate := estimate_mean(subset, version, measure.top, measure.is_share))
        },
        agreement={"alpha": krippendorff_alpha(stimuli, own["score"])}
        | intraclass_correlations(stimuli, own["rater"], own["score"]),
    )


def _correlate(study: Study, pictures: pd.DataFrame, version: str) -> list[Correlation]:
    """The interval is Fisher's, with Bonett and Wright's variance for a rank correlation."""
    means = pictures[pictures["version"] == version].set_index("stimulus")["mean"]
    found = []
    for metric, values in study.material.versions[version].metrics.items():
        both = pd.DataFrame({"raters": means, "metric": pd.Series(values, dtype=float)})
        both = both.dropna().round(12)  # rounding error must not break ties
        if len(both) < _LEAST_PICTURES_TO_CORRELATE or both.nunique().min() < 2:
            continue
        rho = float(np.corrcoef(both.rank().T)[0, 1])
        reach = np.tanh(ndtri(0.975) * np.sqrt((1 + rho**2 / 2) / (len(both) - 3)))
        low, high = (float((rho + step) / (1 + rho * step)) for step in (-reach, reach))
        found.append(Correlation(version, metric, rho, low, high, len(both)))
    return found
