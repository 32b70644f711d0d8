"""Enhancing pictures, each stored under all that determines it."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from voxelsight.core.arrays import Floats, Picture
from voxelsight.core.categories.edited import EditedMapping, Looks
from voxelsight.core.categories.edits import EditLog
from voxelsight.core.categories.mapping import Match
from voxelsight.core.enhancement.blends import LayoutBlend
from voxelsight.core.enhancement.choices import BLENDS, GENERATORS
from voxelsight.core.enhancement.exemplars import ExemplarGenerator
from voxelsight.core.enhancement.interfaces import (
    MIN_SIDE,
    USUAL_MAX_SIDE,
    Blend,
    Enhanced,
    EnhancementSettings,
    Generator,
    Request,
)
from voxelsight.core.errors import InputError
from voxelsight.core.files import file_digest
from voxelsight.core.parallel import finished_parts
from voxelsight.core.pictures import encode_png, read_picture, shorter_side
from voxelsight.core.progress import Progress, silent
from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.store import Recipe, Result

LOW_CONFIDENCE = 0.5
"""Below this, a decoded category is more likely wrong than right."""

_KIND = "enhanced"
_MIN_RELATIVE_CONFIDENCE = 0.25


@dataclass(frozen=True)
class FeatureFit:
    """Scores pictures against decoded features; ``key`` identifies those features."""

    key: str
    score: Callable[[Sequence[Picture]], Floats]


@dataclass(frozen=True)
class Task:
    """One reconstruction, with its categories, best first, and their confidences."""

    name: str
    reconstruction: Path
    categories: Sequence[tuple[str, float | None]]
    feature_fit: FeatureFit | None = None


@dataclass(frozen=True)
class Enhancement:
    """A stored enhancement, and the mapping of the category that it shows."""

    result: Result
    match: Match

    @property
    def picture(self) -> Path:
        return self.result.folder / "enhanced.png"

    @property
    def generated(self) -> Path:
        return self.result.folder / "generated.png"


class Enhancer:
    """A generator, its mapping and a blend.

    Parameters
    ----------
    test_pictures : sequence of Path
        Used only to keep copies of them out of the generator.
    looks : callable, optional
        Evidence for the mapping's suggestions.
    """

    def __init__(
        self,
        workspace: Workspace,
        settings: EnhancementSettings,
        test_pictures: Sequence[Path] = (),
        looks: Looks | None = None,
    ) -> None:
        self._store, self.settings = workspace.store, settings
        self.generator = GENERATORS.get(settings.generator)(settings, workspace, test_pictures)
        self.blend = BLENDS.get(settings.blend)(settings)
        log = EditLog(workspace, self.generator.scope)
        self.mapping = EditedMapping(self.generator.classes, log, looks)

    @property
    def label(self) -> str:
        return f"{self.generator.label}; {self.blend.label}; seed {self.settings.seed}"

    def check_ready(self) -> None:
        """Fail now if the generator cannot draw, as BigGAN cannot without its weights."""
        self.generator.recipe(self.generator.classes[0])

    def matches(self, task: Task) -> list[tuple[Match, float]]:
        """The categories in play, one a class, each with its confidence relative to the first."""
        (best, top), *others = task.categories[: self.blend.n_categories]
        weights = [(best, 1.0)] + [(c, round(p / top, 3)) for c, p in others if p and top]
        by_class: dict[str, tuple[Match, float]] = {}
        for category, weight in weights:
            if weight >= _MIN_RELATIVE_CONFIDENCE:
                match = self.mapping[category]
                by_class.setdefault(match.wnid, (match, weight))
        return list(by_class.values())

    def recipe(self, task: Task) -> Recipe:
        native = min(max(shorter_side(task.reconstruction), MIN_SIDE), USUAL_MAX_SIDE)
        uses_features = task.feature_fit and self.blend.n_categories > 1
        return {
            "reconstruction": file_digest(task.reconstruction),
            "classes": [[m.wnid, w, self.generator.recipe(m.wnid)] for m, w in self.matches(task)],
            "features": task.feature_fit.key if task.feature_fit and uses_features else None,
            "blend": self.blend.recipe(),
            "side": self.settings.side or native,
            "seed": zlib.crc32(f"{self.settings.seed}/{task.name}".encode()),
        }

    def find(self, task: Task) -> Enhancement | None:
        result = self._store.find(_KIND, self.recipe(task))
        return self._with_match(task, result) if result else None

    def run(
        self, tasks: Sequence[Task], progress: Progress = silent, scheduler: str | None = None
    ) -> list[Enhancement]:
        """Enhance those that are not stored yet. Each batch is kept as soon as it is done."""
        recipes = [self.recipe(task) for task in tasks]
        by_side = defaultdict(list)
        for task, recipe in zip(tasks, recipes, strict=True):
            if self._store.find(_KIND, recipe) is None:
                by_side[recipe["side"]].append((task, recipe))
        size = self.blend.batch_size() if by_side else 1
        batches = [
            same[at : at + size] for same in by_side.values() for at in range(0, len(same), size)
        ]
        requests = [[_request(*pair) for pair in batch] for batch in batches]
        work = partial(_enhance, self.blend, self.generator)
        # Networks use every core by themselves, and a user's own stages may not be thread-safe.
        is_light = type(self.blend) is LayoutBlend and type(self.generator) is ExemplarGenerator
        finished = finished_parts(
            work, requests, progress, "Enhancing", scheduler, "threads" if is_light else "serial"
        )
        for number, made in finished:
            for one, (_, recipe) in zip(made, batches[number], strict=True):
                files = {
                    "enhanced.png": encode_png(one.picture),
                    "generated.png": encode_png(one.generated),
                }
                self._store.save(_KIND, recipe, {"class": one.wnid, "by": self.label}, files=files)
        found = [self.find(task) for task in tasks]
        if None in found:
            raise InputError("An input changed while it was being enhanced. Run it again.")
        return [enhancement for enhancement in found if enhancement]

    def find_preview(self, wnid: str) -> Path | None:
        """A picture of a class, if there is one at hand. `draw_preview` makes one."""
        if isinstance(self.generator, ExemplarGenerator):
            return self.generator.pictures[wnid][0]
        result = self._store.find("preview", {"class": wnid, **self.generator.recipe(wnid)})
        return result.folder / "preview.png" if result else None

    def draw_preview(self, wnid: str) -> None:
        picture = encode_png(self.generator.draw(wnid, 0, 1, USUAL_MAX_SIDE)[0])
        recipe = {"class": wnid, **self.generator.recipe(wnid)}
        self._store.save(
            "preview", recipe, {"by": self.generator.label}, files={"preview.png": picture}
        )

    def _with_match(self, task: Task, result: Result) -> Enhancement:
        drawn = result.info["class"]
        return Enhancement(result, next(m for m, _ in self.matches(task) if m.wnid == drawn))


def _enhance(blend: Blend, generator: Generator, requests: Sequence[Request]) -> list[Enhanced]:
    return blend.enhance(requests, generator)


def _request(task: Task, recipe: Recipe) -> Request:
    return Request(
        read_picture(task.reconstruction, recipe["side"]),
        {wnid: weight for wnid, weight, _ in recipe["classes"]},
        recipe["seed"],
        task.feature_fit.score if task.feature_fit and recipe["features"] else None,
    )
