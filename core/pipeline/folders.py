"""Enhancing and scoring plain folders of pictures, outside any project."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.data.labels import ambiguity_notes, read_categories
from voxelsight.core.enhancement import EnhancementSettings, Enhancer, Task
from voxelsight.core.enhancement.enhancer import LOW_CONFIDENCE
from voxelsight.core.errors import InputError, check_option, listing
from voxelsight.core.evaluation.intervals import bootstrap_mean
from voxelsight.core.evaluation.network_metrics import NETWORK_METRICS, network_scores
from voxelsight.core.evaluation.scores import score_pictures
from voxelsight.core.picture_sets import PictureSet, check_destination, sentences
from voxelsight.core.pictures import find_pictures
from voxelsight.core.progress import Progress, silent, steps
from voxelsight.core.reconstruction.importing import only_result_folder, pair_folder
from voxelsight.core.workspace import Workspace


class FolderEnhancement:
    """Checks its inputs when made; `run` then writes ``<stimulus>.png`` files into ``out``.

    Parameters
    ----------
    categories : Path
        A table of ``stimulus`` and ``category``.
    stimuli : Path, optional
        Exemplars that copy these pictures are left out. By default it is a ``stimuli``
        folder beside the reconstructions, if there is one.
    """

    def __init__(
        self,
        workspace: Workspace,
        reconstructions: Path,
        categories: Path,
        settings: EnhancementSettings,
        out: Path,
        stimuli: Path | None = None,
    ) -> None:
        known = find_pictures(only_result_folder(reconstructions))
        self._labels, self._table = read_categories(categories, known)
        beside = reconstructions.resolve().parent / "stimuli"
        shown = find_pictures(stimuli or beside) if stimuli or beside.is_dir() else {}
        named = {file.stem: (file,) for files in shown.values() for file in files} | shown
        labelled = {name: named.get(name, ()) for name in self._labels}
        self._pairing = pair_folder(reconstructions, labelled, workspace.store)
        files = self._pairing.sources
        # Unless each name has its picture, any of them might be a test stimulus.
        groups = [labelled[n] for n in files] if files.keys() <= named.keys() else shown.values()
        tested = [file for group in groups for file in group]
        if stimuli and not tested:
            raise InputError(f"{stimuli} holds no pictures. Give the folder of the stimuli.")
        check_destination(out, files, [*files.values(), *tested])
        self._enhancer = Enhancer(workspace, settings, tested)
        self._out, self._is_checked_for_copies = out, bool(tested)

    def run(self, progress: Progress = silent, scheduler: str | None = None) -> dict[str, Any]:
        """Enhance every picture, and report as JSON values."""
        source, enhancer = self._pairing.pictures, self._enhancer
        tasks = [
            Task(name, file, [(self._labels[name], None)]) for name, file in source.files.items()
        ]
        made = dict(zip(source.files, enhancer.run(tasks, progress, scheduler), strict=True))
        columns = self._table.columns
        unknown = f"given in {Path(self._table.source).name} (a control, if they are the true ones)"
        whence = " / ".join(dict.fromkeys(filter(None, columns.get("source", [])))) or unknown
        parts = [
            source.origin,
            f"categories {whence}",
            enhancer.label,
            enhancer.mapping.describe_edits(self._labels[n] for n in made),
        ]
        simulated = source.simulated or "true" in {
            cell.casefold() for cell in columns.get("simulated", [])
        }
        files = {name: enhancement.picture for name, enhancement in made.items()}
        pictures = PictureSet("Enhanced", files, sentences(parts), simulated)
        pictures.export(self._out)
        return {
            "out": str(self._out),
            "generator": enhancer.generator.label,
            "blend": enhancer.blend.label,
            "origin": pictures.origin,
            "simulated": simulated,
            "pictures": {
                name: {"category": e.match.category, "class": e.match.wnid, "path": e.match.path}
                for name, e in made.items()
            },
            "notes": self._notes([e.match.category for e in made.values() if e.match.is_weak]),
        }

    def _notes(self, weak: Sequence[str]) -> list[str]:
        notes = [*self._pairing.notes(), *ambiguity_notes(self._table)]
        if weak:
            names = listing([wordnet().name(category) for category in dict.fromkeys(weak)], 10)
            notes.append(f"The generator has only a weak match for: {names}.")
        confidences = self._table.columns.get("confidence", [])
        if all(confidences) and confidences:
            n_unsure = int((self._table.numbers(["confidence"]) < LOW_CONFIDENCE).sum())
            notes += [f"{n_unsure} categories were decoded with low confidence."] * bool(n_unsure)
        if left_out := getattr(self._enhancer.generator, "left_out", None):
            notes.append(
                f"Exemplars left out as copies of stimuli: {listing([f.name for f in left_out])}."
            )
        elif left_out is not None and not self._is_checked_for_copies:
            notes.append("No stimuli were given, so exemplars were not checked for copies of them.")
        return notes


def evaluate_folder(
    workspace: Workspace,
    stimuli: Path,
    images: Path,
    side: int | None = None,
    metrics: Sequence[str] = (),
    progress: Progress = silent,
    announce: Callable[[str], None] = print,
) -> dict[str, Any]:
    """Score the pictures that are named after a stimulus, as JSON values."""
    truths = find_pictures(stimuli)
    pairing = pair_folder(images, truths, workspace.store)
    facts = score_pictures(truths, pairing.pictures, workspace.store, side).summary()
    names = [check_option("network metric", name, NETWORK_METRICS) for name in metrics]
    for name, part in steps(names, progress):
        metric = NETWORK_METRICS[name]
        announce(f"{name} uses {metric.weights}: {metric.megabytes:,} MB, downloaded once.")
        mean, *interval = bootstrap_mean(
            network_scores(name, truths, pairing.pictures, workspace, part).astype(float)
        )
        facts["means"][name], facts["intervals"][name] = mean, interval
        facts["convention"] += f" {name}: {metric.convention}."
    origin = {"origin": pairing.pictures.origin, "simulated": pairing.pictures.simulated}
    return {**facts, **origin, "notes": pairing.notes()}
