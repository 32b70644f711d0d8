"""The whole pipeline for one subject and one choice of settings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from voxelsight.core.arrays import Floats, Picture
from voxelsight.core.decoding import Decoding
from voxelsight.core.enhancement.enhancer import Enhancement, Enhancer, FeatureFit, Task
from voxelsight.core.errors import InputError, MissingWeightsError
from voxelsight.core.features.sources import network_name
from voxelsight.core.features.space import Features
from voxelsight.core.picture_sets import PictureSet, sentences
from voxelsight.core.pictures import encode_png
from voxelsight.core.pipeline.project import Project, Run
from voxelsight.core.pipeline.reconstructions import Training, imported_reconstructions
from voxelsight.core.pipeline.settings import CONTROLS, IMPORTED, Settings
from voxelsight.core.progress import Progress, silent, span

_MOST_CATEGORIES = 10
_GREY_SIDE = 512


class Analysis:
    """Looks up what is stored for these settings; `run` computes what is not.

    Every stage is keyed by its inputs, so whatever this finds is up to date.

    Parameters
    ----------
    subject : str or None
        None for a data set without recordings.
    settings : Settings, optional
        By default the project's current ones.
    """

    def __init__(
        self, project: Project, subject: str | None, settings: Settings | None = None
    ) -> None:
        self.project, self.subject = project, subject
        self.settings = settings or project.record.settings
        self.stimuli = project.test_stimuli(subject)
        self.truths = project.true_categories(subject)

    @property
    def uses_decoding(self) -> bool:
        is_given = self.settings.control in ("true", "wrong", "grey")
        return self.settings.categories == "decoded" and self.subject is not None and not is_given

    @cached_property
    def decoding(self) -> Decoding | None:
        if self.subject is None:
            return None
        return self.project.decodings.find(self.subject, self.settings.decoding)

    @cached_property
    def reconstructions(self) -> PictureSet | None:
        dataset, store = self.project.dataset, self.project.workspace.store
        method = self.settings.reconstruction
        if known := self.project.record.imports.get(method):
            key = method.removeprefix(IMPORTED)
            pictures = imported_reconstructions(key, dataset, store)
            files = {name: pictures.files[name] for name in self.stimuli if name in pictures.files}
            if not files or known.subject not in (None, self.subject):
                return None
            whose = (
                f"they are {known.subject}'s" if known.subject else "their subject is not stated"
            )
            origin = sentences([pictures.origin, whose * bool(self.subject), f"import {key[:8]}"])
            return replace(pictures, name=known.name, files=files, origin=origin)
        try:
            return self.training.find() if self.training else None
        except InputError:  # its method or its unlabelled pictures are gone; running it says so
            return None

    @cached_property
    def training(self) -> Training | None:
        """The method that makes the reconstructions, unless they are imported."""
        project, settings = self.project, self.settings
        if self.subject is None or settings.reconstruction.startswith(IMPORTED):
            return None
        return Training(
            project.workspace,
            project.dataset,
            project.subject(self.subject),
            settings.reconstruction,
            settings.training,
        )

    @cached_property
    def enhancer(self) -> Enhancer:
        settings = self.settings.enhancement
        if self.settings.control == "generator":
            settings = settings.but(blend="none")
        return self.project.enhancer(settings, self.subject)

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """What to enhance, for each stimulus that has a reconstruction and a category."""
        if self.reconstructions is None or (self.uses_decoding and self.decoding is None):
            return {}
        files = self.reconstructions.files
        known = set(self.decoding.stimuli if self.uses_decoding and self.decoding else self.truths)
        names = [name for name in self.stimuli if name in files and name in known]
        if self.settings.control == "shuffled":
            return {
                name: self._task(other, files[other]) for name, other in self._others(names).items()
            }
        if self.settings.control == "wrong":
            return {
                name: Task(name, files[name], [(self.truths[other], None)])
                for name, other in self._others(names).items()
            }
        return {name: self._task(name, files[name]) for name in names}

    @cached_property
    def enhancements(self) -> dict[str, Enhancement]:
        """The stimuli whose enhanced picture is stored."""
        if self.settings.control == "grey":
            return {}
        try:
            found = {name: self.enhancer.find(task) for name, task in self.tasks.items()}
        except MissingWeightsError:
            return {}
        return {name: enhancement for name, enhancement in found.items() if enhancement}

    @cached_property
    def out_of_date(self) -> list[str]:
        """Stimuli that were enhanced with these settings, before an input or mapping changed."""
        run = next((run for run in self.project.record.runs if self._is_mine(run)), None)
        return [
            name
            for name in self.stimuli
            if run and name in run.pictures and name not in self.enhancements
        ]

    @property
    def category_origin(self) -> str:
        if self.uses_decoding and self.decoding:
            return f"categories of {self.subject} decoded by {self.decoding.info['description']}"
        if self.settings.control == "wrong":
            return "wrong categories (a control)"
        return "true categories (a control: nothing was decoded)"

    def pictures(self) -> PictureSet | None:
        """The enhanced pictures, once all are stored."""
        if not self.tasks or self.reconstructions is None:
            return None
        control, simulated = self.settings.control, self.reconstructions.simulated
        preface = f"Control with {CONTROLS[control][1]}" if control else ""
        if control == "grey":
            return PictureSet(
                "Enhanced", dict.fromkeys(self.tasks, self._grey()), preface, simulated
            )
        if len(self.enhancements) < len(self.tasks):
            return None
        files = {name: enhancement.picture for name, enhancement in self.enhancements.items()}
        matches = [enhancement.match for enhancement in self.enhancements.values()]
        parts = [
            preface,
            self.reconstructions.origin,
            self.category_origin,
            self.enhancer.label,
            self.enhancer.mapping.describe_edits(match.category for match in matches),
        ]
        return PictureSet("Enhanced", files, sentences(parts), simulated)

    def categories_in_play(self) -> list[str]:
        """The categories whose mapping matters to these pictures, or will once there are some."""
        if self.tasks:
            return [
                m.category for task in self.tasks.values() for m, _ in self.enhancer.matches(task)
            ]
        if not self.uses_decoding:
            return list(self.truths.values())
        decoding = self.decoding
        return [decoding.ranked(name, 1)[0].wnid for name in decoding.stimuli] if decoding else []

    def reveal(self, stimuli: Sequence[str]) -> None:
        """Record that these stimuli were shown to someone about to edit the mapping."""
        tasks = [self.tasks[name] for name in stimuli if name in self.project.dataset.stimuli]
        self.enhancer.mapping.log.reveal(
            m.category for task in tasks for m, _ in self.enhancer.matches(task)
        )

    def decoded_correctly(self) -> dict[str, bool]:
        """Whether each stimulus's best category is the true one."""
        return {
            name: task.categories[0][0] == self.truths[name] for name, task in self.tasks.items()
        }

    def controls(self) -> list[Settings]:
        """The controls for these settings, less those that repeat them or cannot be made."""
        is_possible = {
            "true": self.settings.categories != "true",
            "shuffled": len(self.tasks) > 1,
            "wrong": len({self.truths[name] for name in self.tasks}) > 1,
        }
        return [self.settings.but(control=name) for name in CONTROLS if is_possible.get(name, True)]

    def prepare(self, progress: Progress = silent) -> "Analysis":
        """Decode and reconstruct, which need no generator. Returns the new state."""
        project, settings = self.project, self.settings
        if self.subject and self.uses_decoding:
            project.decodings.run(self.subject, settings.decoding, span(progress, 0, 0.75))
        self.reconstruct(span(progress, 0.75, 1))
        return Analysis(project, self.subject, settings)

    def reconstruct(self, progress: Progress = silent) -> PictureSet:
        """Make the reconstructions unless they are stored, and list them among the results."""
        pictures = self.training.run(progress) if self.training else self.reconstructions
        if pictures is None:
            raise InputError(
                f"No such reconstructions were imported for {self.subject or 'this data set'}. "
                "Choose their subject, or other reconstructions."
            )
        self._remember({})
        return pictures

    def run(
        self,
        stimuli: Sequence[str] | None = None,
        progress: Progress = silent,
        scheduler: str | None = None,
    ) -> "Analysis":
        """Decode, reconstruct and enhance these stimuli, or all. Returns the new state.

        With a Dask scheduler's address, the enhancing is done on that cluster.
        """
        project, settings, enhancer = self.project, self.settings, self.enhancer
        enhancer.check_ready()
        preparing = 0 if self.tasks else 0.4
        tasks = self.tasks or self.prepare(span(progress, 0, preparing)).tasks
        names = [name for name in tasks if stimuli is None or name in stimuli]
        if not names:
            raise InputError(
                "None of these stimuli has both a reconstruction and a category. Check the "
                "imported pictures, and that seen trials are decoded rather than imagined ones."
            )
        wanted = [] if settings.control == "grey" else names
        made = enhancer.run(
            [tasks[name] for name in wanted], span(progress, preparing, 1), scheduler
        )
        self._remember({name: one.result.key for name, one in zip(wanted, made, strict=True)})
        return Analysis(project, self.subject, settings)

    def _remember(self, keys: dict[str, str]) -> None:
        with self.project.editing() as record:
            if not any(map(self._is_mine, record.runs)):
                record.runs.append(Run(subject=self.subject, settings=self.settings))
            next(filter(self._is_mine, record.runs)).pictures.update(keys)

    def _is_mine(self, run: Run) -> bool:
        return (run.subject, run.settings) == (self.subject, self.settings)

    def _task(self, name: str, reconstruction: Path) -> Task:
        if not self.uses_decoding or self.decoding is None:
            return Task(name, reconstruction, [(self.truths[name], None)])
        ranked = [(c.wnid, c.confidence) for c in self.decoding.ranked(name, _MOST_CATEGORIES)]
        network = network_name(self.project.dataset, self.settings.decoding.network)
        if network is None:
            return Task(name, reconstruction, ranked)
        fit = FeatureFit(
            self.decoding.info["key"], partial(_feature_fit, self.decoding, network, name)
        )
        return Task(name, reconstruction, ranked, fit)

    def _others(self, names: list[str]) -> dict[str, str]:
        """Pair each stimulus with a random other: of another category, for the wrong one."""
        order = np.random.default_rng(self.settings.enhancement.seed).permutation(names).tolist()
        kind = self.truths if self.settings.control == "wrong" else {name: name for name in names}
        pairs = {}
        for position, name in enumerate(order):
            following = order[position + 1 :] + order[:position]
            pairs[name] = next((other for other in following if kind[other] != kind[name]), "")
        return {name: pairs[name] for name in names if pairs[name]}

    def _grey(self) -> Path:
        store, recipe = self.project.workspace.store, {"grey": _GREY_SIDE}
        result = store.find("control", recipe)
        if result is None:
            grey = encode_png(np.full((_GREY_SIDE, _GREY_SIDE, 3), 128, np.uint8))
            result = store.save("control", recipe, {}, files={"grey.png": grey})
        return result.folder / "grey.png"


def _feature_fit(
    decoding: Decoding, network: str, name: str, pictures: Sequence[Picture]
) -> Floats:
    from voxelsight.core.features.network import picture_features

    space, values = picture_features(network, pictures)
    return decoding.feature_fit(
        name, Features(space, [], values).narrowed(decoding.info["layers"]).values
    )
