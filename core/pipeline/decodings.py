"""Decodings as stored results: looked up if they exist, and otherwise computed once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from threading import Lock
from typing import Any

import pandas as pd
from cachetools import LRUCache, cached

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.copies import find_copies
from voxelsight.core.data.dataset import Dataset, Subject
from voxelsight.core.decoding import Decoding, DecodingSettings
from voxelsight.core.features.sources import FeatureBank, feature_source, network_name
from voxelsight.core.parallel import finished_parts
from voxelsight.core.pipeline.settings import Sweep
from voxelsight.core.progress import Progress, silent, span, steps
from voxelsight.core.workspace.store import Recipe, Result, Store

_KIND = "decoding"
_VERSION = 1
ALL_VOXELS = "all voxels"
_Cell = tuple[str, DecodingSettings]


class Decodings:
    """The decodings of one data set."""

    def __init__(self, dataset: Dataset, store: Store) -> None:
        self._dataset, self._store = dataset, store
        self._subject = cache(dataset.subject)
        self._source = cache(partial(feature_source, dataset, store=store))

    def find(self, subject: str, settings: DecodingSettings) -> Decoding | None:
        result = self._store.find(_KIND, self._recipe(subject, settings, scores_only=False))
        return _as_decoding(result) if result else None

    def run(
        self, subject: str, settings: DecodingSettings, progress: Progress = silent
    ) -> Decoding:
        if decoding := self.find(subject, settings):
            return decoding
        from voxelsight.core.decoding.experiment import decode_subject

        bank = self._bank([(subject, settings)], span(progress, 0, 0.6))
        bank = replace(bank, caveats=self._copied_candidates(subject, settings))
        made = decode_subject(self._subject(subject), bank, settings, False, span(progress, 0.6, 1))
        return _as_decoding(self._save(self._recipe(subject, settings, False), made))

    def run_sweep(
        self, sweep: Sweep, progress: Progress = silent, scheduler: str | None = None
    ) -> pd.DataFrame:
        """Decode every cell that is not stored yet; a stopped sweep goes on where it was."""
        missing = defaultdict(list)
        for cell, settings in self._cells(sweep):
            if not self._store.find(_KIND, self._recipe(cell["subject"], settings, True)):
                missing[cell["layer"]].append((cell["subject"], settings))
        for (layer, cells), part in steps(list(missing.items()), progress):
            bank = self._bank(cells, span(part, 0, 0.1))
            inputs = {
                name: (
                    self._subject(name),
                    replace(bank, caveats=self._copied_candidates(name, sweep.base)),
                )
                for name in dict(cells)
            }
            work, rest = partial(_score_cell, inputs), span(part, 0.1, 1)
            for number, made in finished_parts(work, cells, rest, f"Decoding {layer}", scheduler):
                self._save(self._recipe(*cells[number], True), made)
        return self.sweep_table(sweep)

    def sweep_table(self, sweep: Sweep) -> pd.DataFrame:
        """One row for each cell that has been decoded."""
        rows = []
        for cell, settings in self._cells(sweep):
            if result := self._store.find(_KIND, self._recipe(cell["subject"], settings, True)):
                scores = result.info["scores"]
                row: dict[str, Any] = dict(cell)
                for n, accuracy in scores["n_way"].items():
                    low, high = scores["n_way_interval"][n]
                    row |= {f"{n}way": accuracy, f"{n}way_low": low, f"{n}way_high": high}
                recipe = {
                    "recipe": result.info["description"],
                    "caveats": "; ".join(result.info["caveats"]),
                    "seed": settings.seed,
                }
                rows.append(row | recipe | {"simulated": self._dataset.simulated})
        return pd.DataFrame(rows)

    def n_cells(self, sweep: Sweep) -> int:
        return sum(1 for _ in self._cells(sweep))

    def _cells(self, sweep: Sweep) -> Iterator[tuple[dict[str, str], DecodingSettings]]:
        """Layers vary slowest, so that each is read once. A subject that lacks a ROI skips it."""
        anyones = {roi for name in sweep.subjects for roi in self._subject(name).rois}
        for layer, subject, roi, method in product(
            sweep.layers, sweep.subjects, sweep.rois, sweep.methods
        ):
            if roi in self._subject(subject).rois or roi not in anyones:
                cell = {
                    "subject": subject,
                    "roi": roi or ALL_VOXELS,
                    "layer": layer,
                    "method": method,
                }
                yield (
                    cell,
                    sweep.base.but(rois=(roi,) if roi else (), layers=(layer,), method=method),
                )

    def _recipe(self, subject: str, settings: DecodingSettings, scores_only: bool) -> Recipe:
        return {
            "version": _VERSION,
            "subject": self._subject(subject).digest,
            "features": self._source(settings.network).recipe(),
            "settings": settings.resolved().model_dump(mode="json", exclude={"network"}),
            "scores_only": scores_only,
        }

    def _copied_candidates(self, subject: str, settings: DecodingSettings) -> tuple[str, ...]:
        dataset = self._dataset
        if not dataset.candidates or network_name(dataset, settings.network) is None:
            return ()
        tested = dataset.pictures_of(self._subject(subject).test_stimuli)
        candidates = [file for files in dataset.candidates.values() for file in files]
        n_copies = len(find_copies(candidates, tested, self._store))
        return (f"{n_copies} pictures in candidates/ are near copies of test stimuli",) * bool(
            n_copies
        )

    def _bank(self, cells: Sequence[_Cell], progress: Progress) -> FeatureBank:
        """The features that these cells share."""
        for subject, settings in cells:  # refuse a wrong ROI before any long work
            settings.choose_voxels(self._subject(subject))
        source = self._source(settings.network)
        layers = settings.choose_layers(source.layers(span(progress, 0, 0.7)))
        return source.load(layers, span(progress, 0.7, 1))

    def _save(self, recipe: Recipe, made: Decoding) -> Result:
        return self._store.save(_KIND, recipe, {**made.info, "scores": made.scores()}, made.arrays)


def _score_cell(inputs: Mapping[str, tuple[Subject, FeatureBank]], cell: _Cell) -> Decoding:
    from voxelsight.core.decoding.experiment import decode_subject

    return decode_subject(*inputs[cell[0]], cell[1], True, silent)


@cached(LRUCache(maxsize=16), key=lambda result: (result.folder, result.created), lock=Lock())
def _as_decoding(result: Result) -> Decoding:
    return Decoding({**result.info, "key": result.key}, result.arrays())


def categories_table(decoding: Decoding, subject: str, simulated: bool) -> pd.DataFrame:
    """Each stimulus's decoded category, in the form that ``voxelsight enhance`` reads."""
    best = [decoding.ranked(stimulus, 1)[0] for stimulus in decoding.stimuli]
    return pd.DataFrame(
        {
            "stimulus": decoding.stimuli,
            "category": [candidate.wnid for candidate in best],
            "name": [wordnet().name(candidate.wnid) for candidate in best],
            "correlation": [candidate.similarity for candidate in best],
            "confidence": [candidate.confidence for candidate in best],
            "source": f"of {subject} decoded by {decoding.info['description']}",
            "simulated": simulated,
        }
    )
