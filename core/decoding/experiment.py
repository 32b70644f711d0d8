"""Decoding every test stimulus of a subject, fold by fold."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from voxelsight.core.arrays import Floats, Indices, group_means
from voxelsight.core.data.dataset import Fold, Subject
from voxelsight.core.decoding.identification import CategoryDecoder, fit_sharpness
from voxelsight.core.decoding.result import Decoding, score_items
from voxelsight.core.decoding.settings import DECODERS, PAPER_CANDIDATES, DecodingSettings
from voxelsight.core.errors import InputError, listing
from voxelsight.core.evaluation.intervals import bootstrap_mean
from voxelsight.core.evaluation.nway import Ranks
from voxelsight.core.features.sources import FeatureBank
from voxelsight.core.features.space import Features
from voxelsight.core.progress import Progress, silent, span, steps

_CURVE_POINTS = (1, 2, 3, 5, 10, 20, 35, 50, 100)
_CURVE_GROUPS = 5
_CALIBRATION_PARTS = 5
_CALIBRATION_STIMULI = 100
_MIN_CATEGORIES_TO_HOLD_OUT = 10


def decode_subject(
    subject: Subject,
    bank: FeatureBank,
    settings: DecodingSettings | None = None,
    scores_only: bool = False,
    progress: Progress = silent,
) -> Decoding:
    """Fit on each fold's training trials, and identify the categories of its test trials.

    ``scores_only`` leaves out rankings, confidences and the accuracy curve, which saves a
    second fit.
    """
    return _Experiment(subject, bank, (settings or DecodingSettings()).resolved()).run(
        scores_only, progress
    )


class _Experiment:
    def __init__(self, subject: Subject, bank: FeatureBank, settings: DecodingSettings) -> None:
        self.subject, self.bank, self.settings = subject, bank, settings
        self.voxels = settings.choose_voxels(subject)
        self.stimuli = subject.trials["stimulus"].to_numpy(dtype=str)
        self.categories = subject.trials["category"].to_numpy(dtype=str)
        self.has_features = set(bank.stimuli.names)
        self.pictured = [name for name in subject.categories if name in self.has_features]
        means = bank.category_means
        self.candidates = list(
            means.names if means else sorted({subject.categories[name] for name in self.pictured})
        )
        self.columns = {wnid: column for column, wnid in enumerate(self.candidates)}
        self.all_folds = subject.folds(settings.imagined, self.has_features.__contains__)
        folds = [Fold(fold.train, self._identifiable(fold.test)) for fold in self.all_folds]
        self.folds = [fold for fold in folds if len(fold.test)]
        if len(self.candidates) < 2 or not self.folds:
            raise InputError(
                f"{subject.name} cannot be decoded: it needs at least two candidate categories, "
                "among them those of the test stimuli. Check the categories and the pictures."
            )
        self.tested = sorted({str(name) for fold in self.folds for name in self.stimuli[fold.test]})
        self.positions = {name: position for position, name in enumerate(self.tested)}
        self.truths = np.array([self.columns[subject.categories[name]] for name in self.tested])

    def run(self, scores_only: bool, progress: Progress) -> Decoding:
        sizes = [self.settings.n_averaged, *([] if scores_only else self._curve_points())]
        items: dict[str, list[Any]] = defaultdict(list)
        curve: dict[int, list[tuple[Indices, Floats]]] = defaultdict(list)
        details: dict[str, Any] = {"voxel_weights": np.zeros(self.subject.responses.shape[1])}
        for number, (fold, fold_progress) in enumerate(steps(self.folds, progress)):
            decoder = self._fit(fold.train, span(fold_progress, 0, 1 if scores_only else 0.5))
            groupings = [self._average(fold.test, sizes[0])]
            groupings += [self._average(fold.test, size, _CURVE_GROUPS) for size in sizes[1:]]
            predicted = decoder.predict(np.vstack([patterns for _, patterns in groupings]))
            ends = np.cumsum([len(positions) for positions, _ in groupings])
            similarities = np.split(
                decoder.similarity(predicted, self._category_means(fold.train)), ends[:-1]
            )
            items["position"].append(groupings[0][0])
            items["similarity"].append(similarities[0])
            if scores_only:
                continue
            for size, (positions, _), similarity in zip(
                sizes[1:], groupings[1:], similarities[1:], strict=True
            ):
                curve[size or 0].append(
                    (positions, Ranks.of(similarity, self.truths[positions]).n_way(2))
                )
            if (weights := getattr(decoder.regressor, "coef_", None)) is not None:
                details["voxel_weights"][self.voxels] += np.sqrt(
                    np.einsum("ij,ij->j", weights, weights)
                )
            details[f"origin_{number}"] = decoder.projection_.origin
            details[f"axes_{number}"] = decoder.projection_.axes
            del decoder, weights
            sharpness = self._calibrate(fold.train, span(fold_progress, 0.5, 1))
            items["predicted"].append(predicted[: ends[0]])
            items["sharpness"].append(np.full(ends[0], sharpness))
            items["fold"].append(np.full(ends[0], number))
        joined = {name: np.concatenate(parts) for name, parts in items.items()}
        positions = joined.pop("position")
        arrays = score_items(
            joined["similarity"], self.truths[positions], positions, self.settings.seed
        )
        if not scores_only:
            first_items = np.unique(positions, return_index=True)[1]
            arrays |= details | {name: values[first_items] for name, values in joined.items()}
            arrays["curve"] = _summarise_curve(curve)
        return Decoding(self._info(scores_only), arrays)

    def _identifiable(self, trials: Indices) -> Indices:
        return trials[[category in self.columns for category in self.categories[trials]]]

    def _fit(self, trials: Indices, progress: Progress) -> CategoryDecoder:
        progress(0, f"Fitting {self.settings.method} on {len(trials):,} trials")
        regressor = DECODERS.get(str(self.settings.method))(self.settings)
        decoder = CategoryDecoder(regressor, centre=self.settings.preset == "default")
        features = self.bank.stimuli.of(self.stimuli[trials].tolist())
        return decoder.fit(self.subject.responses[trials][:, self.voxels], features, progress)

    def _category_means(self, train: Indices) -> Features:
        """The data set's means; or else a category's training pictures; or else its others."""
        if self.bank.category_means:
            return self.bank.category_means
        trained_stimuli, trained = set(self.stimuli[train]), set(self.categories[train])
        category_of = self.subject.categories
        used = [s for s in self.pictured if s in trained_stimuli or category_of[s] not in trained]
        groups = np.array([self.columns[category_of[name]] for name in used])
        means = group_means(self.bank.stimuli.of(used).values, groups)
        return Features(self.bank.stimuli.space, self.candidates, means)

    def _average(
        self, trials: Indices, n_averaged: int | None, most: int | None = None
    ) -> tuple[Indices, Floats]:
        """Average disjoint random groups of each stimulus's trials; a remainder is unused."""
        rng = np.random.default_rng(self.settings.seed)
        positions, patterns = [], []
        for name in np.unique(self.stimuli[trials]):
            repeats = rng.permutation(trials[self.stimuli[trials] == name])
            size = n_averaged or len(repeats)
            if size > len(repeats):
                raise InputError(
                    f"{size} trials cannot be averaged: {name} has only {len(repeats)}. "
                    "Average fewer, or all."
                )
            for group in repeats[: len(repeats) // size * size].reshape(-1, size)[:most]:
                positions.append(self.positions[name])
                patterns.append(self.subject.responses[group].mean(axis=0)[self.voxels])
        return np.array(positions), np.stack(patterns)

    def _curve_points(self) -> list[int]:
        counts = [np.unique(self.stimuli[fold.test], return_counts=True)[1] for fold in self.folds]
        fewest = int(np.concatenate(counts).min())
        return sorted({n for n in _CURVE_POINTS if n < fewest} | {fewest}) if fewest > 1 else []

    def _calibrate(self, train: Indices, progress: Progress) -> float:
        """Fit the confidence's sharpness on training stimuli held out from a second fit.

        NaN where too few of them have a category among the candidates.
        """
        by_category = len(set(self.categories[train])) >= _MIN_CATEGORIES_TO_HOLD_OUT
        groups, names = pd.factorize((self.categories if by_category else self.stimuli)[train])
        parts = np.random.default_rng(self.settings.seed).permutation(len(names))[groups]
        parts %= _CALIBRATION_PARTS
        similarities: list[Floats] = []
        truths: list[int] = []
        for part in np.unique(parts):
            inner, held_out = train[parts != part], self._identifiable(train[parts == part])
            if len(truths) >= _CALIBRATION_STIMULI or not len(held_out):
                continue
            decoder = self._fit(inner, progress)
            stimuli, shown = pd.factorize(self.stimuli[held_out])
            patterns = group_means(self.subject.responses[held_out][:, self.voxels], stimuli)
            candidates = self._category_means(inner)
            similarities.append(decoder.similarity(decoder.predict(patterns), candidates))
            truths += [self.columns[self.subject.categories[name]] for name in shown]
        if len(truths) < _MIN_CATEGORIES_TO_HOLD_OUT:
            return np.nan
        return fit_sharpness(np.vstack(similarities), np.array(truths))

    def _info(self, scores_only: bool) -> dict[str, Any]:
        settings = self.settings
        n_used = min(settings.n_voxels or len(self.voxels), len(self.voxels))
        n_drawn = min(PAPER_CANDIDATES, len(self.candidates))
        among_30 = settings.candidates == "paper"
        description = (
            f"{settings.method} on {n_used:,} of {len(self.voxels):,} voxels"
            f"{' in ' + ', '.join(settings.rois) if settings.rois else ''}; "
            f"{self.bank.stimuli.space}; {settings.preset} preset; "
            f"{settings.n_averaged or 'all'} {'imagined' if settings.imagined else 'test'} "
            "trials averaged; category chosen among "
            + (
                f"the paper's {n_drawn} candidates, which include the true one"
                if among_30
                else f"all {len(self.candidates):,} candidates"
            )
        )
        return {
            "stimuli": self.tested,
            "truths": [self.subject.categories[name] for name in self.tested],
            "candidates": [] if scores_only else self.candidates,
            "n_candidates": len(self.candidates),
            "among_30": among_30,
            "seed": settings.seed,
            "source": self.bank.stimuli.space.source,
            "layers": list(self.bank.stimuli.space.layers),
            "description": "; ".join([description, *self._caveats()]),
            "caveats": self._caveats(),
            "notes": [self._candidate_note(), *self._omissions()],
        }

    def _candidate_note(self) -> str:
        start = f"The {len(self.candidates):,} candidates are"
        if self.bank.category_means:
            return f"{start} category means from {self.bank.means_origin}."
        return f"{start} this data set's own categories, averaged from its stimulus pictures."

    def _caveats(self) -> list[str]:
        """What makes the task easier than identifying new pictures. These go into every export."""
        caveats = self.subject.overlap_caveats(self.settings.imagined)
        has_unseen = any(
            set(self.categories[f.test]) - set(self.categories[f.train]) for f in self.folds
        )
        if has_unseen and not self.bank.category_means:
            caveats.append("categories unseen in training are averaged from their test pictures")
        return [*caveats, *self.bank.caveats]

    def _omissions(self) -> list[str]:
        is_test = np.zeros(len(self.stimuli), dtype=bool)
        is_test[np.concatenate([fold.test for fold in self.all_folds])] = True
        trainable = {
            str(s)
            for f in self.subject.folds(self.settings.imagined)
            for s in self.stimuli[f.train]
        }
        reasons = {
            "training stimuli have no features": sorted(trainable - self.has_features),
            "test stimuli have no candidate of their category": sorted(
                set(self.stimuli[is_test].tolist()) - set(self.tested)
            ),
        }
        return [
            f"{len(names):,} {reason} and were left out: {listing(names, 10)}."
            for reason, names in reasons.items()
            if names
        ]


def _summarise_curve(curve: dict[int, list[tuple[Indices, Floats]]]) -> Floats:
    rows = []
    for n_averaged, parts in curve.items():
        positions, accuracies = map(np.concatenate, zip(*parts, strict=True))
        rows.append([n_averaged, *bootstrap_mean(group_means(accuracies, positions))])
    return np.array(rows, dtype=float).reshape(-1, 4)
