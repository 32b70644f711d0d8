"""A generator's mapping as it stands: the suggestions, with the user's edits on top."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set

import pandas as pd

from voxelsight.core.categories.edits import EditLog
from voxelsight.core.categories.mapping import Match, mapper_for
from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.data.labels import category_column
from voxelsight.core.errors import InputError
from voxelsight.core.tables import parse_table

Looks = Callable[[str], Mapping[str, float] | None]
"""Gives a category's mean score for each ImageNet class, where that is known."""

PAPER_CHOICES = {
    "n01858441": "n01860187",  # swan: black swan
    "n01846331": "n01855672",  # duck: goose
    "n04572121": "n03724870",  # welder's mask: mask
}
_YES, _NO = {"true", "yes", "1"}, {"false", "no", "0", ""}


class EditedMapping:
    """Reads the edits once, when made, and again after each of its own changes."""

    def __init__(self, classes: Sequence[str], log: EditLog, looks: Looks | None = None) -> None:
        self.mapper = mapper_for(tuple(classes))
        self.log = log
        self.edits = log.current()
        self._looks: Looks = looks or (lambda category: None)
        self._suggested: dict[str, Match] = {}

    def __getitem__(self, category: str) -> Match:
        if category not in self.edits:
            if category not in self._suggested:
                self._suggested[category] = self.suggest(category, 1)[0]
            return self._suggested[category]
        target = str(self.edits[category].target)
        if target not in self.mapper:
            nouns = wordnet()
            raise InputError(
                f"{nouns.name(category)} is mapped to {nouns.name(target)}, which the generator "
                "no longer has. Undo or reset that edit on the Mapping page."
            )
        return self.mapper.match(category, target, self._looks(category))

    def suggest(self, category: str, most: int) -> list[Match]:
        return self.mapper.suggest(category, most, self._looks(category))

    def choose(
        self,
        targets: Mapping[str, str | None],
        reason: str = "editor",
        saw_stimulus: Set[str] = frozenset(),
    ) -> None:
        """Override categories' classes as one change; None returns one to its suggestion."""
        for category, target in targets.items():
            if target is not None:
                self.mapper.match(category, target)
        self.log.record(targets, reason, saw_stimulus)
        self.edits = self.log.current()

    def paper_choices(self) -> dict[str, str]:
        """Those of the paper's choices that this generator can draw."""
        return {category: wnid for category, wnid in PAPER_CHOICES.items() if wnid in self.mapper}

    def use_paper_choices(self) -> None:
        self.choose(self.paper_choices(), "paper's choices")

    def import_table(self, content: bytes, source: str) -> int:
        """Apply a table of ``category`` and ``class``, all of it or none. Count the changes."""
        table = parse_table(content, source, ["category", "class"], ["saw_stimulus"])
        targets: dict[str, str] = {}
        seen = set()
        flags = table.columns.get("saw_stimulus", [""] * len(table.lines))
        for row, (category, cell) in enumerate(
            zip(category_column(table), table.filled("class"), strict=True)
        ):
            try:
                target = self.find_class(cell)
            except InputError as error:
                raise table.fault(row, str(error)) from error
            if targets.setdefault(category, target) != target:
                raise table.fault(row, "this category has another class further up. Keep one.")
            if flags[row].casefold() not in _YES | _NO:
                raise table.fault(row, f"saw_stimulus is {flags[row]!r}. Write true or false.")
            if flags[row].casefold() in _YES:
                seen.add(category)
        changed = {
            category: target
            for category, target in targets.items()
            if category in seen or target != self._target(category)
        }
        self.choose(changed, f"import of {source}", seen)
        return len(changed)

    def find_class(self, text: str) -> str:
        """The class with this id or name."""
        nouns = wordnet()
        senses = nouns.senses(text) or [nouns.resolve(text)]
        classes = [wnid for wnid in senses if wnid in self.mapper]
        if len(classes) != 1:
            cause = f"names the classes {', '.join(classes)}" if classes else "is no class"
            raise InputError(f"{text!r} {cause} of this generator. Give the id of one it has.")
        return classes[0]

    def describe_edits(self, categories: Iterable[str]) -> str:
        """Say how many of these categories were mapped by the user, and whether blind."""
        edits = [self.edits[category] for category in set(categories) if category in self.edits]
        n_seen = sum(edit.saw_stimulus for edit in edits)
        if not edits:
            return "Mapping as suggested"
        return (
            f"Mapping edited for {len(edits)} of the categories, {n_seen} with the stimulus in view"
        )

    def table(self, categories: Iterable[str]) -> pd.DataFrame:
        """One row for each of the categories, and for each edited one; weakest first."""
        nouns = wordnet()
        matches = [self[category] for category in dict.fromkeys([*categories, *self.edits])]
        rows = [
            {
                "category": match.category,
                "category_name": nouns.name(match.category),
                "class": match.wnid,
                "class_name": nouns.name(match.wnid),
                "index": match.index,
                "path": match.path,
                "score": round(match.score, 3),
                "weak": match.is_weak,
                "edited": (edit := self.edits.get(match.category)) is not None,
                "saw_stimulus": bool(edit and edit.saw_stimulus),
            }
            for match in sorted(matches, key=lambda match: match.score)
        ]
        return pd.DataFrame(rows)

    def _target(self, category: str) -> str | None:
        return self.edits[category].target if category in self.edits else self[category].wnid
