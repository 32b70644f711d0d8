"""Scores of several result sets on the same stimuli."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from voxelsight.core.errors import InputError
from voxelsight.core.evaluation.intervals import bootstrap_mean, paired_p_value
from voxelsight.core.evaluation.network_metrics import NETWORK_METRICS, stored_network_scores
from voxelsight.core.evaluation.scores import MEASURES, Scores, common_side, score_pictures
from voxelsight.core.pipeline.result_sets import ResultSet

METRIC_NAMES = {"rmse": "RMSE", "ssim": "SSIM", "pixcorr": "Pixel correlation"}


def metric_name(column: str) -> str:
    measure, _, ways = column.partition("_")
    if ways:
        return f"{ways.removesuffix('way')}-way {MEASURES[measure]}"
    return METRIC_NAMES.get(column, column)


class Scoreboard:
    """The sets, cut down to the stimuli that all of them have, and compared at one size."""

    def __init__(self, sets: Sequence[ResultSet], side: int | None = None) -> None:
        project = sets[0].analysis.project
        self.workspace, self.stimulus_files = project.workspace, project.dataset.stimuli
        shared = set(self.stimulus_files).intersection(*(one.pictures.files for one in sets))
        if not shared:
            raise InputError(
                "These result sets have no stimulus picture in common, so they cannot be scored. "
                f"{project.dataset.stimulus_source}".strip()
            )
        self.stimuli = sorted(shared)
        self.sets = [
            replace(
                one,
                pictures=replace(
                    one.pictures, files={n: one.pictures.files[n] for n in self.stimuli}
                ),
            )
            for one in sets
        ]
        self.origins = {one.pictures.origin for one in sets}
        self.simulated = any(one.pictures.simulated for one in sets)
        self.side = side or common_side(self.stimulus_files, (one.pictures for one in self.sets))

    def narrowed(self, names: Collection[str | None]) -> "Scoreboard":
        """Some of the sets, on the same stimuli and at the same size, without scoring the rest."""
        return Scoreboard([one for one in self.sets if one.name in names], self.side)

    @cached_property
    def scores(self) -> dict[str, Scores]:
        store = self.workspace.store
        return {
            s.name: score_pictures(self.stimulus_files, s.pictures, store, self.side)
            for s in self.sets
        }

    @cached_property
    def per_stimulus(self) -> dict[str, pd.DataFrame]:
        """Each set's pixel metrics, and those network metrics that have been computed."""
        return {
            one.name: self.scores[one.name]
            .per_stimulus.assign(
                **stored_network_scores(self.stimulus_files, one.pictures, self.workspace)
            )
            .astype(float)
            for one in self.sets
        }

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row a set and metric: the mean, its interval, and its paired change.

        The change is from the set's own reconstructions, if those are on the board.
        """
        rows = []
        for one in self.sets:
            baseline = self.per_stimulus.get(one.baseline or "", pd.DataFrame())
            for metric, column in self.per_stimulus[one.name].items():
                values = column.to_numpy()
                row = {"set": one.name, "metric": metric, **bootstrap_mean(values)._asdict()}
                if metric in baseline:
                    before = baseline[metric].to_numpy()
                    change = bootstrap_mean(values - before)
                    row |= {
                        "change": change.mean,
                        "change_low": change.low,
                        "change_high": change.high,
                        "percent_change": 100 * change.mean / abs(before.mean() or np.nan),
                        "p_value": paired_p_value(values - before),
                    }
                rows.append(row)
        changes = ["change", "change_low", "change_high", "percent_change", "p_value"]
        return pd.DataFrame(rows, columns=["set", "metric", "mean", "low", "high", *changes])

    def percent_changes(self, metric: str) -> pd.DataFrame:
        """The paper's figures 4 and 6: each picture's percent change from its baseline."""
        changes = {}
        for one in self.sets:
            if one.baseline in self.per_stimulus:
                before = self.per_stimulus[one.baseline][metric]
                after = self.per_stimulus[one.name][metric]
                changes[one.name] = 100 * (after - before) / before.abs().replace(0, np.nan)
        return pd.DataFrame(changes)

    def by_decoding(self) -> pd.DataFrame:
        """The main metrics apart for stimuli whose category was decoded right and wrong."""
        rows = []
        for one in self.sets:
            correct, table = one.decoded_correctly(), self.per_stimulus[one.name]
            for outcome, wanted in (("right", True), ("wrong", False)):
                if names := [name for name in self.stimuli if correct.get(name) is wanted]:
                    row = {"Set": one.name, "Decoded": outcome, "Images": str(len(names))}
                    for metric in table.columns.intersection(self.headline_metrics):
                        values = table.loc[names, metric].to_numpy()
                        row[metric_name(metric)] = str(bootstrap_mean(values))
                    rows.append(row)
        return pd.DataFrame(rows)

    def tidy(self) -> pd.DataFrame:
        """One row a set and stimulus, with what made the set."""
        parts = []
        for one in self.sets:
            table = self.per_stimulus[one.name].reset_index()
            table.insert(0, "set", one.name)
            table["decoded_correctly"] = table["stimulus"].map(one.decoded_correctly())
            made = one.analysis.enhancements if one.baseline else {}
            table["category_shown"] = table["stimulus"].map(
                {n: e.match.category for n, e in made.items()}
            )
            parts.append(table.assign(side=self.side, origin=one.pictures.origin))
        return pd.concat(parts).assign(simulated=self.simulated)

    def summary_export(self) -> pd.DataFrame:
        origins = self.summary["set"].map({one.name: one.pictures.origin for one in self.sets})
        return self.summary.assign(
            n_stimuli=len(self.stimuli), side=self.side, origin=origins, simulated=self.simulated
        )

    def readable(self, metrics: Sequence[str]) -> pd.DataFrame:
        """The summary as text, one row a set and metric."""
        rows = self.summary[self.summary["metric"].isin(metrics)].to_dict("records")
        return pd.DataFrame(
            {
                "Metric": metric_name(row["metric"]),
                "Set": row["set"],
                "Mean [95% interval]": f"{row['mean']:.3f} [{row['low']:.3f}, {row['high']:.3f}]",
                "Change from reconstruction": ""
                if np.isnan(row["change"])
                else f"{row['change']:+.3f} [{row['change_low']:+.3f}, {row['change_high']:+.3f}]",
                "Change, %": ""
                if np.isnan(row["percent_change"])
                else f"{row['percent_change']:+.1f}%",
                "Paired p": "" if np.isnan(row["p_value"]) else f"{row['p_value']:.4f}",
            }
            for row in sorted(rows, key=lambda row: list(metrics).index(row["metric"]))
        )

    @cached_property
    def headline_metrics(self) -> list[str]:
        wanted = [*METRIC_NAMES, "pearson_2way", "ssim_2way", *NETWORK_METRICS]
        return [metric for metric in wanted if metric in set(self.summary["metric"])]
