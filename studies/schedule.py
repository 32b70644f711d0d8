"""Which trials a rater gets, and in which order.

Raters fall into groups. Within a group all see the same pictures on the same sides; over one
rater from each group, every version of every stimulus is seen equally often, and on each side.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Literal

from voxelsight.core.errors import InputError
from voxelsight.studies.design import Design, Task
from voxelsight.studies.material import Material

MAX_TRIALS = 2_000

Role = Literal["practice", "test", "catch"]
Shown = tuple[str, tuple[str, ...]]
"""A stimulus, and its versions from left to right."""


@dataclass(frozen=True)
class Trial:
    """One screen.

    Attributes
    ----------
    pictures : sequence of str
        Digests: the picture at the top, then those below it from left to right.
    version, second_version : str, optional
        What is judged. In similarity, the left and the right picture.
    options : sequence of str
        The names, or the stimuli, that the rater chooses from.
    truth : str, optional
        The right name or stimulus.
    """

    task: Task
    role: Role
    stimulus: str
    pictures: Sequence[str]
    version: str
    second_version: str | None = None
    options: Sequence[str] = ()
    truth: str | None = None


def count_rotations(design: Design, n_versions: int) -> int:
    """Raters needed until each stimulus has been seen in every version, pair and side."""
    if not design.counterbalanced:
        return 1
    return max(n_versions * (n_versions - 1), 1) if "similarity" in design.tasks else n_versions


def count_blocks(design: Design, n_stimuli: int) -> int:
    return math.ceil(n_stimuli / (design.stimuli_per_rater or n_stimuli))


def count_test_trials(design: Design, task: Task, n_stimuli: int, n_versions: int) -> int:
    """Of a rater with the largest block of stimuli."""
    passes = 1 if design.counterbalanced else max(n_versions - (task == "similarity"), 1)
    return passes * math.ceil(n_stimuli / count_blocks(design, n_stimuli))


def count_trials(design: Design, task: Task, n_stimuli: int, n_versions: int) -> int:
    extras = design.n_practice + design.n_catch
    return extras + count_test_trials(design, task, n_stimuli, n_versions)


class Schedule:
    """Deals trials. The same design, group and rater number always give the same ones."""

    def __init__(self, design: Design, material: Material) -> None:
        self._design = design
        self._material = material
        self._versions = list(material.versions)
        self._n_rotations = count_rotations(design, len(self._versions))
        self._n_blocks = count_blocks(design, len(material.stimuli))
        self.n_groups = self._n_rotations * self._n_blocks

    def check(self) -> None:
        """Refuse a design that this material cannot fill for every rater."""
        design, stimuli = self._design, self._material.stimuli
        total = sum(
            count_trials(design, t, len(stimuli), len(self._versions)) for t in design.tasks
        )
        if total > MAX_TRIALS:
            raise InputError(
                f"A rater would get {total:,} trials, and the limit is {MAX_TRIALS:,}. "
                "Set fewer stimuli per rater."
            )
        for name in stimuli:
            if "naming" in design.tasks and design.naming == "list":
                most = len(self._other_names(name)) + 1
                if most < design.n_names:
                    raise InputError(
                        f"The categories give {name!r} only {most} distinct names to choose from, "
                        f"not {design.n_names}. Shorten the list, or have names typed."
                    )
            if "identification" in design.tasks:
                most = len(self._distractors(name)) + 1
                if most < design.n_alternatives:
                    raise InputError(
                        f"{name!r} has only {most - 1} distractors of the kind "
                        f"{design.distractors!r}. Offer fewer alternatives, or add stimuli."
                    )

    def trials(self, group: int, rater_number: int) -> list[Trial]:
        seed = rater_number if self._design.counterbalanced else "all"
        random = Random(f"{self._design.seed}/rater/{seed}")
        trials: list[Trial] = []
        for task in self._design.tasks:
            tests = list(self._tests(task, self._shown(task, group, random), random))
            catches = list(self._catches(task, tests, random))
            stretch = len(tests) / max(len(catches), 1)
            for index, catch in reversed(list(enumerate(catches))):
                tests.insert(int((index + random.random()) * stretch) + 1, catch)
            trials += [*self._practice(task, random), *tests]
        return trials

    @cached_property
    def _blocks(self) -> list[list[str]]:
        names = list(self._material.stimuli)
        shuffled = Random(f"{self._design.seed}/blocks").sample(names, len(names))
        blocks = [set(shuffled[start :: self._n_blocks]) for start in range(self._n_blocks)]
        return [[name for name in names if name in block] for block in blocks]

    def _shown(self, task: Task, group: int, random: Random) -> list[Shown]:
        rotation, block = divmod(group, self._n_blocks)
        stimuli, versions = self._blocks[block], self._versions
        n = len(versions)
        layouts: list[tuple[str, ...]] = [(version,) for version in versions]
        if task == "similarity" and n > 1:
            layouts = [
                (versions[at], versions[(at + k) % n]) for k in range(1, n) for at in range(n)
            ]
            if not self._design.counterbalanced:
                layouts = [(versions[0], other) for other in versions[1:]]
        if not self._design.counterbalanced:
            return [(stimulus, layout) for layout in layouts for stimulus in stimuli]
        ranked = Random(f"{self._design.seed}/{task}").sample(stimuli, len(stimuli))
        by_layout = defaultdict(list)
        for rank, stimulus in enumerate(ranked):
            by_layout[layouts[(rank + rotation) % len(layouts)]].append(stimulus)
        # Rounds with two trials of each layout keep a rater who stops early balanced too.
        rounds = defaultdict(list)
        for layout, members in by_layout.items():
            for place, stimulus in enumerate(random.sample(members, len(members))):
                rounds[place // 2].append((stimulus, layout))
        return [shown for each in rounds.values() for shown in random.sample(each, len(each))]

    def _tests(self, task: Task, shown: list[Shown], random: Random) -> Iterator[Trial]:
        stimuli = self._material.stimuli
        places = _even_places(shown, self._design.n_alternatives, random)
        for (stimulus, versions), place in zip(shown, places, strict=True):
            judged = [self._material.versions[name].pictures[stimulus] for name in versions]
            if task == "naming":
                truth = self._name(stimulus)
                names = self._listed(truth, self._other_names(stimulus), random)
                yield Trial(task, "test", stimulus, judged, versions[0], None, names, truth)
            elif task == "identification":
                options = self._line_up(stimulus, place, random)
                pictures = judged + [stimuli[name].picture for name in options]
                yield Trial(task, "test", stimulus, pictures, versions[0], None, options, stimulus)
            else:
                pictures = [stimuli[stimulus].picture, *judged]
                second = versions[1] if len(versions) > 1 else None
                yield Trial(task, "test", stimulus, pictures, versions[0], second)

    def _catches(self, task: Task, tests: list[Trial], random: Random) -> Iterator[Trial]:
        stimuli, words = self._material.stimuli, self._material.words
        for index, word in enumerate(random.sample(list(words), self._design.n_catch)):
            stimulus = random.choice(tests).stimulus
            original = stimuli[stimulus].picture
            if task == "naming":
                names = self._listed(word, self._other_names(stimulus), random)
                yield Trial(task, "catch", word, [words[word]], "word", None, names, word)
            elif task == "identification":
                place = random.randrange(self._design.n_alternatives)
                options = self._line_up(stimulus, place, random)
                pictures = [original] + [stimuli[name].picture for name in options]
                yield Trial(task, "catch", stimulus, pictures, "identical", None, options, stimulus)
            else:
                unrelated = random.choice(list(self._material.shapes.values()))
                pair = [("identical", original), ("unrelated", unrelated)]
                (left, first), (right, second) = pair[:: -1 if index % 2 else 1]
                yield Trial(task, "catch", stimulus, [original, first, second], left, right)

    def _practice(self, task: Task, random: Random) -> Iterator[Trial]:
        sharp, blurred = self._material.shapes, self._material.blurred_shapes
        shapes = random.sample(list(sharp), len(sharp))
        for index in range(self._design.n_practice):
            shape, other = shapes[index % len(shapes)], shapes[(index + 1) % len(shapes)]
            pair = random.sample([shape, other], 2)
            if task == "naming":
                names = sorted(shapes) if self._design.naming == "list" else []
                yield Trial(task, "practice", shape, [blurred[shape]], shape, None, names, shape)
            elif task == "identification":
                pictures = [blurred[shape]] + [sharp[name] for name in pair]
                yield Trial(task, "practice", shape, pictures, shape, None, pair, shape)
            else:
                pictures = [sharp[shape]] + [blurred[name] for name in pair]
                yield Trial(task, "practice", shape, pictures, pair[0], pair[1])

    def _name(self, stimulus: str) -> str:
        return self._material.categories[str(self._material.stimuli[stimulus].category)].name

    def _other_names(self, stimulus: str) -> list[str]:
        if self._design.naming == "typed":
            return []
        categories = self._material.categories
        fair = categories[str(self._material.stimuli[stimulus].category)].overlaps
        return sorted({category.name for wnid, category in categories.items() if wnid not in fair})

    def _listed(self, truth: str, others: list[str], random: Random) -> list[str]:
        if self._design.naming == "typed":
            return []
        return sorted([truth, *random.sample(others, self._design.n_names - 1)], key=str.casefold)

    def _distractors(self, stimulus: str) -> list[str]:
        own = self._material.stimuli[stimulus]
        return [
            name
            for name, other in self._material.stimuli.items()
            if other.picture != own.picture
            and (self._design.distractors == "any" or other.category == own.category)
        ]

    def _line_up(self, stimulus: str, place: int, random: Random) -> list[str]:
        options = random.sample(self._distractors(stimulus), self._design.n_alternatives - 1)
        options.insert(place, stimulus)
        return options


def _even_places(shown: list[Shown], n_places: int, random: Random) -> list[int]:
    """Where the right choice stands in each trial: for each version, as often in every place."""
    decks = {}
    for layout, count in Counter(layout for _, layout in shown).items():
        first = random.randrange(n_places)
        decks[layout] = random.sample([(first + k) % n_places for k in range(count)], count)
    return [decks[layout].pop() for _, layout in shown]
