"""Turning a comparison into material that no later edit can alter."""

import hashlib
from collections import Counter

from voxelsight.core.arrays import Picture
from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import natural_order
from voxelsight.core.picture_sets import Comparison, PictureSet
from voxelsight.core.pictures import encode_png, read_mosaic, read_picture, shorter_side
from voxelsight.core.workspace.store import Store
from voxelsight.studies.design import Design
from voxelsight.studies.drawings import SHAPES, WORDS, draw_shape, draw_word
from voxelsight.studies.material import Category, Material, Stimulus, Version

MAX_VERSIONS = 8
MAX_PICTURES = 10_000
_DEFAULT_SIDES = (256, 1_024)
_MOST_STIMULI_FOR_N_WAY = 200


def common_stimuli(comparison: Comparison) -> tuple[list[str], list[str]]:
    """The stimuli that every version pictures, and a note on each set of pictures left out."""
    versions = comparison.versions
    if not 1 <= len(versions) <= MAX_VERSIONS:
        raise InputError(
            f"A study compares 1 to {MAX_VERSIONS} sets of pictures, not {len(versions)}. "
            "Choose the sets to compare."
        )
    for name, count in Counter(version.name for version in versions).items():
        if count > 1:
            raise InputError(f"Two sets of pictures are called {name!r}. Rename one.")
    common = set(comparison.stimuli).intersection(*(version.files for version in versions))
    if len(common) < 2:
        raise InputError(
            f"The stimuli and {listing([version.name for version in versions])} have "
            f"{len(common)} picture names in common, and a study needs 2. "
            "Name each picture after its stimulus."
        )
    if len(common) * (len(versions) + 1) > MAX_PICTURES:
        raise InputError(f"A study holds at most {MAX_PICTURES:,} pictures. Use fewer stimuli.")
    notes = [
        f"Left out of {version.name}, lacking a stimulus or another version: {listing(extra)}."
        for version in versions
        if (extra := sorted(version.files.keys() - common))
    ]
    return sorted(common, key=natural_order), notes


def freeze(
    comparison: Comparison, design: Design, store: Store
) -> tuple[Material, dict[str, bytes]]:
    """Give the material, and its pictures by digest: PNGs of one size with no metadata."""
    names, notes = common_stimuli(comparison)
    unlabelled = [name for name in names if name not in comparison.categories]
    by_category = "identification" in design.tasks and design.distractors == "same-category"
    if unlabelled and ("naming" in design.tasks or by_category):
        raise InputError(
            f"This design needs each stimulus's true category, and there is none for "
            f"{listing(unlabelled)}. Give a table with the columns stimulus and category."
        )
    largest = max(shorter_side(v.files[name]) for v in comparison.versions for name in names)
    side = design.picture_side or min(max(largest, _DEFAULT_SIDES[0]), _DEFAULT_SIDES[1])
    if largest > side:
        notes.append(f"Pictures of up to {largest} pixels were scaled down to {side}.")
    metrics = _metrics(comparison, names, store)
    pngs: dict[str, bytes] = {}

    def keep(picture: Picture) -> str:
        png = encode_png(picture)
        digest = hashlib.sha256(png).hexdigest()
        pngs[digest] = png
        return digest

    def freeze_version(version: PictureSet) -> Version:
        decoded = comparison.decoded_correctly.get(version.name, {})
        return Version(
            origin=version.origin,
            pictures={name: keep(read_picture(version.files[name], side)) for name in names},
            decoded_correctly={name: bool(decoded[name]) for name in names if name in decoded},
            metrics=metrics[version.name],
        )

    stimuli = {
        name: Stimulus(
            picture=keep(read_mosaic(comparison.stimuli[name], side)),
            category=comparison.categories.get(name),
        )
        for name in names
    }
    material = Material(
        stimuli=stimuli,
        categories=_categories({s.category for s in stimuli.values() if s.category}),
        versions={version.name: freeze_version(version) for version in comparison.versions},
        shapes={name: keep(draw_shape(name, side, blurred=False)) for name in SHAPES},
        blurred_shapes={name: keep(draw_shape(name, side, blurred=True)) for name in SHAPES},
        words={word: keep(draw_word(word, side)) for word in WORDS},
        side=side,
        simulated=any(version.simulated for version in comparison.versions),
        notes=tuple(notes),
    )
    return material, pngs


def _metrics(
    comparison: Comparison, names: list[str], store: Store
) -> dict[str, dict[str, dict[str, float]]]:
    """Scores by version, metric and stimulus, taken from the original files as evaluation does."""
    import pandas as pd

    from voxelsight.core.evaluation.scores import common_side, score_pictures

    side = common_side(comparison.stimuli, comparison.versions)
    # n-way scores cost the square of the set's size. A set of one picture has none.
    parts = [names] if len(names) <= _MOST_STIMULI_FOR_N_WAY else [[name] for name in names]
    found = {}
    for version in comparison.versions:
        table = pd.concat(
            score_pictures(
                {n: comparison.stimuli[n] for n in part}, version, store, side
            ).per_stimulus
            for part in parts
        )
        found[version.name] = {str(m): dict(zip(table.index, table[m], strict=True)) for m in table}
    return found


def _categories(wnids: set[str]) -> dict[str, Category]:
    if not wnids:
        return {}
    nouns = wordnet()
    overlaps = {wnid: set(wnids.intersection(nouns.senses(nouns.name(wnid)))) for wnid in wnids}
    for wnid in wnids:
        for other in overlaps[wnid] | wnids.intersection(nouns.ancestors(wnid)):
            overlaps[wnid].add(other)
            overlaps[other].add(wnid)
    return {
        wnid: Category(name=nouns.name(wnid).replace("_", " "), overlaps=frozenset(overlaps[wnid]))
        for wnid in sorted(wnids)
    }
